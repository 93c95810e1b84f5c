"""Makes the workbooks in this folder: one sheet of cells, as LibreOffice saves it in three formats."""

import datetime as dt
import subprocess
import tempfile
from pathlib import Path

import openpyxl

CELLS = [
    # the text that is wanted, the value, its format
    ("100001", 100001, "General"),
    ("4006381333931", 4006381333931, "General"),
    ("1234.567", 1234.567, "#,##0.00"),
    ("-0.15", -0.15, "0%"),
    ("12.5", 12.5, '#,##0.00\\ "€"'),
    ("0010", 10, "0000"),
    ("0010", 10, "[Red]0000;@"),
    ("0010", 10, "0000_ "),
    ("01067", 1067, "[$-407]00000"),
    ("02035", 2035, "[<=99999]00000;00000\\-0000"),
    ("02035-1234", 20351234, "[<=99999]00000;00000\\-0000"),
    ("001.234.567-89", 123456789, '000"."000"."000\\-00'),
    ("M-0010", 10, '"M-"0000'),
    ("2026-12-31", dt.date(2026, 12, 31), "dd.mm.yyyy"),
    ("2026-12-31", dt.date(2026, 12, 31), "mm-dd-yy"),
    ("9999-12-31", dt.date(9999, 12, 31), "dd.mm.yyyy"),
    ("2026-12-31 03:04:05", dt.datetime(2026, 12, 31, 3, 4, 5), "yyyy-mm-dd hh:mm"),
    ("03:04:05", dt.time(3, 4, 5), "hh:mm:ss"),
    ("36:00:00", 1.5, "[h]:mm:ss"),
    ("TRUE", True, "General"),
    ("#N/A", "=NA()", "General"),
    ("#DIV/0!", "=1/0", "General"),
    ("0", "=1-1", "General"),
    ("0015", "=3*5", "0000"),
    ("Gehäuse", '="Geh"&"äuse"', "General"),
    ("", '=""', "General"),
    (" a  <b> & ß ", " a  <b> & ß ", "General"),
    ("one\ntwo", "one\ntwo", "General"),
]

if __name__ == "__main__":
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Cells")
    sheet.append(["id", "cell"])
    for number, (_, value, shown) in enumerate(CELLS, 1):
        sheet.append([number, value])
        sheet.cell(number + 1, 2).number_format = shown
    with tempfile.TemporaryDirectory() as folder:
        book.save(source := Path(folder) / "cells.xlsx")
        for kind in ("xlsx", "xls", "ods"):
            convert = ["--headless", "--convert-to", kind, "--outdir", Path(__file__).parent, source]
            subprocess.run(["soffice", f"-env:UserInstallation=file://{folder}/profile", *convert], check=True)
