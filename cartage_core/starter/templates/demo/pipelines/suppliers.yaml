# yaml-language-server: $schema=../.schemas/pipeline.json
name: suppliers_to_warehouse
description: Who supplies which material, validated and anonymized by the data package.
depends_on: [materials_to_warehouse] # its rows refer to materials

source:
  type: datapackage
  descriptor: datapackages/suppliers/datapackage.yaml
  resource: contacts

destination:
  connection: warehouse
  dataset_name: erp
  table_name: supplier_contacts
  write_disposition: replace
