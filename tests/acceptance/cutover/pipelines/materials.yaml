name: materials
corrections: fixes/materials*.xlsx
source:
  connection: legacy
  path: materials.csv
  children:
    plants: { path: material_plants.csv, on: material, ignore: [leading_zeros], required: true }
    texts: { path: material_texts.csv, on: material, required: true }
transforms:
  - where: "deleted <> 'X'"
  - lookup: { field: unit, values: { PCS: ST, KGS: KG } }
destination:
  connection: erp
  bapi: BAPI_MATERIAL_SAVEREPLICA
  key: material
  mapping:
    material: HEADDATA[].MATERIAL
    type: HEADDATA[].MATL_TYPE
    unit: CLIENTDATA[].BASE_UOM
    plants.plant: PLANTDATA[].PLANT
    plants.buyers: PLANTDATA[].PUR_GROUP
    texts.language: MATERIALDESCRIPTION[].LANGU_ISO
    texts.text: MATERIALDESCRIPTION[].MATL_DESC
  constants:
    HEADDATA[].FUNCTION: INS
    HEADDATA[].IND_SECTOR: M
    HEADDATA[].BASIC_VIEW: X
    HEADDATA[].PURCHASE_VIEW: X
  read_back:
    source: { connection: erp, table: MARC, fields: [MATNR, WERKS, EKGRP] }
    match: { material: MATNR }
    compare: { plants.plant: WERKS, plants.buyers: EKGRP }
