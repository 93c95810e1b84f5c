"""Each refusal comes from a process of its own, with caps on processor time and on memory."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import pytest

from cartage_core.tables.limits import MAX_CELL, MAX_COLUMNS
from tests.support.tables import workbook
from tests.support.workbooks import excel_xml_of, ods_of

MEMORY_MIB = 600
CAPPED = f"""
import json, os, pathlib, resource, sys, threading, time
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

def peak():  # a cap on address space would stop Polars, which reserves far more than it uses
    status = pathlib.Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) >> 10

def watch():
    while peak() < {MEMORY_MIB}:
        time.sleep(0.02)
    os._exit(99)

threading.Thread(target=watch, daemon=True).start()
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import CartageError
from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.read import read_table

path = pathlib.Path(sys.argv[1])
try:
    if path.suffix == ".yaml":
        outcome = repr(type(read_yaml(path, path.name)))
    else:
        outcome = f"{{sum(map(len, read_table(path, path.name, ReadOptions()).batches()))}} rows"
except CartageError as error:
    outcome = str(error)
print(json.dumps([outcome, peak()]))
"""


def repeated(start, piece):
    """2 GiB of text in a small file: gzip members can follow each other."""
    return gzip.compress(start) + gzip.compress(piece * (2**22 // len(piece))) * 512


def with_sheet(*pieces):
    stream, sheet = io.BytesIO(), "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile(io.BytesIO(workbook(S=[["a"]]))) as old, zipfile.ZipFile(stream, "w", 8) as new:
        for name in set(old.namelist()) - {sheet}:
            new.writestr(name, old.read(name))
        with new.open(sheet, "w") as content:
            content.writelines(pieces)
    return stream.getvalue()


SHEET = b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'
END = b"</sheetData></worksheet>"
ENTITIES = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(10))
FILLED_DOWN = (
    '<table:table table:name="S"><table:table-row table:number-rows-repeated="1000000">'
    '<table:table-cell table:number-columns-repeated="200"><text:p>x</text:p></table:table-cell>'
    "</table:table-row></table:table>"
)
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))

CASES = {
    "line.csv.gz": (lambda: repeated(b"a,b\n1,2\n3,", b"x"), ":3: a line is longer than 16,777,216 characters"),
    "cell.csv.gz": (lambda: repeated(b'a,b\n1,"', b"x" * 99 + b"\n"), ":2: a cell is longer than 16,777,216"),
    "line.jsonl.gz": (lambda: repeated(b'{"a": "', b"x"), ":1: a line is longer than 16,777,216 characters"),
    "columns.csv": (lambda: b"a," * 8_000_000 + b"\n", ":1: a row has more than 16,384 columns"),
    "late.csv": (lambda: b"a,b\n" + b"1,2\n" * 200 + b"," * 16_000_000 + b"x\n", ":202: a row has more than 16,384"),
    "line.list.gz": (lambda: repeated(b"-----\n|a|b|\n-----\n|", b"x"), ":4: a line is longer than 16,777,216"),
    "columns.list": (lambda: b"-----\n" + b"|a|b|\n" + b"|" * 16_000_000, ":3: a row has more than 16,384 columns"),
    "large.xlsx": (lambda: with_sheet(SHEET, *[b" " * 2**20] * 80, END), "the workbook is larger than 64 MiB"),
    "rows.xlsx": (
        lambda: with_sheet(SHEET, b'<row><c r="A2000000000"><v>1</v></c></row>', END),
        "more than 1,048,576 rows",
    ),
    "area.xlsx": (lambda: with_sheet(SHEET, b'<row><c r="XFD1048576"><v>1</v></c></row>', END), "268,435,456 cells"),
    "repeated.ods": (lambda: ods_of(FILLED_DOWN), "add more than 100,000,000 characters"),
    "large.xls.gz": (lambda: repeated(excel_xml_of("")[:-11], b" "), "the workbook is larger than 256 MiB"),
    "entities.xlsx": (
        lambda: with_sheet(b'<!DOCTYPE w [<!ENTITY e0 "x">', ENTITIES, b"]>", SHEET, b"&e10;", END),
        "not a readable xlsx workbook",
    ),
    "size.yaml": (lambda: b"a: " + b"x" * 2**24, "larger than 16 MiB"),
    "depth.yaml": (lambda: b"- " * 10**6, "nested more than 64 levels deep"),
    "aliases.yaml": (ALIASES.encode, "more than 1,000,000 values"),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", CASES)
def test_past_a_limit_comes_a_quick_clear_refusal(tmp_path, name):
    make, refusal = CASES[name]
    (tmp_path / name).write_bytes(make())
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path / name], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    outcome, peak = json.loads(done.stdout)
    assert outcome.startswith(name) and refusal in outcome
    assert peak < MEMORY_MIB


def test_up_to_the_limits_a_file_is_read(read):
    assert len(read(f"a,b\n1,{'x' * (MAX_CELL - 2)}\r\n").rows[0]["b"]) == MAX_CELL - 2
    for width in (1_000, MAX_COLUMNS):
        row = ",".join(f"c{at}" for at in range(width)) + "\n"
        assert read(row.upper() + row).cells == [row.strip().split(",")]
