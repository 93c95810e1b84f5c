# yaml-language-server: $schema=../.schemas/pipeline.json
name: partners
description: Customers with their addresses. The system gives each a new number.

source:
  connection: legacy
  path: partners.csv
  children:
    addresses: { path: addresses.csv, on: partner, required: true }

transforms:
  - where: "deleted <> 'X'"

destination:
  connection: s4
  service: API_BUSINESS_PARTNER_SRV
  entity: A_BusinessPartner
  key: partner
  find_by: SearchTerm1 # it holds the old number, by which a run looks for a partner before it creates one
  mapping:
    partner: SearchTerm1
    name: OrganizationBPName1
    addresses.address: to_BusinessPartnerAddress[].AddressID # SAP would number it, and mock-sap does not
    addresses.street: to_BusinessPartnerAddress[].StreetName
    addresses.postcode: to_BusinessPartnerAddress[].PostalCode
    addresses.city: to_BusinessPartnerAddress[].CityName
    addresses.country: to_BusinessPartnerAddress[].Country
  constants:
    BusinessPartnerCategory: "2" # an organization
