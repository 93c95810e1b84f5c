# yaml-language-server: $schema=.schemas/cartage.json
project: open_data
environments: [dev]
default_env: dev
