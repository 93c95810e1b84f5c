version: 1
function: BAPI_GOODSMVT_CREATE
commits_itself: false
test_run: TESTRUN
created: [MATERIALDOCUMENT, MATDOCUMENTYEAR]
parameters:
  TESTRUN: { kind: scalar, type: CHAR 1 }
  GOODSMVT_CODE:
    kind: structure
    fields:
      GM_CODE: CHAR 2 UPPER
  GOODSMVT_HEADER:
    kind: structure
    fields:
      PSTNG_DATE: DATS
      DOC_DATE: DATS
      REF_DOC_NO: CHAR 16
      BILL_OF_LADING: CHAR 16
      PR_UNAME: CHAR 12
      HEADER_TXT: CHAR 25
  GOODSMVT_ITEM:
    kind: table
    items: true
    fields:
      MATERIAL: CHAR 18 MATN1 UPPER
      PLANT: CHAR 4 UPPER
      STGE_LOC: CHAR 4 UPPER
      BATCH: CHAR 10 UPPER
      MOVE_TYPE: CHAR 3 UPPER
      MVT_IND: CHAR 1 UPPER
      MOVE_REAS: NUMC 4
      STCK_TYPE: CHAR 1 UPPER
      SPEC_STOCK: CHAR 1 UPPER
      VENDOR: CHAR 10 ALPHA UPPER
      CUSTOMER: CHAR 10 ALPHA UPPER
      VAL_TYPE: CHAR 10 UPPER
      ENTRY_QNT: QUAN 13,3
      ENTRY_UOM: UNIT 3
      ENTRY_UOM_ISO: CHAR 3 UPPER
      AMOUNT_LC: DEC 23,4
      PO_NUMBER: CHAR 10 ALPHA UPPER
      PO_ITEM: NUMC 5
      ITEM_TEXT: CHAR 50
      COSTCENTER: CHAR 10 ALPHA UPPER
      ORDERID: CHAR 12 ALPHA UPPER
      GL_ACCOUNT: CHAR 10 ALPHA UPPER
      MOVE_MAT: CHAR 18 MATN1 UPPER
      MOVE_PLANT: CHAR 4 UPPER
      MOVE_STLOC: CHAR 4 UPPER
      MOVE_BATCH: CHAR 10 UPPER
      EXPIRYDATE: DATS
      PROD_DATE: DATS
needs:
  - { one_of: GOODSMVT_CODE.GM_CODE, note: such as 05 for other goods receipts }
  - { one_of: GOODSMVT_HEADER.PSTNG_DATE }
  - { one_of: GOODSMVT_HEADER.DOC_DATE }
  - { one_of: GOODSMVT_ITEM.MOVE_TYPE, note: such as 561 for opening stock }
  - { one_of: [GOODSMVT_ITEM.MATERIAL, GOODSMVT_ITEM.PO_NUMBER] }
  - { one_of: [GOODSMVT_ITEM.PLANT, GOODSMVT_ITEM.PO_NUMBER] }
  - { one_of: GOODSMVT_ITEM.ENTRY_QNT }
numbered_by: [[MKPF-MBLNR, MKPF-MJAHR]]
known_as:
  GOODSMVT_HEADER.PSTNG_DATE: [MKPF-BUDAT, Posting date, Buchungsdatum]
  GOODSMVT_HEADER.DOC_DATE: [MKPF-BLDAT, Document date, Belegdatum]
  GOODSMVT_HEADER.REF_DOC_NO: [MKPF-XBLNR, Reference, Referenz]
  GOODSMVT_HEADER.BILL_OF_LADING: [MKPF-FRBNR, Frachtbrief]
  GOODSMVT_HEADER.HEADER_TXT: [MKPF-BKTXT, Document header text, Belegkopftext]
  GOODSMVT_ITEM.MATERIAL: [MSEG-MATNR, Material number, Materialnummer]
  GOODSMVT_ITEM.PLANT: [MSEG-WERKS, Werk]
  GOODSMVT_ITEM.STGE_LOC: [MSEG-LGORT, Storage location, Lagerort]
  GOODSMVT_ITEM.BATCH: [MSEG-CHARG, Charge]
  GOODSMVT_ITEM.MOVE_TYPE: [MSEG-BWART, Movement type, Bewegungsart]
  GOODSMVT_ITEM.MVT_IND: [MSEG-KZBEW, Movement indicator, Bewegungskennzeichen]
  GOODSMVT_ITEM.MOVE_REAS: [MSEG-GRUND, Reason for movement, Grund der Bewegung]
  GOODSMVT_ITEM.STCK_TYPE: [MSEG-INSMK, Stock type, Bestandsart]
  GOODSMVT_ITEM.SPEC_STOCK: [MSEG-SOBKZ, Special stock, Sonderbestand]
  GOODSMVT_ITEM.VENDOR: [MSEG-LIFNR, Supplier, Lieferant]
  GOODSMVT_ITEM.CUSTOMER: [MSEG-KUNNR, Kunde]
  GOODSMVT_ITEM.VAL_TYPE: [MSEG-BWTAR, Valuation type, Bewertungsart]
  GOODSMVT_ITEM.ENTRY_QNT: [MSEG-ERFMG, Quantity in unit of entry, Quantity, Menge in Erfassungsmengeneinheit]
  GOODSMVT_ITEM.ENTRY_UOM: [MSEG-ERFME, Unit of entry, Erfassungsmengeneinheit]
  GOODSMVT_ITEM.AMOUNT_LC: [MSEG-EXBWR]
  GOODSMVT_ITEM.PO_NUMBER: [MSEG-EBELN, Purchase order, Bestellung]
  GOODSMVT_ITEM.PO_ITEM: [MSEG-EBELP]
  GOODSMVT_ITEM.ITEM_TEXT: [MSEG-SGTXT, Positionstext]
  GOODSMVT_ITEM.COSTCENTER: [MSEG-KOSTL, Kostenstelle]
  GOODSMVT_ITEM.ORDERID: [MSEG-AUFNR]
  GOODSMVT_ITEM.GL_ACCOUNT: [MSEG-SAKTO, Sachkonto]
  GOODSMVT_ITEM.MOVE_MAT: [MSEG-UMMAT, Receiving material]
  GOODSMVT_ITEM.MOVE_PLANT: [MSEG-UMWRK, Receiving plant]
  GOODSMVT_ITEM.MOVE_STLOC: [MSEG-UMLGO, Receiving storage location]
  GOODSMVT_ITEM.MOVE_BATCH: [MSEG-UMCHA, Receiving batch]
  GOODSMVT_ITEM.EXPIRYDATE: [MSEG-VFDAT, Shelf life expiration date, Verfallsdatum]
  GOODSMVT_ITEM.PROD_DATE: [MSEG-HSDAT, Date of manufacture, Herstelldatum]
