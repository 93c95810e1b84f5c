import bz2
import csv
import gzip
import io
import lzma
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cartage_core.errors import FatalRunError
from cartage_core.tables.readers import csv as delimited
from tests.support.tables import zipped

CLEAN = 'material,text,plant\n100001,"Gehäuse, groß",0010\n100002,NA,\n'
RECORDS = [
    {"material": "100001", "text": "Gehäuse, groß", "plant": "0010"},
    {"material": "100002", "text": "NA", "plant": ""},
]
SEMICOLONS = "material;text;plant\n100001;Gehäuse, groß;0010\n100002;NA;\n"


@pytest.mark.parametrize(
    ("content", "lines", "recognised"),
    [
        (CLEAN, [2, 3], []),
        (CLEAN.rstrip("\n"), [2, 3], []),
        ("\ufeff" + CLEAN, [2, 3], []),
        (CLEAN.replace("\n", "\r\n"), [2, 3], []),
        (CLEAN.replace("\n", "\r"), [2, 3], []),
        (CLEAN.replace("\n", "\r\n", 1), [2, 3], []),
        (CLEAN.replace("\n", "\r\r\n"), [3, 5], []),
        (CLEAN.replace("0010\n", "0010\n\n  \n,,\n") + ",,\n\n", [2, 6], []),
        (CLEAN + " , ,\n", [2, 3], []),
        (SEMICOLONS, [2, 3], ["delimiter ';'"]),
        (SEMICOLONS.replace(";", "\t"), [2, 3], ["delimiter tab"]),
        (SEMICOLONS.replace(";", "|"), [2, 3], ["delimiter '|'"]),
        ("\ufeffsep=;\r\n" + SEMICOLONS, [3, 4], ["a 'sep=' line", "delimiter ';'", "header on line 2"]),
        ("sep=~\n" + SEMICOLONS.replace(";", "~"), [3, 4], ["a 'sep=' line", "delimiter '~'", "header on line 2"]),
        (CLEAN.replace("\n", ",\n"), [2, 3], ["a trailing separator"]),
        (CLEAN.replace("\n", ",\n", 1), [2, 3], []),
        (CLEAN.replace("\n", ",\n").replace("plant,", "plant"), [2, 3], ["a trailing separator"]),
        ("," + CLEAN.replace("\n1", "\n,1"), [2, 3], ["an empty column"]),
        (
            'material, text, plant\n100001, "Gehäuse, groß", 0010\n100002, NA, \n',
            [2, 3],
            ["a space after each separator"],
        ),
        ("\n\n" + CLEAN, [4, 5], ["header on line 3"]),
        ("Materials\n" + CLEAN, [3, 4], ["header on line 2"]),
        ("Materials,,\n,,\n" + CLEAN, [4, 5], ["header on line 3"]),
        ('Materials "A" list\n"Old" plants\n\n' + CLEAN, [5, 6], ["header on line 4"]),
        ("Exported by,Ana\nDate,2026-01-01\n\n" + CLEAN, [5, 6], ["header on line 4"]),
        ("Exported by:,Ana\n" + CLEAN, [3, 4], ["header on line 2"]),
        ("Identity,,Place\n" + CLEAN, [3, 4], ["header on line 2"]),
        ("Materials, March\n" + SEMICOLONS, [3, 4], ["delimiter ';'", "header on line 2"]),
        ("Materials; all plants\n\n" + CLEAN, [4, 5], ["header on line 3"]),
    ],
)
def test_a_file_as_people_save_it_gives_the_records_of_the_clean_one(read, content, lines, recognised):
    table = read(content)
    assert (table.rows, table.faults, table.lines, table.recognised) == (RECORDS, [], lines, recognised)


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ('a, b, c\n1,"x, y", z\n', [["1", "x, y", "z"]]),
        ("a,b\n x , y \n", [[" x ", " y "]]),
        ('a,b\npipe 5",x"y"z\n', [['pipe 5"', 'x"y"z']]),
        ("a,b\nx;y;z,1|2|3\nu;v;w,4|5|6\n", [["x;y;z", "1|2|3"], ["u;v;w", "4|5|6"]]),
        ("a,b,c|d\n1,2,3|4\n", [["1", "2", "3|4"]]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [["1,5", "2,5"], ["3,5", "4,5"]]),
        ("a;b\nx,y,z;u\nv,w,x;y\n", [["x,y,z", "u"], ["v,w,x", "y"]]),
        ("note\nplain\nx;y\nother\n", [["plain"], ["x;y"], ["other"]]),
        ('name\n"Doe, Jane"\n"Roe, Max"\n', [["Doe, Jane"], ["Roe, Max"]]),
        ("a,b\n#1,x\n'2',\\\n", [["#1", "x"], ["'2'", "\\"]]),
        ("a,b\n\ufeffx,y\0\n", [["\ufeffx", "y\0"]]),
        ("a,b\nx\u2028y,\x0c\x85z\n", [["x\u2028y", "\x0c\x85z"]]),
        ("a,b\nx^,y\n", [["x^", "y"]]),
        (",a\n0,x\n1,y\n", [["0", "x"], ["1", "y"]]),
        ("a,b\n", []),
    ],
)
def test_cells_are_copied(read, content, cells):
    table = read(content)
    assert (table.cells, table.faults) == (cells, [])


def test_an_empty_file_says_so(read):
    table = read("\n")
    assert (table.columns, table.rows, table.recognised) == ([], [], ["an empty file"])


def test_a_record_has_its_last_line(read):
    table = read('"a\nb",c\n"x\r\ny\nz",1\n2,3\n')
    assert (table.rows[0], table.lines) == ({"a\nb": "x\r\ny\nz", "c": "1"}, [5, 6])


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("Name, Vorname;Ort\nDoe, Jane;Bonn\n", {"delimiter": ";"}, ["t.csv:1", "',' or ';'", "'delimiter'"]),
        ("Customers\nName,Ort\nJane,Bonn\n", {"header_row": 2}, ["t.csv:1", "which row is the header", "'header_row'"]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, refusal, content, options, words):
    message = refusal(content)
    assert [word for word in words if word not in message] == []
    assert read(content, **options).rows[0]["Ort"] == read(content, expected=["Ort"]).rows[0]["Ort"] == "Bonn"


def test_declared_options_are_not_second_guessed(read, refusal):
    assert read("a;b\n1;2\n", delimiter=",").rows == [{"a;b": "1;2"}]
    assert read("a\tb\n1\t2\n", delimiter="tab").rows == [{"a": "1", "b": "2"}]
    assert read("a§b\n1§2\n", delimiter="§").rows == [{"a": "1", "b": "2"}]
    assert read("x,y\na,b\n1,2\n", header_row=2).rows == [{"a": "1", "b": "2"}]
    assert "row 9 is empty or missing" in refusal(CLEAN, header_row=9)


def test_headers_take_the_expected_spelling(read):
    table = read(" MATERIAL ,Gro\u0308ße,other \n1,2,3\n", expected=["material", "größe"])
    assert table.columns == ["material", "größe", "other"]
    assert table.recognised == ["headers in another case or with spaces"]
    assert read("Name,name\n1,2\n", expected=["name"]).columns == ["Name", "name"]


@pytest.mark.parametrize("header", ["a,b,a", "a,b,a ", "A,b, A"])
def test_duplicate_headers_are_an_error(refusal, header):
    assert "t.csv:1: duplicate header 'a' in columns 1 and 3" in refusal(f"{header}\n1,2,3\n", expected=["a"])


@pytest.mark.parametrize(
    ("row", "cause", "original"),
    [
        ("7,secret", "the row has too few cells", {"a": "7", "b": "secret"}),
        ("7,secret,x,y", "the row has too many cells", {"a": "7", "b": "secret", "c": "x", "_extra_4": "y"}),
        ("7,secret, Jane,", "the row has too many cells", {"a": "7", "b": "secret", "c": " Jane"}),
        ('7,"secret" x,y', "text follows a closing quote", {"a": "7", "b": "secret x", "c": "y"}),
    ],
)
def test_a_ragged_row_is_a_reject_with_its_line(read, row, cause, original):
    table = read(f"a,b,c\n1,2,3\n{row}\n4,5,6\n")
    (fault,) = table.faults
    assert (table.cells, table.lines) == ([["1", "2", "3"], ["4", "5", "6"]], [2, 4])
    assert (fault.stage, fault.source, fault.cause, fault.original) == ("source", "t.csv:3", cause, original)
    assert "secret" not in fault.message


@pytest.mark.parametrize("rows", ["1,2,3\n4,5,6\n", "x,y,z\nu,v,1\n", "\n1,x,y\n2,u,v\n", "1\n2\n"])
def test_columns_do_not_shift_when_every_row_is_ragged(read, rows):
    table = read(f"a,b\n{rows}")
    assert (table.columns, table.rows, len(table.faults)) == (["a", "b"], [], 2)


def test_a_trailing_separator_hides_no_missing_or_stray_cell(read):
    table = read("a,b,\n1,2,\n3,\n4,5,6\n7,8\n9,0,\n1,1,\n2,2,\n")
    assert table.lines == [2, 5, 6, 7, 8]
    assert [fault.cause for fault in table.faults] == ["the row has too few cells", "a value has no header"]


@pytest.mark.parametrize(
    "rows", ['2,"open,x\n3,b,y\n', '2,"open,x\n3,"b",y\n', '2,x,"open', '2,"open,x\n3,b,y\n4,c,5"\n']
)
def test_an_unclosed_quote_is_an_error(refusal, rows):
    good = "1,a,b\n" * 200
    assert "t.csv:202: a quote that opens in this row is not closed" in refusal(f"a,b,c\n{good}{rows}")


@pytest.mark.parametrize("good", [0, 200])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        '1,"Jumbo pump,EA\n2,Seal,EA\n3,Pipe 5",M\n',
        '"1,Pump,EA\n\n2",Seal,EA\n',
        '1,Pump,"\r\n2,Seal,"\r\n',
        '1,"Pump,EA\n2,Seal\n3,Nut,EA\n4,5",M\n',
    ],
)
def test_two_stray_quotes_do_not_make_one_cell_of_rows(read, refusal, good, delimiter, rows):
    content = ("id,text,unit\n" + "1,a,b\n" * good + rows).replace(",", delimiter)
    message = refusal(content)
    assert message.startswith(f"t.csv:{good + 2}: a quote that opens in this row closes") and "'quote'" in message
    as_text = read(content, quote="none")
    assert len(as_text.rows) + len(as_text.faults) == good + len(rows.replace("\n\n", "\n").splitlines())
    assert len(read(content, quote='"').rows) == good + 1


@pytest.mark.parametrize("cell", ["Doe, Jane\nBonn, Germany", "one\ntwo", "a,b,c\nd,e,f"])
def test_a_cell_of_several_lines_is_not_taken_for_rows(read, cell):
    assert read(f'id,text,unit\n1,"{cell}",EA\n').cells == [["1", cell, "EA"]]


def test_in_one_column_a_cell_of_several_lines_is_pointed_out(read):
    (remark,) = read('text\n"Jumbo\nSeal\nPipe 5"\n').recognised
    assert "line 4 has several lines" in remark and "'quote'" in remark


@pytest.mark.parametrize("block", [1, 2**20])
def test_a_quote_after_a_backslash_costs_only_its_row(read, block):
    content = 'id|text\n1|"a \\"b\\" c"\n2|"5\\""\n3|nut\n4|"C:\\"\n5|"6\\""\n6|bolt\n'
    with mock.patch.object(delimited, "BATCH_SIZE", block):
        table, later = read(content), read(content, first_row=4)
    assert table.cells == later.cells == [["3", "nut"], ["4", "C:\\"], ["6", "bolt"]]
    assert table.lines == later.lines == [4, 5, 7]
    assert [fault.source for fault in table.faults if "'escape'" in fault.message] == ["t.csv:2", "t.csv:3", "t.csv:6"]


def test_bytes_that_do_not_decode_give_the_line_and_the_option(read, refusal):
    content = ("a,b\n" + "1,x\n" * 40_000 + "2,ação\n").encode("cp1252")
    assert refusal(content).startswith("t.csv:40002: the text is not valid utf-8\nSet 'encoding'")
    assert read(content, encoding="cp1252").rows[-1] == {"a": "2", "b": "ação"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_needs_its_option(read, refusal, encoding):
    assert "Set 'encoding'" in refusal("a,b\n1,2\n".encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding).rows == RECORDS


def test_a_utf8_mark_contradicts_another_encoding(refusal):
    assert "Set 'encoding' to utf-8" in refusal(CLEAN.encode("utf-8-sig"), encoding="cp1252")


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.CSV.GZ", gzip.compress),
        ("t.csv.bz2", bz2.compress),
        ("t.csv.xz", lzma.compress),
        ("t.zip", lambda content: zipped(**{"in/t.csv": content, "__MACOSX/in/._t.csv": b"\0"})),
    ],
)
def test_compressed_files(read, refusal, name, pack):
    packed = pack(CLEAN.encode())
    assert read(packed, name).rows == RECORDS
    assert f"{name}: the file is cut short, damaged" in refusal(packed[:-9], name)
    assert f"{name}: the file is cut short, damaged" in refusal(CLEAN, name)


def test_a_zip_holds_one_table_in_any_format(read, refusal):
    assert read(zipped(**{"t.jsonl": '{"a": 1}'}), "t.zip").rows == [{"a": 1}]
    assert "holds 2 files" in refusal(zipped(a="x", b="y"), "t.zip")


def test_a_large_cell_is_read_without_changing_the_process(read):
    before = csv.field_size_limit()
    assert read(f'a,b\n5" x,{"y" * 200_000}\n').cells == [['5" x', "y" * 200_000]]
    assert csv.field_size_limit() == before


def test_a_clean_file_never_reaches_the_row_parser(read):
    content = "a,b\r\n" + '1,"x\r\n""y"", z"\r\n' * 500
    with mock.patch.object(delimited, "BATCH_SIZE", 100), mock.patch.object(delimited.Grid, "batches") as slow:
        table = read(content)
    assert (table.cells, table.lines) == ([["1", 'x\r\n"y", z']] * 500, list(range(3, 1003, 2)))
    slow.assert_not_called()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_neither_does_one_without_quotes(read, end):
    with mock.patch.object(delimited, "BATCH_SIZE", 100), mock.patch.object(delimited.Grid, "batches") as slow:
        table = read(f"a;b{end}" + f"1,5;é{end}" * 500)
    assert (table.cells, table.lines) == ([["1,5", "é"]] * 500, list(range(2, 502)))
    slow.assert_not_called()


def test_a_long_row_does_not_make_up_for_a_short_one(read):
    table = read("a,b,c\n1,2,3\n4,5\n6,7,8,9\n")
    assert (table.cells, len(table.faults)) == ([["1", "2", "3"]], 2)


CELLS = st.text('ab,;" \r\né\0', max_size=5)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=8), st.sampled_from(["\n", "\r\n"]), st.integers(1, 60))
def test_any_well_formed_file_reads_as_the_standard_library_reads_it(read, rows, end, block):
    lines = [
        ",".join(f'"{c.replace(chr(34), 2 * chr(34))}"' if set(c) & set(',"\r\n') else c for c in row) for row in rows
    ]
    content = end.join(["a,b,c", *lines, ""])
    reader = csv.reader(io.StringIO(content, newline=""))
    wanted = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()][1:]
    with mock.patch.object(delimited, "BATCH_SIZE", block):
        table = read(content, quote='"')
    assert (list(zip(table.lines, table.cells, strict=True)), table.faults) == (wanted, [])


UNQUOTED = ["a", ",", "\n", "\r\n", "\r", " ", "x,y\n", "x,y\r\n"]


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(UNQUOTED))
    | st.lists(st.sampled_from([*UNQUOTED, '"', '""', '"p","q"\n', '\\"', "a,b\n"])),
    st.integers(1, 30),
)
def test_the_fast_path_agrees_with_the_exact_one_on_any_text(read, pieces, block):
    def outcome():
        try:
            return read("a,b\n" + "".join(pieces), delimiter=",", header_row=1)
        except FatalRunError as error:
            return str(error)

    with mock.patch.object(delimited, "BATCH_SIZE", block):
        fast = outcome()
    with mock.patch.object(delimited, "_FAST_COLUMNS", 0):
        assert fast == outcome()


def test_commas_inside_the_cells_of_a_semicolon_file_do_not_mislead(read):
    assert read(f'id;shape\n1;"{"1," * 20_000}"\n').cells == [["1", "1," * 20_000]]
    for rows in ("x,y,z;2;3\nu,v,w;6\n", "1,5;2;3\n4,5;6\n"):
        table = read(f"a;b;c\n{rows}")
        assert (table.columns, table.lines, len(table.faults)) == (["a", "b", "c"], [2], 1)


def test_a_row_of_units_is_kept_and_pointed_out(read):
    table = read("part,weight\n,kg\nPump,1.5\nValve,2\n")
    assert table.lines == [2, 3, 4]
    (remark,) = table.recognised
    assert remark.startswith("line 2 is read as a record, though it has text") and "'first_row'" in remark
    assert read("part,weight\nSeal,\nPump,1.5\nValve,2\n").recognised == []


def test_an_escape_before_a_letter_is_a_reject(read):
    table = read("id,text\n1,a\\,b\n2,C:\\\\temp\n3,\\N\n4,C:\\temp\n", escape="\\")
    assert table.cells == [["1", "a,b"], ["2", "C:\\temp"]]
    assert [fault.source for fault in table.faults] == ["t.csv:4", "t.csv:5"]
