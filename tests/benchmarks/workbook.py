"""Writes the project of the workbook workload: `workbook.py FOLDER`. Its sheet has 100,000 rows of 10 cells."""

import datetime as dt
import json
import random
import sys
from pathlib import Path

import xlsxwriter

ROWS = 100_000
COLUMNS = {
    "material": None,
    "industry": None,
    "type": None,
    "description": None,
    "uom": None,
    "status": None,
    "plant": "0000",
    "weight": "#,##0.000",
    "price": "#,##0.00",
    "changed_on": "dd.mm.yyyy",
}
FILES = {
    "cartage.yaml": "{project: workbook, environments: [dev], default_env: dev}",
    "connections.yaml": """connections:
  files: {type: filesystem, envs: {dev: {path: ./data}}}
  exports: {type: file, envs: {dev: {path: ./output}}}""",
    "pipelines/workbook.yaml": """name: workbook
source: {connection: files, path: materials.xlsx}
destination: {connection: exports}""",
}


def materials():
    chance = random.Random(1)
    for number in range(ROWS):
        yield (
            1_000_000 + number,
            chance.choice("MCP"),
            chance.choice(["ROH", "HALB", "FERT"]),
            f"{chance.choice(['Pump', 'Gehäuse', 'Valve & seal'])} {number}",
            chance.choice(["PC", "KG", "M"]),
            chance.choice(["active", "obsolete"]),
            chance.choice([10, 20, 1000]),
            chance.randrange(1, 10**6) / 1000,
            chance.randrange(1, 10**7) / 100,
            dt.date(2020, 1, 1) + dt.timedelta(chance.randrange(2000)),
        )


def as_shown(values):
    record = {name: str(value).removesuffix(".0") for name, value in zip(COLUMNS, values, strict=True)}
    return json.dumps(record | {"plant": record["plant"].zfill(4)}, ensure_ascii=False, separators=(",", ":")) + "\n"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in ("data", "pipelines"):
        (folder / name).mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(f"{text}\n")
    (folder / "expected.jsonl").write_text("".join(map(as_shown, materials())), encoding="utf-8")
    with xlsxwriter.Workbook(folder / "data/materials.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, list(COLUMNS))
        formats = [shown and book.add_format({"num_format": shown}) for shown in COLUMNS.values()]
        for row, values in enumerate(materials(), 1):
            for column, value in enumerate(values):
                sheet.write(row, column, value, formats[column])
