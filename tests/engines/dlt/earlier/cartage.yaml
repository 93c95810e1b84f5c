project: t
environments: [dev]
default_env: dev
defaults: {engine: dlt}
