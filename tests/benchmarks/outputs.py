"""Prints a digest of the records in a workload's output: `outputs.py PATH`.

It runs in a process of its own, since a child's peak memory starts from that of its parent.
"""

import gzip
import hashlib
import json
import sys
from pathlib import Path

COLUMNS = "material, industry, type, description, uom, status, plant, weight, price, changed_on"


def records(path):
    if path.suffix == ".duckdb":
        import duckdb

        yield from (
            duckdb.connect(path, read_only=True).sql(f"SELECT {COLUMNS} FROM raw.materials ORDER BY 1").fetchall()
        )
    elif path.suffix == ".gz":
        with gzip.open(path) as file:
            yield from file
    else:
        with path.open("rb") as file:
            yield from map(json.loads, file)


if __name__ == "__main__":
    digest, count = hashlib.sha256(), 0
    for record in records(Path(sys.argv[1])):
        digest.update(repr(record).encode())
        count += 1
    print(count, digest.hexdigest())
