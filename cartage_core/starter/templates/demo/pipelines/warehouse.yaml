# yaml-language-server: $schema=../.schemas/pipeline.json
name: materials_to_warehouse
description: Every material, obsolete ones too, for reporting.

source:
  connection: local_files
  path: materials/*.csv

transforms:
  - trim: true
  - map: transforms.materials:normalize_uom

destination:
  connection: warehouse
  dataset_name: erp
  table_name: materials
  write_disposition: merge
  primary_key: material

schedule:
  dagster: { schedule: "0 4 * * *", timezone: Europe/Berlin }
