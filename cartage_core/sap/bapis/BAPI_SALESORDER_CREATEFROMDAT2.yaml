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
      DOC_TYPE: CHAR 4 UPPER
      SALES_ORG: CHAR 4 UPPER
      DISTR_CHAN: CHAR 2 UPPER
      DIVISION: CHAR 2 UPPER
      SALES_GRP: CHAR 3 UPPER
      SALES_OFF: CHAR 4 UPPER
      DOC_DATE: DATS
      REQ_DATE_H: DATS
      PRICE_DATE: DATS
      PURCH_DATE: DATS
      PURCH_NO_C: CHAR 35
      PURCH_NO_S: CHAR 35
      REF_1: CHAR 12
      NAME: CHAR 35
      INCOTERMS1: CHAR 3 UPPER
      INCOTERMS2: CHAR 28
      PMNTTRMS: CHAR 4 UPPER
      DLV_BLOCK: CHAR 2 UPPER
      BILL_BLOCK: CHAR 2 UPPER
      ORD_REASON: CHAR 3 UPPER
      COMPL_DLV: CHAR 1 UPPER
      SHIP_COND: CHAR 2 UPPER
      CURRENCY: CUKY 5 UPPER
      CURR_ISO: CHAR 3 UPPER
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
      PARTN_ROLE: CHAR 2 UPPER
      PARTN_NUMB: CHAR 10 ALPHA UPPER
      ITM_NUMBER: NUMC 6
      NAME: CHAR 35
      STREET: CHAR 35
      POSTL_CODE: CHAR 10
      CITY: CHAR 35
      COUNTRY: CHAR 3 UPPER
  ORDER_ITEMS_IN:
    kind: table
    items: true
    item_number: ITM_NUMBER
    reported_as: SALES_ITEM_IN
    fields:
      ITM_NUMBER: NUMC 6
      HG_LV_ITEM: NUMC 6
      PO_ITM_NO: CHAR 6 ALPHA
      MATERIAL: CHAR 18 MATN1 UPPER
      MATERIAL_LONG: CHAR 40 MATN1 UPPER
      SHORT_TEXT: CHAR 40
      BATCH: CHAR 10 UPPER
      PLANT: CHAR 4 UPPER
      STORE_LOC: CHAR 4 UPPER
      TARGET_QTY: QUAN 13,3
      TARGET_QU: UNIT 3
      SALES_UNIT: UNIT 3
      ITEM_CATEG: CHAR 4 UPPER
      REASON_REJ: CHAR 2 UPPER
      PURCH_NO_C: CHAR 35
      PRICE_DATE: DATS
      PROFIT_CTR: CHAR 10 ALPHA UPPER
      WBS_ELEM: CHAR 24 UPPER
      CURRENCY: CUKY 5 UPPER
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
      REQ_DLV_BL: CHAR 2 UPPER
      SCHED_TYPE: CHAR 2 UPPER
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
      COND_TYPE: CHAR 4 UPPER
      COND_VALUE: DEC 28,9
      CURRENCY: CUKY 5 UPPER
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
      TEXT_ID: CHAR 4 UPPER
      LANGU: LANG 1
      LANGU_ISO: CHAR 2
      FORMAT_COL: CHAR 2
      TEXT_LINE: CHAR 132
needs:
  - { one_of: ORDER_HEADER_IN.DOC_TYPE, note: such as TA }
  - { one_of: ORDER_HEADER_IN.SALES_ORG }
  - { one_of: ORDER_HEADER_IN.DISTR_CHAN }
  - { one_of: ORDER_HEADER_IN.DIVISION }
  - { one_of: ORDER_PARTNERS.PARTN_NUMB }
  - { one_of: ORDER_PARTNERS.PARTN_ROLE, note: AG is the sold-to party }
  - { one_of: [ORDER_ITEMS_IN.MATERIAL, ORDER_ITEMS_IN.MATERIAL_LONG] }
  - { one_of: [ORDER_SCHEDULES_IN.REQ_QTY, ORDER_ITEMS_IN.TARGET_QTY] }
  - { with: ORDER_CONDITIONS_IN, one_of: ORDER_CONDITIONS_IN.COND_TYPE, note: such as PR00 }
  - { with: ORDER_TEXT, one_of: ORDER_TEXT.TEXT_ID }
numbered_by: [VBAK-VBELN]
known_as:
  ORDER_HEADER_IN.DOC_TYPE: [VBAK-AUART, Sales document type, Sales order type, Order type, Verkaufsbelegart, Auftragsart]
  ORDER_HEADER_IN.SALES_ORG: [VBAK-VKORG, Sales organization, Verkaufsorganisation]
  ORDER_HEADER_IN.DISTR_CHAN: [VBAK-VTWEG, Distribution channel, Vertriebsweg]
  ORDER_HEADER_IN.DIVISION: [VBAK-SPART, Sparte]
  ORDER_HEADER_IN.SALES_GRP: [VBAK-VKGRP, Sales group, Verkäufergruppe]
  ORDER_HEADER_IN.SALES_OFF: [VBAK-VKBUR, Sales office, Verkaufsbüro]
  ORDER_HEADER_IN.DOC_DATE: [VBAK-AUDAT, Document date, Belegdatum]
  ORDER_HEADER_IN.REQ_DATE_H: [VBAK-VDATU, Requested delivery date, Wunschlieferdatum]
  ORDER_HEADER_IN.PRICE_DATE: [VBKD-PRSDT, Pricing date, Preisdatum]
  ORDER_HEADER_IN.PURCH_DATE: [VBKD-BSTDK, Customer reference date, Bestelldatum]
  ORDER_HEADER_IN.PURCH_NO_C: [VBKD-BSTKD, VBAK-BSTNK, Customer reference, Purchase order number, Bestellnummer]
  ORDER_HEADER_IN.REF_1: [VBKD-IHREZ, Your reference, Ihr Zeichen]
  ORDER_HEADER_IN.INCOTERMS1: [VBKD-INCO1, Incoterms]
  ORDER_HEADER_IN.INCOTERMS2: [VBKD-INCO2]
  ORDER_HEADER_IN.PMNTTRMS: [VBKD-ZTERM, Payment terms, Terms of payment, Zahlungsbedingung]
  ORDER_HEADER_IN.DLV_BLOCK: [VBAK-LIFSK, Delivery block, Liefersperre]
  ORDER_HEADER_IN.BILL_BLOCK: [VBAK-FAKSK, Billing block, Fakturasperre]
  ORDER_HEADER_IN.ORD_REASON: [VBAK-AUGRU, Order reason, Auftragsgrund]
  ORDER_HEADER_IN.COMPL_DLV: [VBAK-AUTLF, Complete delivery, Komplettlieferung]
  ORDER_HEADER_IN.SHIP_COND: [VBAK-VSBED, Shipping conditions, Versandbedingung]
  ORDER_HEADER_IN.CURRENCY: [VBAK-WAERK, Currency, Document currency, Währung, Belegwährung]
  ORDER_PARTNERS.PARTN_ROLE: [VBPA-PARVW, Partner function, Partnerrolle]
  ORDER_PARTNERS.PARTN_NUMB: [VBAK-KUNNR, VBPA-KUNNR, Customer, Sold-to party, Kunde, Auftraggeber]
  ORDER_ITEMS_IN.ITM_NUMBER: [VBAP-POSNR, Item, Itm number, Sales document item, Position]
  ORDER_ITEMS_IN.HG_LV_ITEM: [VBAP-UEPOS, Higher-level item]
  ORDER_ITEMS_IN.PO_ITM_NO: [VBAP-POSEX]
  ORDER_ITEMS_IN.MATERIAL: [VBAP-MATNR, Material, Material number, Materialnummer]
  ORDER_ITEMS_IN.SHORT_TEXT: [VBAP-ARKTX, Item description]
  ORDER_ITEMS_IN.BATCH: [VBAP-CHARG, Charge]
  ORDER_ITEMS_IN.PLANT: [VBAP-WERKS, Werk]
  ORDER_ITEMS_IN.STORE_LOC: [VBAP-LGORT, Storage location, Lagerort]
  ORDER_ITEMS_IN.TARGET_QTY: [VBAP-ZMENG, Target quantity, Zielmenge]
  ORDER_ITEMS_IN.TARGET_QU: [VBAP-ZIEME, Zielmengeneinheit]
  ORDER_ITEMS_IN.SALES_UNIT: [VBAP-VRKME, Verkaufsmengeneinheit]
  ORDER_ITEMS_IN.ITEM_CATEG: [VBAP-PSTYV, Item category, Positionstyp]
  ORDER_ITEMS_IN.REASON_REJ: [VBAP-ABGRU, Reason for rejection, Absagegrund]
  ORDER_ITEMS_IN.PROFIT_CTR: [VBAP-PRCTR, Profit center]
  ORDER_SCHEDULES_IN.SCHED_LINE: [VBEP-ETENR, Schedule line, Einteilung]
  ORDER_SCHEDULES_IN.REQ_DATE: [VBEP-EDATU, Delivery date, Lieferdatum]
  ORDER_SCHEDULES_IN.REQ_QTY: [VBEP-WMENG, VBAP-KWMENG, Order quantity, Requested quantity, Auftragsmenge]
  ORDER_CONDITIONS_IN.COND_TYPE: [KONV-KSCHL, Condition type, Konditionsart]
