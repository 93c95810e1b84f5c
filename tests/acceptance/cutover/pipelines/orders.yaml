name: orders
corrections: fixes/orders*.xlsx
source:
  connection: legacy
  path: orders.csv
  children:
    items:
      path: order_items.csv
      on: order
      required: true
      transforms:
        - schema: { fields: [{ name: amount, type: number }] }
        - lookup: { field: material, pipeline: materials }
    schedules: { path: order_schedules.csv, parent: items, on: [order, item] }
transforms:
  - where: "deleted <> 'X'"
controls:
  - { sum: items.amount, by: [currency], expect: controls/orders.csv }
destination:
  connection: erp
  bapi: BAPI_SALESORDER_CREATEFROMDAT2
  key: order
  mapping:
    order: ORDER_HEADER_IN.PURCH_NO_C
    currency: ORDER_HEADER_IN.CURRENCY
    customer: ORDER_PARTNERS[].PARTN_NUMB
    items.item: ORDER_ITEMS_IN[].ITM_NUMBER
    items.material: ORDER_ITEMS_IN[].MATERIAL
    items.amount: ORDER_CONDITIONS_IN[].COND_VALUE
    schedules.date: ORDER_SCHEDULES_IN[].REQ_DATE
    schedules.quantity: ORDER_SCHEDULES_IN[].REQ_QTY
  constants:
    ORDER_HEADER_IN.DOC_TYPE: TA
    ORDER_HEADER_IN.DOC_DATE: ${var:cutover_date}
    ORDER_PARTNERS[].PARTN_ROLE: AG
    ORDER_CONDITIONS_IN[].COND_TYPE: PN00
