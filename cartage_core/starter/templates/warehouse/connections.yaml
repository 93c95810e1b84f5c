# yaml-language-server: $schema=.schemas/connections.json
connections:
  exports:
    type: filesystem
    envs:
      dev: { path: ./data }
      prd: { path: ./data }

  warehouse:
    type: dlt
    envs:
      dev: { destination: duckdb, credentials: output/warehouse.duckdb }
      prd: { destination: postgres, credentials: "${secret:warehouse.url}" }
