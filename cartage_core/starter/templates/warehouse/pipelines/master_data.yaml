# yaml-language-server: $schema=../.schemas/pipeline.json
name: master_data
description: Small tables that are loaded whole. Each is an asset of its own.

source: { connection: exports, path: "${var:table}.csv" }

destination: { connection: warehouse, dataset_name: shop, write_disposition: replace }

tables: # each entry is laid over the rest of this file
  stores:
  products:
    transforms:
      - schema: { fields: [{ name: price, type: number }] }
    destination: { write_disposition: merge, primary_key: product }
