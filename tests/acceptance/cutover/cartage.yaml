project: cutover
environments: [qa, prd]
default_env: qa
protected: [prd]
defaults:
  on_rejects: { fail_above: 25% }
vars:
  qa: { cutover_date: 2026-11-30 }
  prd: { cutover_date: 2026-12-31 }
