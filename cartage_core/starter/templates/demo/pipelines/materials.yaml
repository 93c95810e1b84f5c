# yaml-language-server: $schema=../.schemas/pipeline.json
name: materials_to_sap
description: The material master of a bicycle works, from the old system into SAP.
on_rejects: warn # two rows are wrong on purpose; without this line they fail the Dagster run

source:
  connection: local_files
  format: csv
  path: materials/*.csv
  incremental: true

transforms:
  - map: transforms.materials:normalize_uom
  - filter: transforms.materials:is_active
  - batch: transforms.materials:dedupe
    with: { key: material }

destination:
  connection: sap_erp
  bapi: BAPI_MATERIAL_SAVEDATA
  mapping:
    material: HEADDATA.MATERIAL
    industry: HEADDATA.IND_SECTOR
    type: HEADDATA.MATL_TYPE
    description: MATERIALDESCRIPTION[].MATL_DESC
    uom: CLIENTDATA.BASE_UOM
  constants:
    HEADDATA.BASIC_VIEW: X
    MATERIALDESCRIPTION[].LANGU_ISO: EN

schedule:
  airflow:
    schedule: "0 3 * * *"
    tags: [sap, materials]
