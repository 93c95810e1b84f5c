name: library
title: Members and loans of a made-up library
# Without this, `dpetl load` commits to the git repository that it is run in.
# dpetl_load: { owner: my-name, repo: library-data }
resources:
  - name: members
    path: raw/members.csv
    dpetl_transform: { format: csv }
    schema:
      primaryKey: Card
      fields:
        - { name: Card, target: member, anonymize: { method: aes_siv } } # a token that depends on the key in .env
        - { name: Name, target: name, anonymize: { method: "[REDACTED]" } }
        - { name: Postcode, target: area, anonymize: { method: "[##***]" } }
        - { name: Joined, target: joined, type: year }

  - name: loans
    path: raw/loans.csv
    dpetl_transform: { format: csv }
    schema:
      fields:
        - { name: Card, target: member, anonymize: { method: aes_siv } } # the same token, so the tables still join
        - { name: Subject, target: subject, constraints: { enum: [fiction, history, science] } }
        - { name: Lent on, target: lent_on, type: date }
        - { name: Days, target: days, type: integer, constraints: { minimum: 1 } }
      foreignKeys:
        - { fields: Card, reference: { resource: members, fields: Card } }
