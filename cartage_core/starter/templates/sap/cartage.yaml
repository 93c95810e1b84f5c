# yaml-language-server: $schema=.schemas/cartage.json
project: sap_load
environments: [dev, prd]
default_env: dev
protected: [prd] # forgetting or resending there needs its name

vars:
  dev: { posting_date: 2026-11-30 }
  prd: { posting_date: 2026-12-31 }
