# yaml-language-server: $schema=.schemas/connections.json
connections:
  legacy:
    type: filesystem
    envs:
      dev: { path: ./data }
      prd: { path: ./data }

  erp:
    type: sap
    envs:
      # To read a load back, start `cartage sap mock` and add: url: http://127.0.0.1:8765
      dev: { transport: mock, client: "100" }
      prd:
        transport: rfc
        ashost: sap.example.com
        sysnr: "00"
        client: "100"
        user: ${secret:sap.user}
        passwd: ${secret:sap.passwd}
