import datetime as dt
import io
import re

import openpyxl
import pytest

from tests.support.tables import workbook
from tests.support.workbooks import rewritten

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
    by_script = workbook(S=[["a", "b"], ["=1-1", (None, "0")]])
    assert "t.xlsx:2: the formula in cell A2 has no stored result" in refusal(by_script, "t.xlsx")
    calculated = rewritten(by_script, lambda text: text.replace(' fullCalcOnLoad="1"', ""))
    assert read(calculated, "t.xlsx").rows == [{"a": "0", "b": ""}]
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in (["a", "b"], [1, "=A2*2"]):
        book.active.append(row)
    book.save(stream)
    assert "t.xlsx:2: the formula in cell B2 has no stored result" in refusal(stream.getvalue(), "t.xlsx")


def test_a_zero_among_the_results_that_a_script_worked_out(read):
    content = with_rows(
        '<row r="2"><c r="A2"><f>1-1</f><v>0</v></c></row><row r="3"><c r="A3"><f>2</f><v>2</v></c></row>'
    )
    assert read(content, "t.xlsx").cells == [["0", ""], ["2", ""]]


def with_rows(rows):
    return rewritten(workbook(S=[["a", "b"]]), lambda text: text.replace("</sheetData>", f"{rows}</sheetData>"))


def strict(text):
    text = text.replace("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml")
    return text.replace("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument")


def prefixed(text):
    if "<worksheet" not in text and "<sst" not in text:
        return text
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", text).replace("xmlns=", "xmlns:x=")


STORED_OTHERWISE = {
    "too small a size": {"edit": lambda text: text.replace('ref="A1:B3"', 'ref="A1"')},
    "strict": {"edit": strict},
    "prefixes": {"edit": prefixed},
    "no addresses": {"edit": lambda text: re.sub(r' r="[A-Z]?\d"', "", text)},
    "indented": {"edit": lambda text: text.replace("><", ">\n  <")},
    "an empty style": {"edit": lambda text: text.replace('<c r="A2"', '<c r="A2" s=""')},
    "an unknown style": {"edit": lambda text: text.replace('<c r="A2"', '<c s="99" r="A2"')},
    "no styles": {"rename": lambda name: None if "styles" in name else name},
    "backslashes": {"rename": lambda name: name.replace("/", "\\")},
    "capitals": {"rename": str.upper},
}


@pytest.mark.parametrize("how", STORED_OTHERWISE)
def test_as_other_programs_store_it(read, how):
    content = workbook(S=TABLE)
    other = rewritten(content, **STORED_OTHERWISE[how])
    assert other != rewritten(content)
    assert read(other, "t.xlsx").rows == RECORDS


@pytest.mark.parametrize("address", [' r="A2"', ""], ids=["matched", "parsed"])
@pytest.mark.parametrize(
    ("cell", "seen"),
    [
        ('t="str"><v>Gehäuse &amp; Öl</v>', "Gehäuse & Öl"),
        ('t="str"><f>"a"&amp;"ö"</f><v>aö</v>', "aö"),
        ('t="e"><v>#REF!</v>', "#REF!"),
        ('t="d"><v>2026-12-31T03:04:05Z</v>', "2026-12-31 03:04:05"),
        ('t="inlineStr"><is><t>a\r\nb&#13;_x000D_</t></is>', "a\nb\r\r"),
        ('t="inlineStr"><is><r><t>a </t></r><r><rPr><b/></rPr><t>b</t></r><rPh><t>c</t></rPh></is>', "a b"),
        ('t="inlineStr"><is><t>NULL</t></is>', "NULL"),
        ('t="inlineStr"><is></is>', ""),
        ('t="n"><v>12345678901234567890</v>', "12345678901234567890"),
    ],
)
def test_cells_in_every_spelling(read, address, cell, seen):
    content = with_rows(f'<row r="2"><c{address} {cell}</c><c r="B2" t="inlineStr"><is><t>x</t></is></c></row>')
    assert read(content, "t.xlsx").cells == [[seen, "x"]]


@pytest.mark.parametrize("empty", ["<si/>", "<si></si>", "<si><t/></si>"])
def test_an_empty_shared_string_shifts_no_other(read, empty):
    content = workbook(S=[["a", "b"], ["gone", "kept"], ["last", "kept"]])
    content = rewritten(content, lambda text: text.replace("<si><t>gone</t></si>", empty))
    assert read(content, "t.xlsx").cells == [["", "kept"], ["last", "kept"]]


def test_days_that_count_from_1904(read):
    content = workbook(S=[["a", "b"], [(1, "dd.mm.yyyy"), 1]])
    content = rewritten(content, lambda text: text.replace("<workbookPr ", '<workbookPr date1904="1" '))
    assert read(content, "t.xlsx").cells == [["1904-01-02", "1"]]


def test_no_row_is_lost_or_doubled_where_blocks_meet_or_the_parser_takes_over(read):
    def row(line):
        value = "<v><![CDATA[9000]]></v>" if line == 9000 else f"<v>{line}</v>"
        blank = f'<c r="B{line}" s="0"/>'
        return f'<row r="{line}">{blank}</row>' if line % 3 else f'<row r="{line}"><c r="A{line}">{value}</c></row>'

    table = read(with_rows("".join(map(row, range(2, 10_000)))), "t.xlsx")
    assert [int(row["a"]) for row in table.rows] == table.lines == list(range(3, 10_000, 3))


def test_what_is_no_workbook_is_named(read, refusal):
    for content in (b"", b"a,b\n1,2\n", workbook(S=TABLE)[:-30]):
        assert "t.xlsx: not a readable xlsx workbook" in refusal(content, "t.xlsx")
    assert read(workbook(S=TABLE), "export.dat", format="xlsx").rows == RECORDS
