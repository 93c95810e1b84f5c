# yaml-language-server: $schema=.schemas/connections.json
connections:
  legacy:
    type: filesystem
    envs:
      dev: { path: ./data }
      prd: { path: ./data }

  s4:
    type: odata
    envs:
      dev:
        url: http://127.0.0.1:8000/sap/opu/odata/sap # mock-sap
        client: "100"
      prd:
        url: https://s4.example.com/sap/opu/odata/sap
        client: "100"
        user: ${secret:s4.user}
        passwd: ${secret:s4.passwd}
