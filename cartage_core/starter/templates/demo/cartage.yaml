# yaml-language-server: $schema=.schemas/cartage.json
project: demo
environments: [dev, prd]
default_env: dev

defaults:
  engine: dlt

orchestrators:
  airflow:
    default_args: { owner: data-team, retries: 1 }
