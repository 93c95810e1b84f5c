"""The options that all formats of workbook share, and their limits."""

import io

import pytest
import xlwt

from cartage_core.tables import limits
from tests.support.workbooks import NAMES, WRITERS, excel_xml, excel_xml_of, ods_of

TABLE = [["id", "text"], [1, "Pump"], [2]]
ROWS = [{"id": "1", "text": "Pump"}, {"id": "2", "text": ""}]
every_format = pytest.mark.parametrize("format", WRITERS)


@every_format
def test_empty_and_hidden_sheets_are_passed_over(read, format):
    table = read(WRITERS[format](Empty=[], Old=[["x", "y"], [1, 2]], Data=TABLE, hidden=["Old"]), NAMES[format])
    assert (table.rows, table.lines, table.recognised[-1]) == (ROWS, [2, 3], "sheet 'Data'")


@every_format
def test_sheet(read, refusal, format):
    content = WRITERS[format](Plants=[["plant", "name"], [1, "Bonn"]], Data=TABLE)
    assert "Set 'sheet'" in refusal(content, NAMES[format])
    assert [read(content, "t.dat", format=format, sheet=sheet).rows for sheet in ("Data", 2)] == [ROWS, ROWS]


@every_format
def test_header_row_first_row_and_columns(read, format):
    template = WRITERS[format](S=[["Key", "Details"], TABLE[0], ["Length: 18", "Length: 40"], [], *TABLE[1:]])
    table = read(template, NAMES[format], header_row=2, first_row=5)
    assert (table.rows, table.lines) == (ROWS, [5, 6])
    assert read(template, NAMES[format], columns=TABLE[0], first_row=5).rows == ROWS
    assert read(WRITERS[format](S=TABLE[1:]), NAMES[format], columns=TABLE[0]).rows == ROWS


@every_format
def test_a_file_that_is_cut_short_is_refused(refusal, format):
    content = WRITERS[format](S=TABLE)
    assert f"not a readable {format} workbook" in refusal(content[: len(content) // 3], "t.dat", format=format)


@every_format
def test_past_a_limit(refusal, monkeypatch, format):
    content = WRITERS[format](S=TABLE)
    for names, problem in [
        (["MAX_SHEET_ROWS"], "more than 2 rows"),
        (["MAX_SHEET_AREA"], "spans more than 2 cells"),
        (["MAX_CELL"], "a cell is longer than 2 characters"),
        (["MAX_WORKBOOK", "MAX_XLS"], "the workbook is larger than"),
    ]:
        with monkeypatch.context() as patch:
            for name in names:
                patch.setattr(limits, name, 2)
            assert problem in refusal(content, NAMES[format])


def test_a_formula_without_a_result_is_refused(refusal):
    book, stream = xlwt.Workbook(), io.BytesIO()
    book.add_sheet("S").write(1, 1, xlwt.Formula("1+1"))
    book.save(stream)
    in_xml = (
        '<Worksheet ss:Name="S"><Table><Row ss:Index="2"><Cell/><Cell ss:Formula="=1+1"/></Row></Table></Worksheet>'
    )
    cells = '<table:table-cell/><table:table-cell table:formula="of:=1+1"/>'
    in_ods = f'<table:table table:name="S"><table:table-row/><table:table-row>{cells}</table:table-row></table:table>'
    for content, name in [(stream.getvalue(), "t.xls"), (excel_xml_of(in_xml), "t.xls"), (ods_of(in_ods), "t.ods")]:
        assert f"{name}:2: the formula in cell B2 has no stored result" in refusal(content, name)


def test_an_xml_spreadsheet_that_does_not_declare_its_encoding(read, refusal):
    content = b"\r\n" + excel_xml(S=[["a", "b"], [1, "€ß"]]).decode().encode("cp1252")
    assert "set 'encoding'" in refusal(content, "t.xls")
    assert read(content, "t.xls", encoding="cp1252").cells == [["1", "€ß"]]
