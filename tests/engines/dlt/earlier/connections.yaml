connections:
  files: { type: filesystem, envs: { dev: { path: ./data } } }
  exports: { type: file, envs: { dev: { path: ./output } } }
  wh: { type: dlt, envs: { dev: { destination: duckdb, credentials: warehouse.duckdb } } }
