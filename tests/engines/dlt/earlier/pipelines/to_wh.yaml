name: Erp_Pipeline
source: {type: dlt, ref: "erp:erp", incremental: {cursor: u}}
destination: {connection: wh, dataset_name: raw}
