version: 1
function: BAPI_SALESORDER_CREATEFROMDAT2
commits_itself: false
test_run: TESTRUN
created: [SALESDOCUMENT]
parameters:
  SALESDOCUMENTIN: { kind: scalar, type: CHAR 10 ALPHA }
  CONVERT: { kind: scalar, type: CHAR 1 }
  TESTRUN: { kind: scalar, type: CHAR 1 }
  ORDER_HEADER_IN:
    kind: structure
    fields:
      DOC_TYPE: CHAR 4
      SALES_ORG: CHAR 4
      DISTR_CHAN: CHAR 2
      DIVISION: CHAR 2
      SALES_GRP: CHAR 3
      SALES_OFF: CHAR 4
      DOC_DATE: DATS
      REQ_DATE_H: DATS
      PRICE_DATE: DATS
      PURCH_DATE: DATS
      PURCH_NO_C: CHAR 35
      PURCH_NO_S: CHAR 35
      REF_1: CHAR 12
      NAME: CHAR 35
      INCOTERMS1: CHAR 3
      INCOTERMS2: CHAR 28
      PMNTTRMS: CHAR 4
      DLV_BLOCK: CHAR 2
      BILL_BLOCK: CHAR 2
      ORD_REASON: CHAR 3
      COMPL_DLV: CHAR 1
      SHIP_COND: CHAR 2
      CURRENCY: CUKY 5
      CURR_ISO: CHAR 3
  ORDER_HEADER_INX:
    kind: structure
    flags_for: ORDER_HEADER_IN
    flags:
      [UPDATEFLAG, DOC_TYPE, SALES_ORG, DISTR_CHAN, DIVISION, SALES_GRP, SALES_OFF, DOC_DATE, REQ_DATE_H, PRICE_DATE,
       PURCH_DATE, PURCH_NO_C, PURCH_NO_S, REF_1, NAME, INCOTERMS1, INCOTERMS2, PMNTTRMS, DLV_BLOCK, BILL_BLOCK,
       ORD_REASON, COMPL_DLV, SHIP_COND, CURRENCY]
  ORDER_PARTNERS:
    kind: table
    distinct: true
    item_number: ITM_NUMBER
    header_too: true
    only_with: PARTN_NUMB
    fields:
      PARTN_ROLE: CHAR 2
      PARTN_NUMB: CHAR 10 ALPHA
      ITM_NUMBER: NUMC 6
      NAME: CHAR 35
      STREET: CHAR 35
      POSTL_CODE: CHAR 10
      CITY: CHAR 35
      COUNTRY: CHAR 3
  ORDER_ITEMS_IN:
    kind: table
    items: true
    item_number: ITM_NUMBER
    reported_as: SALES_ITEM_IN
    fields:
      ITM_NUMBER: NUMC 6
      HG_LV_ITEM: NUMC 6
      PO_ITM_NO: CHAR 6 ALPHA
      MATERIAL: CHAR 18 MATN1
      MATERIAL_LONG: CHAR 40 MATN1
      SHORT_TEXT: CHAR 40
      BATCH: CHAR 10
      PLANT: CHAR 4
      STORE_LOC: CHAR 4
      TARGET_QTY: QUAN 13,3
      TARGET_QU: UNIT 3
      SALES_UNIT: UNIT 3
      ITEM_CATEG: CHAR 4
      REASON_REJ: CHAR 2
      PURCH_NO_C: CHAR 35
      PRICE_DATE: DATS
      PROFIT_CTR: CHAR 10 ALPHA
      WBS_ELEM: CHAR 24
      CURRENCY: CUKY 5
  ORDER_ITEMS_INX:
    kind: table
    flags_for: ORDER_ITEMS_IN
    fields: { ITM_NUMBER: NUMC 6 }
    flags:
      [UPDATEFLAG, HG_LV_ITEM, PO_ITM_NO, MATERIAL, MATERIAL_LONG, SHORT_TEXT, BATCH, PLANT, STORE_LOC, TARGET_QTY,
       TARGET_QU, SALES_UNIT, ITEM_CATEG, REASON_REJ, PURCH_NO_C, PRICE_DATE, PROFIT_CTR, WBS_ELEM]
  ORDER_SCHEDULES_IN:
    kind: table
    items: true
    item_number: ITM_NUMBER
    line_number: SCHED_LINE
    belongs_to: ORDER_ITEMS_IN
    reported_as: SALES_SCHEDULES_IN
    only_with: [REQ_QTY, REQ_DATE]
    fields:
      ITM_NUMBER: NUMC 6
      SCHED_LINE: NUMC 4
      REQ_DATE: DATS
      REQ_TIME: TIMS
      REQ_QTY: QUAN 13,3
      REQ_DLV_BL: CHAR 2
      SCHED_TYPE: CHAR 2
  ORDER_SCHEDULES_INX:
    kind: table
    flags_for: ORDER_SCHEDULES_IN
    fields: { ITM_NUMBER: NUMC 6, SCHED_LINE: NUMC 4 }
    flags: [UPDATEFLAG, REQ_DATE, REQ_TIME, REQ_QTY, REQ_DLV_BL, SCHED_TYPE]
  ORDER_CONDITIONS_IN:
    kind: table
    item_number: ITM_NUMBER
    reported_as: SALES_CONDITIONS_IN
    only_with: COND_VALUE
    fields:
      ITM_NUMBER: NUMC 6
      COND_ST_NO: NUMC 3
      COND_COUNT: NUMC 2
      COND_TYPE: CHAR 4
      COND_VALUE: DEC 28,9
      CURRENCY: CUKY 5
      COND_UNIT: UNIT 3
      COND_P_UNT: DEC 5
  ORDER_CONDITIONS_INX:
    kind: table
    flags_for: ORDER_CONDITIONS_IN
    fields: { ITM_NUMBER: NUMC 6, COND_ST_NO: NUMC 3, COND_COUNT: NUMC 2, COND_TYPE: CHAR 4 }
    flags: [UPDATEFLAG, COND_VALUE, CURRENCY, COND_UNIT, COND_P_UNT]
  ORDER_TEXT:
    kind: table
    item_number: ITM_NUMBER
    header_too: true
    only_with: TEXT_LINE
    fields:
      ITM_NUMBER: NUMC 6
      TEXT_ID: CHAR 4
      LANGU: LANG 1
      LANGU_ISO: CHAR 2
      FORMAT_COL: CHAR 2
      TEXT_LINE: CHAR 132
