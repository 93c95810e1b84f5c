# yaml-language-server: $schema=../.schemas/pipeline.json
name: orders
description: Open sales orders with their items, for the partners' new numbers.
depends_on: [partners, products]

source:
  connection: legacy
  path: orders.csv
  children:
    items:
      path: items.csv
      on: order
      required: true
      transforms:
        - schema:
            fields:
              - { name: quantity, type: number, decimalChar: ",", groupChar: "." }
              - { name: amount, type: number, decimalChar: ",", groupChar: "." }
        - lookup: { field: product, pipeline: products } # an order waits until its products are loaded

transforms:
  - where: "status = 'open'"
  - schema: { fields: [{ name: delivery, type: date, format: "%d.%m.%Y" }] }
  - lookup: { field: partner, pipeline: partners } # the old number becomes the new one

controls: # nothing is sent unless the items add up to what finance expects
  - { sum: items.amount, by: [currency], expect: controls/orders.csv }

destination:
  connection: s4
  service: API_SALES_ORDER_SRV
  entity: A_SalesOrder
  key: order
  find_by: PurchaseOrderByCustomer
  mapping:
    order: PurchaseOrderByCustomer
    partner: SoldToParty
    currency: TransactionCurrency
    delivery: RequestedDeliveryDate
    items.product: to_Item[].Material
    items.quantity: to_Item[].RequestedQuantity
    items.amount: to_Item[].NetAmount # mock-sap takes it as it is; SAP wants a price in to_PricingElement
  constants:
    SalesOrderType: OR
    SalesOrganization: "1710"
    DistributionChannel: "10"
    OrganizationDivision: "00"
    PricingDate: ${var:cutover_date}
