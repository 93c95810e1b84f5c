# BAPI_MATERIAL_SAVEDATA with tables in place of its structures, so that one call takes several plants.
version: 1
function: BAPI_MATERIAL_SAVEREPLICA
updates: true
test_run: TESTRUN
object_key: [HEADDATA.MATERIAL, HEADDATA.MATERIAL_LONG]
messages: [RETURN, RETURNMESSAGES]
repeats: [HEADDATA.FUNCTION, HEADDATA.MATERIAL, HEADDATA.MATERIAL_LONG]
expects:
  - one_of:
      [HEADDATA.BASIC_VIEW, HEADDATA.SALES_VIEW, HEADDATA.PURCHASE_VIEW, HEADDATA.MRP_VIEW, HEADDATA.WORK_SCHED_VIEW,
       HEADDATA.STORAGE_VIEW, HEADDATA.QUALITY_VIEW, HEADDATA.ACCOUNT_VIEW, HEADDATA.COST_VIEW]
    warn: "SAP creates no material without a view. Add a constant such as HEADDATA[].BASIC_VIEW: X"
parameters:
  NOAPPLLOG: { kind: scalar, type: CHAR 1 }
  NOCHANGEDOC: { kind: scalar, type: CHAR 1 }
  INPFLDCHECK: { kind: scalar, type: CHAR 1 }
  TESTRUN: { kind: scalar, type: CHAR 1 }
  HEADDATA:
    kind: table
    distinct: true
    fields:
      <<: &material
        FUNCTION: CHAR 3 UPPER
        MATERIAL: CHAR 18 MATN1 UPPER
        MATERIAL_LONG: CHAR 40 MATN1 UPPER
      IND_SECTOR: CHAR 1 UPPER
      MATL_TYPE: CHAR 4 UPPER
      BASIC_VIEW: CHAR 1 UPPER
      SALES_VIEW: CHAR 1 UPPER
      PURCHASE_VIEW: CHAR 1 UPPER
      MRP_VIEW: CHAR 1 UPPER
      WORK_SCHED_VIEW: CHAR 1 UPPER
      STORAGE_VIEW: CHAR 1 UPPER
      QUALITY_VIEW: CHAR 1 UPPER
      ACCOUNT_VIEW: CHAR 1 UPPER
      COST_VIEW: CHAR 1 UPPER
  CLIENTDATA:
    kind: table
    distinct: true
    row_key: [MATERIAL, MATERIAL_LONG]
    fields:
      <<: *material
      DEL_FLAG: CHAR 1 UPPER
      MATL_GROUP: CHAR 9 UPPER
      OLD_MAT_NO: CHAR 18
      BASE_UOM: UNIT 3
      BASE_UOM_ISO: CHAR 3 UPPER
      PO_UNIT: UNIT 3
      PO_UNIT_ISO: CHAR 3 UPPER
      SIZE_DIM: CHAR 32
      BASIC_MATL: CHAR 48
      STD_DESCR: CHAR 18
      NET_WEIGHT: QUAN 13,3
      UNIT_OF_WT: UNIT 3
      UNIT_OF_WT_ISO: CHAR 3 UPPER
      TRANS_GRP: CHAR 4 UPPER
      DIVISION: CHAR 2 UPPER
      PROD_HIER: CHAR 18 UPPER
      BATCH_MGMT: CHAR 1 UPPER
      MINREMLIFE: DEC 4
      SHELF_LIFE: DEC 4
      PUR_STATUS: CHAR 2 UPPER
      PVALIDFROM: DATS
      SAL_STATUS: CHAR 2 UPPER
      SVALIDFROM: DATS
      MANU_MAT: CHAR 40
      MFR_NO: CHAR 10 ALPHA UPPER
      ITEM_CAT: CHAR 4 UPPER
  CLIENTDATAX:
    kind: table
    flags_for: CLIENTDATA
    fields:
      <<: *material
    flags:
      [DEL_FLAG, MATL_GROUP, OLD_MAT_NO, BASE_UOM, BASE_UOM_ISO, PO_UNIT, PO_UNIT_ISO, SIZE_DIM, BASIC_MATL, STD_DESCR,
       NET_WEIGHT, UNIT_OF_WT, UNIT_OF_WT_ISO, TRANS_GRP, DIVISION, PROD_HIER, BATCH_MGMT, MINREMLIFE, SHELF_LIFE,
       PUR_STATUS, PVALIDFROM, SAL_STATUS, SVALIDFROM, MANU_MAT, MFR_NO, ITEM_CAT]
  PLANTDATA:
    kind: table
    distinct: true
    row_key: [MATERIAL, MATERIAL_LONG, PLANT]
    fields:
      <<: *material
      PLANT: CHAR 4 UPPER
      DEL_FLAG: CHAR 1 UPPER
      ABC_ID: CHAR 1 UPPER
      PUR_GROUP: CHAR 3 UPPER
      MRP_TYPE: CHAR 2 UPPER
      MRP_CTRLER: CHAR 3 UPPER
      PLND_DELRY: DEC 3
      GR_PR_TIME: DEC 3
      LOTSIZEKEY: CHAR 2 UPPER
      PROC_TYPE: CHAR 1 UPPER
      SPPROCTYPE: CHAR 2 UPPER
      REORDER_PT: QUAN 13,3
      SAFETY_STK: QUAN 13,3
      MINLOTSIZE: QUAN 13,3
      MAXLOTSIZE: QUAN 13,3
      LOADINGGRP: CHAR 4 UPPER
      AVAILCHECK: CHAR 2 UPPER
      COMM_CODE: CHAR 17
      COUNTRYORI: CHAR 3 UPPER
      PROFIT_CTR: CHAR 10 ALPHA UPPER
  PLANTDATAX:
    kind: table
    flags_for: PLANTDATA
    fields:
      <<: *material
      PLANT: CHAR 4
    flags:
      [DEL_FLAG, ABC_ID, PUR_GROUP, MRP_TYPE, MRP_CTRLER, PLND_DELRY, GR_PR_TIME, LOTSIZEKEY, PROC_TYPE, SPPROCTYPE,
       REORDER_PT, SAFETY_STK, MINLOTSIZE, MAXLOTSIZE, LOADINGGRP, AVAILCHECK, COMM_CODE, COUNTRYORI, PROFIT_CTR]
  STORAGELOCATIONDATA:
    kind: table
    distinct: true
    row_key: [MATERIAL, MATERIAL_LONG, PLANT, STGE_LOC]
    fields:
      <<: *material
      PLANT: CHAR 4 UPPER
      STGE_LOC: CHAR 4 UPPER
      DEL_FLAG: CHAR 1 UPPER
      STGE_BIN: CHAR 10 UPPER
  STORAGELOCATIONDATAX:
    kind: table
    flags_for: STORAGELOCATIONDATA
    fields:
      <<: *material
      PLANT: CHAR 4
      STGE_LOC: CHAR 4
    flags: [DEL_FLAG, STGE_BIN]
  VALUATIONDATA:
    kind: table
    distinct: true
    row_key: [MATERIAL, MATERIAL_LONG, VAL_AREA, VAL_TYPE]
    fields:
      <<: *material
      VAL_AREA: CHAR 4 UPPER
      VAL_TYPE: CHAR 10 UPPER
      PRICE_CTRL: CHAR 1 UPPER
      MOVING_PR: DEC 23,4
      STD_PRICE: DEC 23,4
      PRICE_UNIT: DEC 5
      VAL_CLASS: CHAR 4 UPPER
  VALUATIONDATAX:
    kind: table
    flags_for: VALUATIONDATA
    fields:
      <<: *material
      VAL_AREA: CHAR 4
      VAL_TYPE: CHAR 10
    flags: [PRICE_CTRL, MOVING_PR, STD_PRICE, PRICE_UNIT, VAL_CLASS]
  SALESDATA:
    kind: table
    distinct: true
    row_key: [MATERIAL, MATERIAL_LONG, SALES_ORG, DISTR_CHAN]
    fields:
      <<: *material
      SALES_ORG: CHAR 4 UPPER
      DISTR_CHAN: CHAR 2 UPPER
      CASH_DISC: CHAR 1 UPPER
      SAL_STATUS: CHAR 2 UPPER
      VALID_FROM: DATS
      MIN_ORDER: QUAN 13,3
      SALES_UNIT: UNIT 3
      SALES_UNIT_ISO: CHAR 3 UPPER
      ITEM_CAT: CHAR 4 UPPER
      DELYG_PLNT: CHAR 4 UPPER
      PROD_HIER: CHAR 18 UPPER
      MAT_PR_GRP: CHAR 2 UPPER
      ACCT_ASSGT: CHAR 2 UPPER
  SALESDATAX:
    kind: table
    flags_for: SALESDATA
    fields:
      <<: *material
      SALES_ORG: CHAR 4
      DISTR_CHAN: CHAR 2
    flags:
      [CASH_DISC, SAL_STATUS, VALID_FROM, MIN_ORDER, SALES_UNIT, SALES_UNIT_ISO, ITEM_CAT, DELYG_PLNT, PROD_HIER,
       MAT_PR_GRP, ACCT_ASSGT]
  MATERIALDESCRIPTION:
    kind: table
    distinct: true
    row_key: [MATERIAL, MATERIAL_LONG, LANGU, LANGU_ISO]
    fields:
      <<: *material
      LANGU: LANG 1
      LANGU_ISO: CHAR 2
      MATL_DESC: CHAR 40
  UNITSOFMEASURE:
    kind: table
    distinct: true
    row_key: [MATERIAL, MATERIAL_LONG, ALT_UNIT, ALT_UNIT_ISO]
    fields:
      <<: *material
      ALT_UNIT: UNIT 3
      ALT_UNIT_ISO: CHAR 3 UPPER
      NUMERATOR: DEC 5
      DENOMINATR: DEC 5
      EAN_UPC: CHAR 18
      EAN_CAT: CHAR 2 UPPER
      LENGTH: QUAN 13,3
      WIDTH: QUAN 13,3
      HEIGHT: QUAN 13,3
      UNIT_DIM: UNIT 3
      VOLUME: QUAN 13,3
      VOLUMEUNIT: UNIT 3
      GROSS_WT: QUAN 13,3
      UNIT_OF_WT: UNIT 3
      UNIT_OF_WT_ISO: CHAR 3 UPPER
      DEL_FLAG: CHAR 1 UPPER
  UNITSOFMEASUREX:
    kind: table
    flags_for: UNITSOFMEASURE
    fields:
      <<: *material
      ALT_UNIT: UNIT 3
      ALT_UNIT_ISO: CHAR 3
    flags:
      [NUMERATOR, DENOMINATR, EAN_UPC, EAN_CAT, LENGTH, WIDTH, HEIGHT, UNIT_DIM, VOLUME, VOLUMEUNIT, GROSS_WT,
       UNIT_OF_WT, UNIT_OF_WT_ISO]
  TAXCLASSIFICATIONS:
    kind: table
    distinct: true
    fields:
      <<: *material
      DEPCOUNTRY: CHAR 3 UPPER
      DEPCOUNTRY_ISO: CHAR 2 UPPER
      TAX_TYPE_1: CHAR 4 UPPER
      TAXCLASS_1: CHAR 1 UPPER
      TAX_IND: CHAR 1 UPPER
  MATERIALLONGTEXT:
    kind: table
    only_with: TEXT_LINE
    fields:
      <<: *material
      APPLOBJECT: CHAR 10 UPPER
      TEXT_NAME: CHAR 70
      TEXT_ID: CHAR 4 UPPER
      LANGU: LANG 1
      LANGU_ISO: CHAR 2
      FORMAT_COL: CHAR 2
      TEXT_LINE: CHAR 132
needs:
  - { one_of: HEADDATA.FUNCTION, note: INS to create or UPD to change }
  - { one_of: [HEADDATA.MATERIAL, HEADDATA.MATERIAL_LONG] }
  - { one_of: HEADDATA.IND_SECTOR, note: such as M for mechanical engineering }
  - { one_of: HEADDATA.MATL_TYPE, note: such as FERT or ROH }
  - { one_of: [CLIENTDATA.BASE_UOM, CLIENTDATA.BASE_UOM_ISO], note: such as ST or KG }
  - { one_of: MATERIALDESCRIPTION.MATL_DESC }
  - { one_of: [MATERIALDESCRIPTION.LANGU_ISO, MATERIALDESCRIPTION.LANGU], note: such as EN or DE }
  - { one_of: HEADDATA.BASIC_VIEW, value: X }
  - { with: PLANTDATA, one_of: PLANTDATA.PLANT }
  - with: PLANTDATA
    one_of: [HEADDATA.PURCHASE_VIEW, HEADDATA.MRP_VIEW, HEADDATA.WORK_SCHED_VIEW, HEADDATA.STORAGE_VIEW, HEADDATA.SALES_VIEW]
    note: X for each view that the plant's data belongs to
  - { with: STORAGELOCATIONDATA, one_of: STORAGELOCATIONDATA.PLANT }
  - { with: STORAGELOCATIONDATA, one_of: STORAGELOCATIONDATA.STGE_LOC }
  - { with: STORAGELOCATIONDATA, one_of: HEADDATA.STORAGE_VIEW, value: X }
  - { with: VALUATIONDATA, one_of: VALUATIONDATA.VAL_AREA, note: usually the plant }
  - { with: VALUATIONDATA, one_of: HEADDATA.ACCOUNT_VIEW, value: X }
  - { with: SALESDATA, one_of: SALESDATA.SALES_ORG }
  - { with: SALESDATA, one_of: SALESDATA.DISTR_CHAN }
  - { with: SALESDATA, one_of: HEADDATA.SALES_VIEW, value: X }
  - { with: UNITSOFMEASURE, one_of: [UNITSOFMEASURE.ALT_UNIT, UNITSOFMEASURE.ALT_UNIT_ISO], note: usually the base unit }
known_as:
  HEADDATA.MATERIAL:
    [MARA-MATNR, MAKT-MATNR, MARC-MATNR, Material, Material number, Material no., Product, Article,
     Materialnummer, Materialnr., Artikel, Artikelnummer, Artikelnr.]
  HEADDATA.IND_SECTOR: [MARA-MBRSH, Industry sector, Industry, Branche]
  HEADDATA.MATL_TYPE: [MARA-MTART, Material type, Product type, Materialart]
  CLIENTDATA.DEL_FLAG: [MARA-LVORM]
  CLIENTDATA.MATL_GROUP: [MARA-MATKL, Material group, Product group, Warengruppe]
  CLIENTDATA.OLD_MAT_NO: [MARA-BISMT, Old material number, Alte Materialnummer]
  CLIENTDATA.BASE_UOM: [MARA-MEINS, Base unit of measure, Base unit, Basismengeneinheit]
  CLIENTDATA.PO_UNIT: [MARA-BSTME, Order unit, Bestellmengeneinheit]
  CLIENTDATA.SIZE_DIM: [MARA-GROES, Size/dimensions, Größe/Abmessung]
  CLIENTDATA.BASIC_MATL: [MARA-WRKST, Basic material, Werkstoff]
  CLIENTDATA.STD_DESCR: [MARA-NORMT, Industry standard description, Normbezeichnung]
  CLIENTDATA.NET_WEIGHT: [MARA-NTGEW, Net weight, Nettogewicht]
  CLIENTDATA.UNIT_OF_WT: [MARA-GEWEI, Weight unit, Unit of wt, Gewichtseinheit]
  CLIENTDATA.TRANS_GRP: [MARA-TRAGR, Transportation group, Transportgruppe]
  CLIENTDATA.DIVISION: [MARA-SPART, Division, Sparte]
  CLIENTDATA.PROD_HIER: [MARA-PRDHA, Product hierarchy, Produkthierarchie]
  CLIENTDATA.BATCH_MGMT: [MARA-XCHPF, Batch management, Chargenpflicht]
  CLIENTDATA.MINREMLIFE: [MARA-MHDRZ, Minimum remaining shelf life, Mindestrestlaufzeit]
  CLIENTDATA.SHELF_LIFE: [MARA-MHDHB, Total shelf life, Gesamthaltbarkeit]
  CLIENTDATA.PUR_STATUS: [MARA-MSTAE, Cross-plant material status, Werksübergreifender Materialstatus]
  CLIENTDATA.PVALIDFROM: [MARA-MSTDE, Valid from, Gültig ab]
  CLIENTDATA.SAL_STATUS: [MARA-MSTAV, Cross-distribution-chain material status]
  CLIENTDATA.SVALIDFROM: [MARA-MSTDV, Valid from, Gültig ab]
  CLIENTDATA.MANU_MAT: [MARA-MFRPN, Manufacturer part number, Herstellerteilenummer]
  CLIENTDATA.MFR_NO: [MARA-MFRNR, Manufacturer, Hersteller]
  CLIENTDATA.ITEM_CAT: [MARA-MTPOS_MARA, General item category group]
  PLANTDATA.PLANT: [MARC-WERKS, Plant, Werk]
  PLANTDATA.DEL_FLAG: [MARC-LVORM]
  PLANTDATA.ABC_ID: [MARC-MAABC, ABC indicator, ABC-Kennzeichen]
  PLANTDATA.PUR_GROUP: [MARC-EKGRP, Purchasing group, Einkäufergruppe]
  PLANTDATA.MRP_TYPE: [MARC-DISMM, Dispomerkmal]
  PLANTDATA.MRP_CTRLER: [MARC-DISPO, MRP controller, Disponent]
  PLANTDATA.PLND_DELRY: [MARC-PLIFZ, Planned delivery time, Planlieferzeit]
  PLANTDATA.GR_PR_TIME: [MARC-WEBAZ, GR processing time, WE-Bearbeitungszeit]
  PLANTDATA.LOTSIZEKEY: [MARC-DISLS, Lot sizing procedure, Dispolosgröße]
  PLANTDATA.PROC_TYPE: [MARC-BESKZ, Procurement type, Beschaffungsart]
  PLANTDATA.SPPROCTYPE: [MARC-SOBSL, Special procurement, Sonderbeschaffung]
  PLANTDATA.REORDER_PT: [MARC-MINBE, Reorder point, Meldebestand]
  PLANTDATA.SAFETY_STK: [MARC-EISBE, Safety stock, Sicherheitsbestand]
  PLANTDATA.MINLOTSIZE: [MARC-BSTMI, Minimum lot size, Mindestlosgröße]
  PLANTDATA.MAXLOTSIZE: [MARC-BSTMA, Maximum lot size, Maximale Losgröße]
  PLANTDATA.LOADINGGRP: [MARC-LADGR, Loading group, Ladegruppe]
  PLANTDATA.AVAILCHECK: [MARC-MTVFP, Availability check, Verfügbarkeitsprüfung]
  PLANTDATA.COMM_CODE: [MARC-STAWN, Commodity code, Statistische Warennummer]
  PLANTDATA.COUNTRYORI: [MARC-HERKL, Country of origin, Ursprungsland]
  PLANTDATA.PROFIT_CTR: [MARC-PRCTR, Profit center]
  STORAGELOCATIONDATA.STGE_LOC: [MARD-LGORT, Storage location, Lagerort]
  STORAGELOCATIONDATA.DEL_FLAG: [MARD-LVORM]
  STORAGELOCATIONDATA.STGE_BIN: [MARD-LGPBE, Storage bin, Lagerplatz]
  VALUATIONDATA.VAL_AREA: [MBEW-BWKEY, Valuation area, Bewertungskreis]
  VALUATIONDATA.VAL_TYPE: [MBEW-BWTAR, Valuation type, Bewertungsart]
  VALUATIONDATA.PRICE_CTRL: [MBEW-VPRSV, Price control, Preissteuerung]
  VALUATIONDATA.MOVING_PR: [MBEW-VERPR, Moving price, Moving average price, Gleitender Preis]
  VALUATIONDATA.STD_PRICE: [MBEW-STPRS, Standard price, Standardpreis]
  VALUATIONDATA.PRICE_UNIT: [MBEW-PEINH, Preiseinheit]
  VALUATIONDATA.VAL_CLASS: [MBEW-BKLAS, Valuation class, Bewertungsklasse]
  SALESDATA.SALES_ORG: [MVKE-VKORG, Sales organization, Verkaufsorganisation]
  SALESDATA.DISTR_CHAN: [MVKE-VTWEG, Distribution channel, Vertriebsweg]
  SALESDATA.CASH_DISC: [MVKE-SKTOF, Cash discount, Skontofähig]
  SALESDATA.SAL_STATUS: [MVKE-VMSTA]
  SALESDATA.VALID_FROM: [MVKE-VMSTD, Valid from, Gültig ab]
  SALESDATA.MIN_ORDER: [MVKE-AUMNG, Minimum order quantity, Mindestauftragsmenge]
  SALESDATA.SALES_UNIT: [MVKE-VRKME, Verkaufsmengeneinheit]
  SALESDATA.ITEM_CAT: [MVKE-MTPOS, Item category group, Positionstypengruppe]
  SALESDATA.DELYG_PLNT: [MVKE-DWERK, Delivering plant, Auslieferungswerk]
  SALESDATA.PROD_HIER: [MVKE-PRODH]
  SALESDATA.MAT_PR_GRP: [MVKE-KONDM, Material price group]
  SALESDATA.ACCT_ASSGT: [MVKE-KTGRM, Account assignment group, Kontierungsgruppe]
  MATERIALDESCRIPTION.LANGU: [MAKT-SPRAS, Language, Language key, Sprache]
  MATERIALDESCRIPTION.LANGU_ISO: [MAKT-SPRAS, Language, Language key, Sprache]
  MATERIALDESCRIPTION.MATL_DESC:
    [MAKT-MAKTX, Material description, Product description, Description, Materialkurztext, Bezeichnung]
  UNITSOFMEASURE.ALT_UNIT: [MARM-MEINH, Alternative unit of measure, Alternativmengeneinheit]
  UNITSOFMEASURE.NUMERATOR: [MARM-UMREZ, Zähler]
  UNITSOFMEASURE.DENOMINATR: [MARM-UMREN, Denominator, Nenner]
  UNITSOFMEASURE.EAN_UPC: [MARM-EAN11, MARA-EAN11, EAN, GTIN]
  UNITSOFMEASURE.EAN_CAT: [MARM-NUMTP, EAN category, EAN-Typ]
  UNITSOFMEASURE.LENGTH: [MARM-LAENG, Länge]
  UNITSOFMEASURE.WIDTH: [MARM-BREIT, Breite]
  UNITSOFMEASURE.HEIGHT: [MARM-HOEHE, Höhe]
  UNITSOFMEASURE.UNIT_DIM: [MARM-MEABM, Unit of dimension]
  UNITSOFMEASURE.VOLUME: [MARM-VOLUM, Volumen]
  UNITSOFMEASURE.VOLUMEUNIT: [MARM-VOLEH, Volumeneinheit]
  UNITSOFMEASURE.GROSS_WT: [MARM-BRGEW, MARA-BRGEW, Gross weight, Bruttogewicht]
