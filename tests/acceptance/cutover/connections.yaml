connections:
  legacy:
    type: filesystem
    envs:
      qa: { path: ./data }
      prd: { path: ./data }
  erp:
    type: sap
    envs:
      qa: { transport: mock, url: "${env:ERP_QA_URL}", client: "200" }
      prd: { transport: mock, url: "${env:ERP_PRD_URL}", client: "100" }
  s4: # for the pipelines in odata/
    type: odata
    envs:
      qa: { url: "${env:S4_QA_URL}", user: MIGRATE, passwd: "${secret:s4}" }
      prd: { url: "${env:S4_PRD_URL}", user: MIGRATE, passwd: "${secret:s4}" }
