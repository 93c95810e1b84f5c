# yaml-language-server: $schema=.schemas/connections.json
connections:
  local_files:
    type: filesystem
    envs:
      dev: { path: ./data }
      prd: { path: ./data }

  sap_erp:
    type: sap
    envs:
      # To watch the calls, start `cartage sap mock` and add: url: http://localhost:8765
      dev: { transport: mock, client: "100" }
      prd:
        transport: rfc
        ashost: sap.example.com
        sysnr: "00"
        client: "100"
        user: ${secret:sap.user}
        passwd: ${secret:sap.passwd}

  warehouse:
    type: dlt
    envs:
      dev: { destination: duckdb, credentials: output/warehouse.duckdb }
      prd: { destination: postgres, credentials: "${secret:warehouse.url}" }
