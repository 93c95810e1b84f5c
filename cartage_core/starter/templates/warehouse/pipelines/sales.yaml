# yaml-language-server: $schema=../.schemas/pipeline.json
name: sales
description: One file for each day. Running a day again replaces that day's rows.
depends_on: [master_data]

partitions:
  daily: { start: 2026-01-01, end: 2026-01-04 } # without `end`, every day that has ended is a partition

source: { connection: exports, path: "sales/${partition:key}.csv" }

transforms:
  - schema:
      fields:
        - { name: day, type: date }
        - { name: quantity, type: integer }
        - { name: amount, type: number }

destination: { connection: warehouse, dataset_name: shop }

schedule:
  dagster: { schedule: "0 3 * * *" } # loads the day before, once it is switched on
