"""The least that a hand-written script must do for each workload: `floor.py WORKLOAD`, run in the workload's folder.

Nothing here counts, validates, keeps state or writes atomically.
"""

import os
import sys

MATERIALS = "data/materials/materials.csv"


def text_frame(path):
    import polars as pl

    return pl.read_csv(path, infer_schema=False)


def stepped():
    import csv

    sys.path.insert(0, ".")
    from steps.rows import in_use, to_sap_unit

    with open(MATERIALS, newline="", encoding="utf-8") as file:  # noqa: PTH123
        yield from filter(in_use, map(to_sap_unit, csv.DictReader(file)))


def load(table):
    import tempfile

    import dlt

    with tempfile.TemporaryDirectory() as folder:
        destination = dlt.destinations.duckdb(os.environ["BENCH_DUCKDB"])
        pipeline = dlt.pipeline("floor", pipelines_dir=folder, destination=destination, dataset_name="raw")
        pipeline.run(table, table_name="materials", write_disposition="replace")


def copy_jsonl():
    text_frame(MATERIALS).write_ndjson("output/copy_jsonl.jsonl")


def workbook():
    import fastexcel

    fastexcel.read_excel("data/materials.xlsx").load_sheet(0).to_polars().write_ndjson("output/workbook.jsonl")


def steps_jsonl():
    import orjson

    with open("output/steps_jsonl.jsonl", "wb") as file:  # noqa: PTH123
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in stepped())


def copy_duckdb():
    load(text_frame(MATERIALS).to_arrow())


def steps_duckdb():
    import pyarrow as pa

    load(pa.Table.from_pylist(list(stepped())))


def package(change=lambda frame: frame):
    from isal import igzip

    frame = text_frame("raw/payments.csv")
    frame.columns = [name.lower().replace(" ", "_") for name in frame.columns]
    with igzip.open("data/payments.csv.gz", "wb") as file:
        file.write(change(frame).write_csv(line_terminator="\r\n").encode())


def anonymized():
    import hashlib

    import polars as pl
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    cipher = AESSIV(hashlib.sha512(os.environ["ANONYMIZE_SECRET_KEY"].encode()).digest())

    def change(frame):
        names = {name: hashlib.sha256(name.encode()).hexdigest()[:16] for name in frame["name"].unique()}
        pairs = frame.select("tax_id", "department").unique().iter_rows()
        tokens = {tax + unit: "TAX:" + cipher.encrypt(tax.encode(), [unit.encode()])[:16].hex() for tax, unit in pairs}
        return frame.with_columns(
            name=pl.col("name").replace_strict(names),
            tax_id=(pl.col("tax_id") + pl.col("department")).replace_strict(tokens),
            phone=pl.col("phone").str.slice(1, 3) + "-***-" + pl.col("phone").str.slice(-4),
        )

    package(change)


if __name__ == "__main__":
    os.makedirs("data" if os.path.isdir("raw") else "output", exist_ok=True)  # noqa: PTH103, PTH112
    globals()[sys.argv[1]]()
