# yaml-language-server: $schema=../.schemas/pipeline.json
name: products
description: Products with a description in each language. They keep their numbers.

source:
  connection: legacy
  path: products.csv
  children:
    texts: { path: texts.csv, on: product, required: true }

transforms:
  - lookup: { field: unit, values: { piece: PC, pcs: PC, kg: KG, metre: M } }

destination:
  connection: s4
  service: API_PRODUCT_SRV
  entity: A_Product
  key: product
  find_by: Product
  mapping:
    product: Product
    type: ProductType
    unit: BaseUnit
    texts.language: to_Description[].Language
    texts.text: to_Description[].ProductDescription
