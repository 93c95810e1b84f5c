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
      GM_CODE: CHAR 2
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
      MATERIAL: CHAR 18 MATN1
      PLANT: CHAR 4
      STGE_LOC: CHAR 4
      BATCH: CHAR 10
      MOVE_TYPE: CHAR 3
      MVT_IND: CHAR 1
      MOVE_REAS: NUMC 4
      STCK_TYPE: CHAR 1
      SPEC_STOCK: CHAR 1
      VENDOR: CHAR 10 ALPHA
      CUSTOMER: CHAR 10 ALPHA
      VAL_TYPE: CHAR 10
      ENTRY_QNT: QUAN 13,3
      ENTRY_UOM: UNIT 3
      ENTRY_UOM_ISO: CHAR 3
      AMOUNT_LC: DEC 23,4
      PO_NUMBER: CHAR 10 ALPHA
      PO_ITEM: NUMC 5
      ITEM_TEXT: CHAR 50
      COSTCENTER: CHAR 10 ALPHA
      ORDERID: CHAR 12 ALPHA
      GL_ACCOUNT: CHAR 10 ALPHA
      MOVE_MAT: CHAR 18 MATN1
      MOVE_PLANT: CHAR 4
      MOVE_STLOC: CHAR 4
      MOVE_BATCH: CHAR 10
      EXPIRYDATE: DATS
      PROD_DATE: DATS
