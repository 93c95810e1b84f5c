"""Writes the project of the workbook workload: `workbook.py FOLDER ROWS`. Each row of materials has 10 cells."""

import datetime as dt
import io
import json
import random
import sys
import zipfile
from pathlib import Path

import xlsxwriter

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
    "pipelines/blank.yaml": """name: blank
source: {connection: files, path: blank.xlsx}
destination: {connection: exports}""",
}


def materials(rows):
    chance = random.Random(1)
    for number in range(rows):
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


def write_blank(path, count):
    """One record, above many rows of three cells that have only a format."""
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        sheet, shown = book.add_worksheet(), book.add_format({"num_format": "0000"})
        sheet.write_row(0, 0, ["a", "b", "c"])
        sheet.write_row(1, 0, [1, 2, 3], shown)
    row = '<row r="{0}"><c r="A{0}" s="1"/><c r="B{0}" s="1"/><c r="C{0}" s="1"/></row>'
    rows = "".join(map(row.format, range(3, count + 3))).encode()
    with zipfile.ZipFile(stream) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))


if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]), int(sys.argv[2])
    for name in ("data", "pipelines"):
        (folder / name).mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(f"{text}\n")
    write_blank(folder / "data/blank.xlsx", rows * 10)
    (folder / "expected.jsonl").write_text("".join(map(as_shown, materials(rows))), encoding="utf-8")
    with xlsxwriter.Workbook(folder / "data/materials.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, list(COLUMNS))
        formats = [shown and book.add_format({"num_format": shown}) for shown in COLUMNS.values()]
        for row, values in enumerate(materials(rows), 1):
            for column, value in enumerate(values):
                sheet.write(row, column, value, formats[column])
