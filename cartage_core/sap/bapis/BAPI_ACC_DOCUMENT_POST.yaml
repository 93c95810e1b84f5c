version: 1
function: BAPI_ACC_DOCUMENT_POST
commits_itself: false
check_function: BAPI_ACC_DOCUMENT_CHECK
created: [OBJ_KEY]
parameters:
  DOCUMENTHEADER:
    kind: structure
    fields:
      BUS_ACT: CHAR 4
      USERNAME: CHAR 12
      HEADER_TXT: CHAR 25
      COMP_CODE: CHAR 4
      DOC_DATE: DATS
      PSTNG_DATE: DATS
      TRANS_DATE: DATS
      FISC_YEAR: NUMC 4
      FIS_PERIOD: NUMC 2
      DOC_TYPE: CHAR 2
      REF_DOC_NO: CHAR 16
      AC_DOC_NO: CHAR 10 ALPHA
  ACCOUNTGL:
    kind: table
    items: true
    item_number: ITEMNO_ACC
    only_with: GL_ACCOUNT
    fields:
      ITEMNO_ACC: NUMC 10
      GL_ACCOUNT: CHAR 10 ALPHA
      ITEM_TEXT: CHAR 50
      COMP_CODE: CHAR 4
      BUS_AREA: CHAR 4
      VALUE_DATE: DATS
      ALLOC_NMBR: CHAR 18
      TAX_CODE: CHAR 2
      COSTCENTER: CHAR 10 ALPHA
      PROFIT_CTR: CHAR 10 ALPHA
      ORDERID: CHAR 12 ALPHA
      WBS_ELEMENT: CHAR 24
      REF_KEY_1: CHAR 12
      QUANTITY: QUAN 13,3
      BASE_UOM: UNIT 3
  ACCOUNTRECEIVABLE:
    kind: table
    items: true
    item_number: ITEMNO_ACC
    only_with: CUSTOMER
    fields:
      ITEMNO_ACC: NUMC 10
      CUSTOMER: CHAR 10 ALPHA
      GL_ACCOUNT: CHAR 10 ALPHA
      ITEM_TEXT: CHAR 50
      COMP_CODE: CHAR 4
      PMNTTRMS: CHAR 4
      BLINE_DATE: DATS
      PYMT_METH: CHAR 1
      PMNT_BLOCK: CHAR 1
      ALLOC_NMBR: CHAR 18
      SP_GL_IND: CHAR 1
      TAX_CODE: CHAR 2
      PROFIT_CTR: CHAR 10 ALPHA
      REF_KEY_1: CHAR 12
  ACCOUNTPAYABLE:
    kind: table
    items: true
    item_number: ITEMNO_ACC
    only_with: VENDOR_NO
    fields:
      ITEMNO_ACC: NUMC 10
      VENDOR_NO: CHAR 10 ALPHA
      GL_ACCOUNT: CHAR 10 ALPHA
      ITEM_TEXT: CHAR 50
      COMP_CODE: CHAR 4
      PMNTTRMS: CHAR 4
      BLINE_DATE: DATS
      PYMT_METH: CHAR 1
      PMNT_BLOCK: CHAR 1
      ALLOC_NMBR: CHAR 18
      SP_GL_IND: CHAR 1
      TAX_CODE: CHAR 2
      PROFIT_CTR: CHAR 10 ALPHA
      REF_KEY_1: CHAR 12
  ACCOUNTTAX:
    kind: table
    items: true
    item_number: ITEMNO_ACC
    only_with: TAX_CODE
    fields:
      ITEMNO_ACC: NUMC 10
      GL_ACCOUNT: CHAR 10 ALPHA
      COND_KEY: CHAR 4
      ACCT_KEY: CHAR 3
      TAX_CODE: CHAR 2
      TAX_RATE: DEC 7,3
  CURRENCYAMOUNT:
    kind: table
    items: true
    item_number: ITEMNO_ACC
    belongs_to: [ACCOUNTGL, ACCOUNTRECEIVABLE, ACCOUNTPAYABLE, ACCOUNTTAX]
    fields:
      ITEMNO_ACC: NUMC 10
      CURR_TYPE: CHAR 2
      CURRENCY: CUKY 5
      CURRENCY_ISO: CHAR 3
      AMT_DOCCUR: DEC 23,4
      AMT_BASE: DEC 23,4
      EXCH_RATE: DEC 9,5
