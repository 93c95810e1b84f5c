import datetime as dt
import io
import zipfile

import openpyxl
import pytest

from tests.support.tables import workbook

TABLE = [["material", "text"], [100001, "Pump"], [100002]]
RECORDS = [{"material": "100001", "text": "Pump"}, {"material": "100002", "text": ""}]


@pytest.mark.parametrize(
    ("cell", "seen"),
    [
        (100001.0, "100001"),
        (4006381333931, "4006381333931"),
        (1e21, "1000000000000000000000"),
        (1e-7, "0.0000001"),
        (274.65999999999997, "274.66"),
        ((1234.567, "#,##0.00"), "1234.567"),
        ((0.15, "0%"), "0.15"),
        ((10, "0000"), "0010"),
        ((12345, "0000"), "12345"),
        ((1310100, r"00000\-000"), "01310-100"),
        ("0010", "0010"),
        (" NA ", " NA "),
        ("a\r\nb\x01", "a\r\nb\x01"),
        (True, "TRUE"),
        ((dt.date(2026, 12, 31), "dd.mm.yyyy"), "2026-12-31"),
        ((dt.datetime(2026, 12, 31), "yyyy-mm-dd hh:mm"), "2026-12-31 00:00:00"),
        ((dt.datetime(2026, 12, 31, 3, 4, 5), "yyyy-mm-dd hh:mm"), "2026-12-31 03:04:05"),
        ((dt.time(3, 4, 5), "hh:mm:ss"), "03:04:05"),
        ((1.5, "[h]:mm:ss"), "36:00:00"),
    ],
)
def test_cells_arrive_as_a_person_sees_them(read, cell, seen):
    assert read(workbook(S=[["a", "b"], [cell, "x"]]), "t.xlsx").rows == [{"a": seen, "b": "x"}]


def test_titles_margins_and_empty_rows(read):
    rows = [[], [None, "Materials"], [], *([None, *row] for row in TABLE[:2]), [], [None, 100002, (None, "0")]]
    table = read(workbook(S=rows), "T.XLSX")
    assert (table.rows, table.lines, table.recognised) == (RECORDS, [5, 7], ["header on line 4", "an empty column"])


def test_a_note_beside_the_table_rejects_its_row(read):
    table = read(workbook(S=[*TABLE, [3, "Valve", None, "ask Ana"]]), "t.xlsx")
    assert table.rows == RECORDS
    assert [(fault.source, fault.original["_extra_4"]) for fault in table.faults] == [("t.xlsx:4", "ask Ana")]


def test_the_only_sheet_with_a_table_is_read(read):
    content = workbook(Notes=[["Read me"], ["first"]], Old=[["x", "y"]], Data=TABLE, Empty=[], hidden=["Old"])
    table = read(content, "t.xlsx")
    assert (table.rows, table.recognised) == (RECORDS, ["sheet 'Data'"])


def test_several_tables_need_a_choice(read, refusal):
    content = workbook(Plants=[["plant", "name"], [1, "Bonn"]], **{"2026": TABLE})
    assert "'Plants', '2026' all hold data\nSet 'sheet'" in refusal(content, "t.xlsx")
    for choice in ({"sheet": "2026"}, {"sheet": 2026}, {"sheet": 2}, {"expected": ["Material"]}):
        assert read(content, "t.xlsx", **choice).cells == [["100001", "Pump"], ["100002", ""]]
    assert "no sheet 'plant'\nDid you mean 'Plants'?" in refusal(content, "t.xlsx", sheet="plant")


def test_a_formula_gives_its_stored_result_or_an_error(read, refusal):
    assert read(workbook(S=[["a", "b"], ["=1-1", (None, "0")]]), "t.xlsx").rows == [{"a": "0", "b": ""}]
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in (["a", "b"], [1, "=A2*2"]):
        book.active.append(row)
    book.save(stream)
    assert "t.xlsx:2: the formula in cell B2 has no stored result" in refusal(stream.getvalue(), "t.xlsx")


def test_a_wrong_declared_size_loses_no_row(read):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(S=TABLE))) as old, zipfile.ZipFile(stream, "w") as new:
        assert b'ref="A1:B3"' in old.read("xl/worksheets/sheet1.xml")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'ref="A1:B3"', b'ref="A1"'))
    assert read(stream.getvalue(), "t.xlsx").rows == RECORDS


def test_what_is_no_workbook_is_named(read, refusal):
    for content in (b"", b"a,b\n1,2\n", workbook(S=TABLE)[:-30]):
        assert "t.xlsx: not a readable xlsx workbook" in refusal(content, "t.xlsx")
    assert read(workbook(S=TABLE), "export.dat", format="xlsx").rows == RECORDS
