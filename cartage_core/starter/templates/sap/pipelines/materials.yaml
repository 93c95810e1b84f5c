# yaml-language-server: $schema=../.schemas/pipeline.json
name: materials
description: The material master, with one call for each row.

source: { connection: legacy, path: materials.csv }

transforms:
  - trim: true
  - where: "Status <> 'obsolete'"
  - schema: { fields: [{ name: Weight, type: number, decimalChar: "," }] }
  - lookup: { field: Unit, file: maps/units.csv, ignore: [case] }

destination:
  connection: erp
  bapi: BAPI_MATERIAL_SAVEDATA
  key: Material # the ledger knows each row by it
  mapping:
    Material: HEADDATA.MATERIAL
    Type: HEADDATA.MATL_TYPE
    Description: MATERIALDESCRIPTION[].MATL_DESC
    Unit: CLIENTDATA.BASE_UOM
    Weight: CLIENTDATA.NET_WEIGHT
  constants:
    HEADDATA.IND_SECTOR: M
    HEADDATA.BASIC_VIEW: X
    CLIENTDATA.UNIT_OF_WT: KG
    MATERIALDESCRIPTION[].LANGU_ISO: EN
  read_back: # what 'cartage reconcile' compares
    source: { connection: erp, table: MARA, fields: [MATNR, MTART, MEINS, NTGEW] }
    match: { Material: MATNR }
    compare: { Type: MTART, Unit: MEINS, Weight: NTGEW }
