name: to_file
source: {type: dlt, ref: "erp:erp", incremental: {cursor: u}}
destination: {connection: exports}
