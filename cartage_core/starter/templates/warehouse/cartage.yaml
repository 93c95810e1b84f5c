# yaml-language-server: $schema=.schemas/cartage.json
project: shop
environments: [dev, prd]
default_env: dev
