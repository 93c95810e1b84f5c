# yaml-language-server: $schema=../.schemas/pipeline.json
name: stock
description: Opening stock, with one goods movement for each count sheet.

source: { connection: legacy, path: stock.csv }

transforms:
  - schema: { fields: [{ name: Quantity, type: number, decimalChar: ",", groupChar: "." }] }
  - lookup: { field: Material, pipeline: materials } # a sheet waits until its materials are loaded

destination:
  connection: erp
  bapi: BAPI_GOODSMVT_CREATE
  group_by: Sheet
  mapping:
    Sheet: GOODSMVT_HEADER.REF_DOC_NO
    Material: GOODSMVT_ITEM[].MATERIAL
    Plant: GOODSMVT_ITEM[].PLANT
    Store: GOODSMVT_ITEM[].STGE_LOC
    Quantity: GOODSMVT_ITEM[].ENTRY_QNT
  constants:
    GOODSMVT_CODE.GM_CODE: "05"
    GOODSMVT_HEADER.PSTNG_DATE: ${var:posting_date}
    GOODSMVT_HEADER.DOC_DATE: ${var:posting_date}
    GOODSMVT_ITEM[].MOVE_TYPE: "561" # initial entry of stock
  read_back: # finds each sheet by the number that SAP gave its document
    source:
      connection: erp
      table: MSEG
      fields: [MBLNR, MJAHR, MATNR, WERKS, LGORT, ERFMG]
      where: "BWART = '561'"
    match: { MATERIALDOCUMENT: MBLNR, MATDOCUMENTYEAR: MJAHR }
    compare: { Material: MATNR, Plant: WERKS, Store: LGORT, Quantity: ERFMG }
