name: suppliers
title: Who supplies which material
resources:
  - name: contacts
    description: Suppliers and their contact persons, fit to share. All names and numbers are made up.
    path: raw/contacts.csv
    dialect: { delimiter: ";" }
    schema:
      primaryKey: Material
      fields:
        - { name: Material, target: material }
        - { name: Supplier, target: supplier, constraints: { required: true } }
        - { name: Contact, target: contact, anonymize: { method: "[#*****]" } }
        - { name: E-mail, target: contact_id, anonymize: { method: sha256 } }
        - { name: Phone, target: phone, anonymize: { method: "[###-***-****]" } }
        - { name: Lead days, target: lead_days, type: integer, constraints: { minimum: 0 } }
