import bz2
import csv
import datetime as dt
import gzip
import io
import json
import lzma
import time
import zipfile
from decimal import Decimal
from unittest import mock
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cartage_core.errors import FatalRunError
from cartage_core.tables.write import WriteOptions, open_writer
from cartage_core.tables.writers import xlsx as workbook
from cartage_core.tables.writers.csv import unescape_formula

FORMATS = ["csv", "jsonl", "json", "xml", "xlsx", "parquet"]
AWKWARD = ["=cmd()", "+1", "-1,5", "-x", "@a", "'=b", "'c", "\t1", " =1", "007", "1e5", "http://a.example", "{=A1}"]
AWKWARD += ["<r>&</r>", "a\r\nb\rc", "\x01\x1b", "_x0041_ _x000D_", ' "x" ', "\u2028😀", "TRUE", "\uffff"]
TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from(',;"\r\n\\<&]>\x7f\x08'), max_size=6)


def written(*pieces, columns=("a", "b"), **options):
    stream = io.BytesIO()
    with open_writer(stream, columns, WriteOptions(**options)) as writer:
        for piece in pieces:
            writer.write(piece)
    return stream.getvalue()


def test_the_layout_of_each_text_format():
    records = [{"a": "1", "b": None}, {"a": "é", "b": [1, True]}]
    assert written(records, format="csv").decode() == 'a,b\n1,\né,"[1, true]"\n'
    assert written(records, format="jsonl").decode() == '{"a":"1","b":null}\n{"a":"é","b":[1,true]}\n'
    assert written(records[:1], records[1:], format="json").decode() == (
        json.dumps(records, indent=2, ensure_ascii=False) + "\n"
    )
    assert written(records, format="xml").decode() == (
        '<?xml version="1.0" encoding="utf-8"?>\n<records>\n  <record>\n    <a>1</a>\n    <b />\n  </record>\n'
        "  <record>\n    <a>é</a>\n    <b>\n      <item>1</item>\n      <item>True</item>\n    </b>\n  </record>\n"
        "</records>\n"
    )


@given(st.lists(st.tuples(TEXT, TEXT), max_size=4), st.sampled_from(",;\t§"), st.integers(1, 2))
def test_csv_is_quoted_as_the_standard_library_quotes_it(rows, delimiter, width):
    columns, wanted = ["a", 'b"'][:width], io.StringIO()
    rows = [row[:width] for row in rows]
    csv.writer(wanted, delimiter=delimiter).writerows([columns, *rows])
    frame = pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), orient="row")
    assert written(frame, columns=columns, delimiter=delimiter, line_end="\r\n").decode() == wanted.getvalue()


VALUES = [TEXT, st.integers(-(2**63), 2**63 - 1), st.booleans(), st.floats(), st.dates(), st.datetimes()]
VALUES += [
    st.times(),
    st.binary(max_size=3),
    *(st.decimals(-999, 999, places=n).map(lambda d: d + 0) for n in (0, 2, 9)),
]


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=25)
@given(values=st.sampled_from(VALUES).flatmap(lambda one: st.lists(st.none() | one, min_size=1, max_size=4)))
def test_frames_and_dicts_give_the_same_bytes_however_they_are_split(kind, values):
    def offered(*pieces):
        stream = io.BytesIO()
        with open_writer(stream, ["a", "b"], WriteOptions(format=kind)) as writer:
            refused = sum(len(writer.offer(piece)) for piece in pieces)
        return stream.getvalue(), refused

    frame = pl.DataFrame({"a": values, "b": ["x"] * len(values)})
    assert offered(frame) == offered(*([{"a": value, "b": "x"}] for value in values))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=20))
def test_json_spells_floats_the_same_way_on_both_paths(values):
    frame = pl.DataFrame({"a": [*values, *(1.5 * 10.0**power for power in range(-30, 30))]})
    assert written(frame, format="jsonl") == written(frame.to_dicts(), format="jsonl")


def test_json_holds_every_character_the_same_way_on_both_paths():
    text = "".join(map(chr, [*range(0x300), 0x2028, 0x2029, 0xFFFF, 0x1F600]))
    content = written(pl.DataFrame({text: [text]}), format="jsonl")
    assert content == written([{text: text}], format="jsonl")
    assert json.loads(content) == json.loads(written([{text: text}], format="json"))[0] == {text: text}


@pytest.mark.parametrize("kind", ["json", "jsonl"])
def test_what_json_cannot_hold_is_text(kind):
    record = {"n": float("nan"), "i": [float("-inf")], "big": 10**30, "d": Decimal("1.50"), 7: b"x"}
    record["t"] = dt.datetime(2026, 1, 2, 3, 4)
    wanted = {"n": "nan", "i": ["-inf"], "big": 10**30, "d": "1.50", "7": "b'x'", "t": "2026-01-02 03:04:00"}
    assert json.loads(written([record], format=kind)) in (wanted, [wanted])


@given(TEXT, TEXT)
def test_xml_parses_and_gives_back_the_value_or_refuses_it(key, value):
    stream = io.BytesIO()
    with open_writer(stream, [], WriteOptions(format="xml")) as writer:
        refused = writer.offer([{key: value}])
    found = [
        (field.get("name", field.tag), field.text or "") for field in ElementTree.XML(stream.getvalue()).findall("*/*")
    ]
    assert bool(refused) == any((c < " " and c not in "\t\r\n") or c in "\ufffe\uffff" for c in key + value)
    assert found in ([[]] if refused else [[(key, value)], [(f"_{key}", value)]])


def test_xml_names():
    content = written([{"1st": "a", "net weight": "b", "x:y": "c", "Größe": "d"}], format="xml").decode()
    for element in ["<_1st>a", '<net_weight name="net weight">b', '<x_y name="x:y">c', "<Größe>d"]:
        assert element in content


@pytest.mark.parametrize(("name", "options"), [("t.xlsx", {}), ("t.csv", {"encoding": "utf-8-sig"})])
def test_text_survives_a_spreadsheet_and_the_reader(read, name, options):
    frame = pl.DataFrame({"=a": AWKWARD, "b": ""})
    content = written(frame, columns=frame.columns, format=name[2:], escape_formulas=True, **options)
    table, undo = read(content, name), unescape_formula if name == "t.csv" else str
    assert [undo(column) for column in table.columns] == ["=a", "b"]
    assert [[undo(cell) for cell in row] for row in table.cells] == [[text, ""] for text in AWKWARD]


def test_escaping_leaves_no_formula_and_no_changed_number():
    cells = ["=1+1", "+a", "-2+3", "@x", "\tx", " =1", "-1.5", "+49", "a=b"]
    content = written(pl.DataFrame({"a": cells}), columns=["a"], escape_formulas=True).decode()
    assert content.split("\n")[1:-1] == [*(f"'{cell}" for cell in cells[:6]), *cells[6:]]


def test_a_workbook_has_text_as_text_and_other_values_in_their_type():
    values = [*AWKWARD[:3], 7, 1.5, True, dt.datetime(2026, 1, 2, 3, 4), 10**17 + 1, 0.1 + 0.2, float("inf")]
    content = written([{"a": value} for value in values], columns=["a"], format="xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(io.BytesIO(content))["Sheet"]][1:]
    assert [cell.value for cell in cells] == [*values[:7], *map(str, values[7:])]
    assert [cell.data_type for cell in cells[:3]] == ["s"] * 3


def test_a_workbook_is_never_cut():
    with pytest.raises(FatalRunError, match="record 2: 'a' is longer than 32,767 characters"):
        written([{"a": "x" * 32_767}, {"a": "x" * 32_768}], format="xlsx")
    with mock.patch.object(workbook, "MAX_SHEET_ROWS", 3):
        assert written([{"a": "x"}] * 2, format="xlsx")
        with pytest.raises(FatalRunError, match="at most 2 records"):
            written([{"a": "x"}] * 2, [{"a": "y"}], format="xlsx")
    with pytest.raises(FatalRunError, match="at most 16,384 columns"):
        written(columns=list(map(str, range(16_385))), format="xlsx")


@pytest.mark.parametrize(
    ("values", "kind", "stored"),
    [
        ([None, 1, 2], pl.Int64, None),
        ([1, 2.5], pl.Float64, None),
        ([Decimal("1.5"), Decimal("10.25")], pl.Decimal(38, 2), None),
        ([None, None], pl.String, None),
        ([1, "x"], pl.String, ["1", "x"]),
        ([2**53 + 1, 0.5], pl.String, [str(2**53 + 1), "0.5"]),
        ([10**30, 1], pl.String, [str(10**30), "1"]),
        ([{"k": 1}, [2]], pl.String, ['{"k": 1}', "[2]"]),
    ],
)
def test_a_parquet_column_has_the_type_that_holds_all_its_values(values, kind, stored):
    records = [{"a": value} for value in values]
    for pieces in ([records], [[record] for record in records]):
        column = pl.read_parquet(written(*pieces, columns=["a"], format="parquet"))["a"]
        assert (column.dtype, column.to_list()) == (kind, stored or values)


def test_encodings():
    frame = pl.DataFrame({"a": ["São"], "b": ["x"]})
    for encoding in ("latin-1", "utf-8-sig", "utf-16"):
        assert written(frame, frame, encoding=encoding) == "a,b\nSão,x\nSão,x\n".encode(encoding)
    with pytest.raises(FatalRunError, match="record 2: 'b' holds a character that latin-1 cannot encode\nSet 'enc"):
        written(frame, pl.DataFrame({"a": ["x"], "b": ["€"]}), encoding="latin-1")
    with pytest.raises(FatalRunError, match="the header: '€' holds"):
        written(columns=["€"], encoding="latin-1")


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("compression", "unpack"),
    [
        ("gz", gzip.decompress),
        ("bz2", bz2.decompress),
        ("xz", lzma.decompress),
        ("zip", lambda content: zipfile.ZipFile(io.BytesIO(content)).read("inner")),
    ],
)
def test_compressed_output_is_real_and_holds_no_time(kind, compression, unpack):
    records, options = [{"a": "1", "b": "2"}], {"format": kind, "compression": compression, "inner_name": "inner"}
    content = written(records, **options)
    with mock.patch("time.time", return_value=time.time() + 10**6):
        assert written(records, **options) == content
    assert unpack(content) == written(records, format=kind)


def test_a_workbook_holds_no_time():
    archive = zipfile.ZipFile(io.BytesIO(written([{"a": "1"}], format="xlsx")))
    assert {entry.date_time[0] for entry in archive.infolist()} == {1980}
    assert str(dt.date.today().year).encode() + b"-" not in archive.read("docProps/core.xml")


def test_frames_and_dicts_keep_their_order_in_a_real_file(tmp_path):
    with (tmp_path / "out").open("x+b") as file, open_writer(file, ["n"], WriteOptions(format="jsonl")) as writer:
        for n in range(6):
            writer.write(pl.DataFrame({"n": [n]}) if n % 3 else [{"n": n}])
    assert (tmp_path / "out").read_text() == "".join(f'{{"n":{n}}}\n' for n in range(6))
