name: balances
corrections: fixes/balances*.xlsx
source: { connection: legacy, path: balances.csv }
transforms:
  - schema: { fields: [{ name: amount, type: number, decimalChar: ",", groupChar: "." }] }
  - derive: { debit: "greatest(amount, 0)" }
  - lookup: { field: account, file: maps/accounts.csv }
controls:
  - { sum: debit, by: [currency], expect: controls/balances.csv }
  - { sum: amount, by: [entry], equals: 0 }
destination:
  connection: erp
  bapi: BAPI_ACC_DOCUMENT_POST
  group_by: entry
  mapping:
    entry: DOCUMENTHEADER.REF_DOC_NO
    account: ACCOUNTGL[].GL_ACCOUNT
    currency: CURRENCYAMOUNT[].CURRENCY
    amount: CURRENCYAMOUNT[].AMT_DOCCUR
  constants:
    DOCUMENTHEADER.COMP_CODE: "1000"
    DOCUMENTHEADER.PSTNG_DATE: ${var:cutover_date}
