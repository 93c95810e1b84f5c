"""A cell has the same text in every format, and wherever its workbook is read."""

from pathlib import Path

import fastexcel
import pytest

from tests.support.posting import exported
from tests.support.transforming import Folder
from tests.support.workbooks import NAMES, WRITERS, Error, excel_xml, xlsb
from tests.tables.workbooks.saved.make import CELLS

SAVED = Path(__file__).with_name("saved")
FORMATTED = [
    ("0000123", 123, "0000000"),
    ("12345", 12345, "0000"),
    ("012-34-5678", 12345678, "000\\-00\\-0000"),
    ("01 23 45 67 89", 123456789, '0#" "##" "##" "##" "##'),
    ("02035", 2035, "[<=99999]00000;00000\\-0000"),
    ("02035-1234", 20351234, "[<=99999]00000;00000\\-0000"),
    ("0010", 10, "[Blue]0000_);[Red]\\(0000\\);0;@"),
    ("0", 0, "0000;-0000;0"),
    ("0010", 10, "* 0000"),
    ("05", 5, '00" kg"'),
    ("-10", -10, "0000"),
    ("10.5", 10.5, "0000"),
    ("5", 5, "0,000"),
    ("0.123456789012345", 0.123456789012345, "0.00"),
    ("2026-12-31", 46387, "[$-de-CH]dd.mm.yyyy"),
    ("2026-12-31 12:00:00", 46387.5, "d/m/yy h:mm"),
    ("1900-02-28", 59, "d/m/yy"),
    ("36:00:00", 1.5, "[h]:mm"),
    ("FALSE", False, "General"),
    ("#N/A", Error("#N/A"), "General"),
]


def rows_of(cells):
    return [["id", "cell"], *([number, (value, shown)] for number, (_, value, shown) in enumerate(cells, 1))]


def wanted(cells):
    return [[str(number), text] for number, (text, _, _) in enumerate(cells, 1)]


@pytest.fixture(params=["xlsx", "xls", "ods", "xlsb", "excel_xml"])
def saved(request):
    """A file's name, its bytes, and the cells that it holds. The first three are as LibreOffice saved them."""
    format = request.param
    if format in ("xlsb", "excel_xml"):
        return NAMES[format], WRITERS[format](Empty=[], Cells=rows_of(FORMATTED)), wanted(FORMATTED)
    return NAMES[format], (SAVED / f"cells.{format}").read_bytes(), wanted(CELLS)


@pytest.mark.parametrize("format", ["xlsx", "xls", "xlsb", "excel_xml"])
def test_what_a_number_format_changes(read, format):
    cells = FORMATTED[:-1] if format == "xlsx" else FORMATTED
    assert read(WRITERS[format](S=rows_of(cells)), NAMES[format]).cells == wanted(cells)


@pytest.mark.parametrize(
    ("stored", "shown", "seen"),
    [
        ("2026-12-31T00:00:00.000", "Short Date", "2026-12-31"),
        ("2026-12-31T03:04:05.000", "General Date", "2026-12-31 03:04:05"),
        ("1899-12-31T03:04:05.000", "Long Time", "03:04:05"),
        ("1900-01-01T12:00:00.000", "[h]:mm:ss", "36:00:00"),
    ],
)
def test_dates_in_an_xml_spreadsheet(read, stored, shown, seen):
    content = excel_xml(S=[["a", "b"], [(stored, shown), 1]])
    content = content.replace(f'"String">{stored}'.encode(), f'"DateTime">{stored}'.encode())
    assert read(content, "t.xls").cells == [[seen, "1"]]


def test_calamine_agrees_that_the_tests_write_xlsb():
    content = xlsb(S=[["a", "b", "c", "d"], ["ü", -7, 1.25, (46387, "dd.mm.yyyy")]])
    (row,) = fastexcel.read_excel(content).load_sheet(0).to_polars().rows()
    assert list(map(str, row)) == ["ü", "-7", "1.25", "2026-12-31 00:00:00"]


def test_in_a_pipeline(workspace, saved):
    name, content, cells = saved
    workspace.write(f"data/{name}", content)
    workspace.pipeline(source={"connection": "files", "path": name})
    assert workspace.run().code == 0
    assert [[row["id"], row["cell"]] for row in workspace.jsonl("output/p.jsonl")] == cells


def test_in_a_lookup(workspace, saved):
    name, content, cells = saved
    cells = [cell for cell in cells if cell[1]]  # an empty cell maps nothing
    workspace.write(name, content)
    workspace.write("data/a.csv", "id\n" + "".join(f"{number}\n" for number, _ in cells))
    workspace.pipeline(transforms=[{"lookup": {"field": "id", "target": "cell", "file": name}}])
    assert workspace.run().code == 0
    assert [[row["id"], row["cell"]] for row in workspace.jsonl("output/p.jsonl")] == cells


def test_in_a_package(tmp_path, saved):
    name, content, cells = saved
    folder = Folder(tmp_path).table(content, ["id", "cell"], path=f"raw/{name}")
    folder.transform()
    assert folder.rows()[1:] == [[number, {"TRUE": "True", "FALSE": "False"}.get(text, text)] for number, text in cells]


@pytest.mark.parametrize("format", WRITERS)
def test_in_a_sheet_of_fixes(workspace, format):
    workspace.write("data/a.csv", "plant,kg\n,1\n")
    workspace.pipeline(transforms=[{"schema": {"fields": [{"name": "plant", "constraints": {"required": True}}]}}])
    assert workspace.run().counts("rejected") == (1,)
    reject_id, plant = exported(workspace)[0]["_id"], "0010" if format == "ods" else (10, "[Red]0000;@")

    def retry(kg):
        content = WRITERS[format](Empty=[], Fixes=[["plant", "kg", "_id"], [plant, kg, reject_id]])
        return workspace.cartage("retry", "p", "--from", workspace.write(NAMES[format], content))

    assert "1.125 could be taken for thousands" in retry(1.125).text
    assert retry("1.125").code == 0
    (output,) = (workspace.root / "output").glob("p.retry-*")
    assert workspace.jsonl(output) == [{"plant": "0010", "kg": "1.125"}]
