# It takes the place of the orders that go by BAPI. mock-sap has no schedule lines.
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
transforms:
  - where: "deleted <> 'X'"
  - lookup: { field: customer, pipeline: partners }
controls:
  - { sum: items.amount, by: [currency], expect: controls/orders.csv }
destination:
  connection: s4
  service: API_SALES_ORDER_SRV
  entity: A_SalesOrder
  key: order
  find_by: PurchaseOrderByCustomer
  mapping:
    order: PurchaseOrderByCustomer
    customer: SoldToParty
    currency: TransactionCurrency
    items.material: to_Item[].Material
    items.amount: to_Item[].NetAmount
  constants: { SalesOrderType: OR, PricingDate: "${var:cutover_date}" }
