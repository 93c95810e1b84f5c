name: partners
source:
  connection: legacy
  path: partners.csv
  children:
    addresses: { path: partner_addresses.csv, on: partner, required: true }
destination:
  connection: s4
  service: API_BUSINESS_PARTNER_SRV
  entity: A_BusinessPartner
  key: partner
  find_by: SearchTerm1
  mapping:
    partner: SearchTerm1
    name: OrganizationBPName1
    addresses.city: to_BusinessPartnerAddress[].CityName
    addresses.postcode: to_BusinessPartnerAddress[].PostalCode
    addresses.country: to_BusinessPartnerAddress[].Country
  constants:
    BusinessPartnerCategory: "2"
    to_BusinessPartnerAddress[].AddressID: "1" # SAP would number it, and mock-sap does not
