# yaml-language-server: $schema=.schemas/cartage.json
project: cutover
environments: [dev, prd]
default_env: dev
protected: [prd] # forgetting or resending there needs its name

defaults:
  on_rejects: { fail_above: 5% } # with more open documents, what depends on a pipeline waits

vars:
  dev: { cutover_date: 2026-11-30 }
  prd: { cutover_date: 2026-12-31 }
