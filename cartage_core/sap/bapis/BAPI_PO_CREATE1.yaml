version: 1
function: BAPI_PO_CREATE1
commits_itself: false
test_run: TESTRUN
created: [EXPPURCHASEORDER]
expects:
  - when: POITEM.NET_PRICE
    one_of: POITEM.PO_PRICE
    warn: >-
      SAP uses NET_PRICE only where it finds no condition of its own. Add the constant POITEM[].PO_PRICE: 1 for a gross
      price, or 2 for a net price
parameters:
  NO_MESSAGING: { kind: scalar, type: CHAR 1 }
  NO_PRICE_FROM_PO: { kind: scalar, type: CHAR 1 }
  TESTRUN: { kind: scalar, type: CHAR 1 }
  POHEADER:
    kind: structure
    fields:
      PO_NUMBER: CHAR 10 ALPHA UPPER
      COMP_CODE: CHAR 4 UPPER
      DOC_TYPE: CHAR 4 UPPER
      DOC_DATE: DATS
      VENDOR: CHAR 10 ALPHA UPPER
      SUPPL_PLNT: CHAR 4 UPPER
      PURCH_ORG: CHAR 4 UPPER
      PUR_GROUP: CHAR 3 UPPER
      PMNTTRMS: CHAR 4 UPPER
      CURRENCY: CUKY 5 UPPER
      CURRENCY_ISO: CHAR 3 UPPER
      INCOTERMS1: CHAR 3 UPPER
      INCOTERMS2: CHAR 28
      REF_1: CHAR 12
      OUR_REF: CHAR 12
      COLLECT_NO: CHAR 10
      LANGU_ISO: CHAR 2
  POHEADERX:
    kind: structure
    flags_for: POHEADER
    flags:
      [PO_NUMBER, COMP_CODE, DOC_TYPE, DOC_DATE, VENDOR, SUPPL_PLNT, PURCH_ORG, PUR_GROUP, PMNTTRMS, CURRENCY,
       CURRENCY_ISO, INCOTERMS1, INCOTERMS2, REF_1, OUR_REF, COLLECT_NO, LANGU_ISO]
  POITEM:
    kind: table
    items: true
    item_number: PO_ITEM
    fields:
      PO_ITEM: NUMC 5
      MATERIAL: CHAR 18 MATN1 UPPER
      MATERIAL_LONG: CHAR 40 MATN1 UPPER
      SHORT_TEXT: CHAR 40
      MATL_GROUP: CHAR 9 UPPER
      VEND_MAT: CHAR 35
      PLANT: CHAR 4 UPPER
      STGE_LOC: CHAR 4 UPPER
      TRACKINGNO: CHAR 10
      QUANTITY: QUAN 13,3
      PO_UNIT: UNIT 3
      PO_UNIT_ISO: CHAR 3 UPPER
      NET_PRICE: DEC 28,9
      PO_PRICE: CHAR 1 UPPER
      PRICE_UNIT: DEC 5
      TAX_CODE: CHAR 2 UPPER
      ITEM_CAT: CHAR 1 UPPER
      ACCTASSCAT: CHAR 1 UPPER
      GR_IND: CHAR 1 UPPER
      IR_IND: CHAR 1 UPPER
      GR_BASEDIV: CHAR 1 UPPER
      FREE_ITEM: CHAR 1 UPPER
      AGREEMENT: CHAR 10 ALPHA UPPER
      AGMT_ITEM: NUMC 5
  POITEMX:
    kind: table
    flags_for: POITEM
    fields: { PO_ITEM: NUMC 5 }
    flags:
      [PO_ITEMX, MATERIAL, MATERIAL_LONG, SHORT_TEXT, MATL_GROUP, VEND_MAT, PLANT, STGE_LOC, TRACKINGNO, QUANTITY,
       PO_UNIT, PO_UNIT_ISO, NET_PRICE, PRICE_UNIT, TAX_CODE, ITEM_CAT, ACCTASSCAT, GR_IND, IR_IND, GR_BASEDIV,
       FREE_ITEM, AGREEMENT, AGMT_ITEM, PO_PRICE]
  POSCHEDULE:
    kind: table
    items: true
    item_number: PO_ITEM
    line_number: SCHED_LINE
    belongs_to: POITEM
    only_with: [QUANTITY, DELIVERY_DATE, STAT_DATE]
    fields:
      PO_ITEM: NUMC 5
      SCHED_LINE: NUMC 4
      DEL_DATCAT_EXT: CHAR 1
      DELIVERY_DATE: CHAR 10
      DELIV_TIME: TIMS
      STAT_DATE: DATS
      QUANTITY: QUAN 13,3
  POSCHEDULEX:
    kind: table
    flags_for: POSCHEDULE
    fields: { PO_ITEM: NUMC 5, SCHED_LINE: NUMC 4 }
    flags: [PO_ITEMX, SCHED_LINEX, DEL_DATCAT_EXT, DELIVERY_DATE, DELIV_TIME, STAT_DATE, QUANTITY]
  POACCOUNT:
    kind: table
    items: true
    item_number: PO_ITEM
    line_number: SERIAL_NO
    belongs_to: POITEM
    only_with: [GL_ACCOUNT, COSTCENTER, ORDERID, ASSET_NO, PROFIT_CTR, WBS_ELEMENT]
    fields:
      PO_ITEM: NUMC 5
      SERIAL_NO: NUMC 2
      QUANTITY: QUAN 13,3
      GL_ACCOUNT: CHAR 10 ALPHA UPPER
      COSTCENTER: CHAR 10 ALPHA UPPER
      ORDERID: CHAR 12 ALPHA UPPER
      ASSET_NO: CHAR 12 ALPHA UPPER
      PROFIT_CTR: CHAR 10 ALPHA UPPER
      WBS_ELEMENT: CHAR 24 UPPER
      CO_AREA: CHAR 4 UPPER
  POACCOUNTX:
    kind: table
    flags_for: POACCOUNT
    fields: { PO_ITEM: NUMC 5, SERIAL_NO: NUMC 2 }
    flags: [PO_ITEMX, SERIAL_NOX, QUANTITY, GL_ACCOUNT, COSTCENTER, ORDERID, ASSET_NO, PROFIT_CTR, WBS_ELEMENT, CO_AREA]
  POPARTNER:
    kind: table
    distinct: true
    only_with: BUSPARTNO
    fields:
      PARTNERDESC: CHAR 2
      LANGU: LANG 1
      BUSPARTNO: CHAR 10 ALPHA UPPER
  POTEXTHEADER:
    kind: table
    only_with: TEXT_LINE
    fields:
      TEXT_ID: CHAR 4 UPPER
      TEXT_FORM: CHAR 2
      TEXT_LINE: CHAR 132
  POTEXTITEM:
    kind: table
    item_number: PO_ITEM
    belongs_to: POITEM
    only_with: TEXT_LINE
    fields:
      PO_ITEM: NUMC 5
      TEXT_ID: CHAR 4 UPPER
      TEXT_FORM: CHAR 2
      TEXT_LINE: CHAR 132
needs:
  - { one_of: POHEADER.DOC_TYPE, note: such as NB }
  - { one_of: [POHEADER.VENDOR, POHEADER.SUPPL_PLNT] }
  - { one_of: POHEADER.PURCH_ORG }
  - { one_of: POHEADER.PUR_GROUP }
  - { one_of: POHEADER.COMP_CODE }
  - { one_of: [POITEM.MATERIAL, POITEM.MATERIAL_LONG, POITEM.SHORT_TEXT] }
  - { one_of: POITEM.PLANT }
  - { one_of: POITEM.QUANTITY }
  - { with: POACCOUNT, one_of: POITEM.ACCTASSCAT, note: such as K for a cost center }
numbered_by: [EKKO-EBELN]
known_as:
  POHEADER.COMP_CODE: [EKKO-BUKRS, Company code, Buchungskreis]
  POHEADER.DOC_TYPE: [EKKO-BSART, Purchasing document type, Order type, Einkaufsbelegart]
  POHEADER.DOC_DATE: [EKKO-BEDAT, Document date, Belegdatum]
  POHEADER.VENDOR: [EKKO-LIFNR, Supplier, Lieferant]
  POHEADER.SUPPL_PLNT: [EKKO-RESWK, Supplying plant, Lieferwerk]
  POHEADER.PURCH_ORG: [EKKO-EKORG, Purchasing organization, Einkaufsorganisation]
  POHEADER.PUR_GROUP: [EKKO-EKGRP, Purchasing group, Einkäufergruppe]
  POHEADER.PMNTTRMS: [EKKO-ZTERM, Payment terms, Terms of payment, Zahlungsbedingung]
  POHEADER.CURRENCY: [EKKO-WAERS, Währung]
  POHEADER.INCOTERMS1: [EKKO-INCO1, Incoterms]
  POHEADER.INCOTERMS2: [EKKO-INCO2]
  POHEADER.REF_1: [EKKO-IHREZ, Your reference, Ihr Zeichen]
  POHEADER.OUR_REF: [EKKO-UNSEZ, Our reference, Unser Zeichen]
  POHEADER.COLLECT_NO: [EKKO-SUBMI, Collective number]
  POITEM.PO_ITEM: [EKPO-EBELP, Item, PO item, Position]
  POITEM.MATERIAL: [EKPO-MATNR, Material, Material number, Materialnummer]
  POITEM.SHORT_TEXT: [EKPO-TXZ01, Kurztext]
  POITEM.MATL_GROUP: [EKPO-MATKL, Material group, Warengruppe]
  POITEM.VEND_MAT: [EKPO-IDNLF, Supplier material number, Lieferantenmaterialnummer]
  POITEM.PLANT: [EKPO-WERKS, Werk]
  POITEM.STGE_LOC: [EKPO-LGORT, Storage location, Lagerort]
  POITEM.TRACKINGNO: [EKPO-BEDNR, Requirement tracking number, Bedarfsnummer]
  POITEM.QUANTITY: [EKPO-MENGE, Quantity, Order quantity, Bestellmenge]
  POITEM.PO_UNIT: [EKPO-MEINS, Order unit, Bestellmengeneinheit]
  POITEM.NET_PRICE: [EKPO-NETPR, Net order price, Nettopreis]
  POITEM.PRICE_UNIT: [EKPO-PEINH, Preiseinheit]
  POITEM.TAX_CODE: [EKPO-MWSKZ, Steuerkennzeichen]
  POITEM.ACCTASSCAT: [EKPO-KNTTP, Account assignment category, Kontierungstyp]
  POITEM.GR_IND: [EKPO-WEPOS, Goods receipt]
  POITEM.IR_IND: [EKPO-REPOS, Invoice receipt]
  POITEM.GR_BASEDIV: [EKPO-WEBRE]
  POSCHEDULE.SCHED_LINE: [EKET-ETENR, Schedule line, Einteilung]
  POSCHEDULE.DELIVERY_DATE: [EKET-EINDT, Lieferdatum]
  POSCHEDULE.STAT_DATE: [EKET-SLFDT]
  POACCOUNT.GL_ACCOUNT: [EKKN-SAKTO, Sachkonto]
  POACCOUNT.COSTCENTER: [EKKN-KOSTL, Kostenstelle]
  POACCOUNT.ORDERID: [EKKN-AUFNR]
  POACCOUNT.ASSET_NO: [EKKN-ANLN1, Asset, Anlage]
  POACCOUNT.PROFIT_CTR: [EKKN-PRCTR, Profit center]
  POACCOUNT.CO_AREA: [EKKN-KOKRS, Controlling area, Kostenrechnungskreis]
