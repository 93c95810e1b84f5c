name: typed
source: {connection: files, path: "*.csv"}
transforms: [{map: "erp:stamp"}]
destination: {connection: wh, dataset_name: raw, write_disposition: merge, primary_key: id, columns: {price: {data_type: decimal, precision: 18, scale: 4}}}
