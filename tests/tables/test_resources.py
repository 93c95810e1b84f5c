import datetime as dt
import gzip
import io

import polars as pl
import pytest
import yaml

from cartage_core.config.package.descriptor import load_package
from cartage_core.errors import CartageError
from cartage_core.tables.resources import read_resource
from tests.support.tables import Read, workbook, zipped


@pytest.fixture
def resource(tmp_path):
    def resource(files, fields=(), **keys):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if fields:
            keys["schema"] = {"fields": [{"name": one} if isinstance(one, str) else one for one in fields]}
        declared = {"name": "r", **({"path": list(files)} if files else {}), **keys}
        (tmp_path / "datapackage.yaml").write_text(yaml.safe_dump({"resources": [declared]}, sort_keys=False))
        return Read.of(read_resource(load_package(tmp_path / "datapackage.yaml").resources[0], tmp_path))

    return resource


@pytest.mark.parametrize(
    ("content", "dialect", "cells"),
    [
        ("a;b\n1;x,y\n", {}, [["1", "x,y"]]),
        ("Title\n\nA,B \n1,x\n", {}, [["1", "x"]]),
        ("a,b\n1,x\n\n,\n2,y\n", {}, [["1", "x"], ["", ""], ["", ""], ["2", "y"]]),
        ("a,b\n1,x\n\n,\n2,y\n", {"skipBlankRows": True}, [["1", "x"], ["2", "y"]]),
        ("a,b\n'1,2',\"x\n", {"quoteChar": "'"}, [["1,2", '"x']]),
        ('a,b\n"1,2\n', {"quoteChar": ""}, [['"1', "2"]]),
        ('a,b\n1\\,2,"x\\"y"\n', {"csv": {"escapeChar": "\\", "doubleQuote": False}}, [["1,2", 'x"y']]),
        ("a,b\n1,  x\n", {"skipInitialSpace": True}, [["1", "x"]]),
        ("a, b\n1, x\n", {"skipInitialSpace": False}, [["1", " x"]]),
        ("a,b\n\\N,x\n", {"nullSequence": "\\N"}, [["", "x"]]),
        ("# about\na,b\n#1,2\n3,#4\n", {"commentChar": "#"}, [["3", "#4"]]),
        ("a,b\nkg,m\n1,2\n", {"commentRows": [2]}, [["1", "2"]]),
        ("x,y\na,b\n1,2\n", {"headerRows": [2]}, [["1", "2"]]),
        ("1,2\n3,4\n", {"header": False}, [["1", "2"], ["3", "4"]]),
        ("1;2\n3;4\n", {"header": False}, [["1", "2"], ["3", "4"]]),
        ("1;2\n", {"columns": ["a", "b"]}, [["1", "2"]]),
        ("a,b\nkg,m\n\n1,2\n", {"firstRow": 4}, [["1", "2"]]),
        ("a,b\n1,2\n\ufeffa,b\n3,4\n", {}, [["1", "2"], ["3", "4"]]),
        ('a,b\n"1,2\n3",4\n', {"quoteChar": '"'}, [["1,2\n3", "4"]]),
    ],
)
def test_dialects(resource, content, dialect, cells):
    table = resource({"t.csv": content}, ["a", "b"], dialect=dialect)
    assert (table.columns, table.cells, table.faults) == (["a", "b"], cells, [])


def test_a_declared_delimiter_is_held_to(resource):
    assert resource({"t.csv": "a;b\n1;2\n"}, ["a", "b"], dialect={"delimiter": ","}).columns == ["a;b"]


def test_names_without_a_schema(resource):
    assert resource({"t.csv": "1,2\n"}, dialect={"header": False}).rows == [{"field1": "1", "field2": "2"}]
    assert resource({"t.csv": "a,,c,\n1,2,3,\n"}).columns == ["a", "field2", "c"]
    two_rows = {"headerRows": [1, 2], "headerJoin": "/"}
    assert resource({"t.csv": "id,net,net\nid,in,out\n1,2,3\n"}, dialect=two_rows).columns == [
        "id",
        "net/in",
        "net/out",
    ]


@pytest.mark.parametrize("last", [["field3"], [""], []])
def test_a_trailing_delimiter_is_a_column_if_the_schema_has_one(resource, last):
    table = resource({"t.txt": "a|b|\n1|ação|\n".encode("cp1252")}, ["a", "b", *last], encoding="windows-1252")
    assert table.rows == [{"a": "1", "b": "ação"} | dict.fromkeys(last, "")]


def test_parts_are_joined_by_their_headers(resource):
    parts = {"1.csv": "a,b\n1,x", "2.zip": zipped(any="b,a\ny,2\nshort\n"), "3.csv.gz": gzip.compress(b"a,b\n3,z\n")}
    table = resource(parts, format="csv")
    assert table.cells == [["1", "x"], ["2", "y"], ["3", "z"]]
    assert [fault.source for fault in table.faults] == ["2.zip:3"]
    with pytest.raises(CartageError, match=r"2\.csv: its columns differ from those of 1\.csv: it lacks 'b'"):
        resource({"1.csv": "a,b\n1,x\n", "2.csv": "a,c\n2,y\n"})


def test_declared_compression_and_inner_path(resource):
    table = resource({"t.csv": zipped(one="a\n1\n", two="a\n2\n")}, compression="zip", innerpath="two")
    assert table.rows == [{"a": "2"}]


@pytest.mark.parametrize(
    ("cell", "field", "text"),
    [
        (123, {"type": "string"}, "123"),
        (2.0, {"type": "integer"}, "2"),
        (1e-7, {"type": "number"}, "1e-07"),
        (1e21, {"type": "number"}, "1e+21"),
        (1234.5, {"type": "number", "decimalChar": ",", "groupChar": "."}, "1234,5"),
        ((10, "0000"), {"type": "string"}, "0010"),
        (True, {"type": "boolean"}, "True"),
        (False, {"type": "boolean", "trueValues": ["Sim"], "falseValues": ["Não"]}, "Não"),
        ((dt.date(2024, 1, 2), "d/m/yy h:mm"), {"type": "date"}, "2024-01-02"),
        ((dt.date(2024, 1, 2), "d/m/yy"), {"type": "date", "format": "%d/%m/%Y"}, "02/01/2024"),
        ((dt.datetime(2024, 1, 2, 3), "d/m/yy"), {"type": "date"}, "2024-01-02 03:00:00"),
        ((dt.date(2024, 1, 2), "d/m/yy"), {"type": "datetime"}, "2024-01-02 00:00:00"),
        ((dt.time(3, 4, 5), "h:mm"), {"type": "time"}, "03:04:05"),
        (None, {"type": "string"}, ""),
    ],
)
def test_a_typed_cell_is_spelt_as_its_field_reads_it(resource, cell, field, text):
    table = resource({"t.xlsx": workbook(S=[["k", "V"], ["x", cell]])}, ["k", {"name": "v", **field}])
    assert table.rows == [{"k": "x", "v": text}]


def test_the_sheet_is_the_declared_one_or_the_first(resource):
    files = {"t.xlsx": workbook(A=[["a", "b"], [1, 1]], B=[["a", "b"], [2, 2]])}
    assert resource(files).cells == [["1", "1"]]
    assert resource(files, dialect={"excel": {"sheet": "B"}}).cells == [["2", "2"]]


def parquet():
    stream = io.BytesIO()
    pl.DataFrame({"a": [1.5, None], "b": ["ação", "y"]}).write_parquet(stream)
    return stream.getvalue()


HTML = "<html><table><tr><td>a</td><td>b</td></tr><tr><td>1,5</td><td>ação</td></tr><tr><td></td><td>y</td></table>"


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        ({}, {"data": [["a", "b"], [1.5, "ação"], [None, "y"]]}),
        ({}, {"data": [{"a": 1.5, "b": "ação"}, {"b": "y"}]}),
        ({"t.json": '{"rows": [{"a": 1.5, "b": "ação"}, {"b": "y"}]}'}, {"dialect": {"json": {"property": "rows"}}}),
        ({"t.jsonl": '{"a": 1.5, "b": "ação"}\n{"b": "y"}\n'}, {}),
        ({"t.yaml": "- [a, b]\n- [1.5, ação]\n- [null, y]\n"}, {}),
        ({"t.parquet": parquet()}, {}),
        ({"t.json": '{"rows": [{"a": 1.5, "b": "ação"}, {"b": "y"}]}'}, {"dialect": {"records": "rows"}}),
        ({"t.txt": "1,5ação\n   y\n"}, {"format": "fixed", "dialect": {"widths": {"a": 3, "b": 4}}}),
        ({"t.txt": "List\n\n-----\n|a  |b   |\n-----\n|1,5|ação|\n|   |y   |\n-----\n"}, {}),
        ({"t.xls": "a\tb\n1,5\tação\n\ty\n"}, {}),
        ({"t.csv": gzip.compress("a;b\n1,5;ação\n;y\n".encode())}, {}),
        ({"t.xls": HTML.encode("cp1252")}, {"format": "html", "encoding": "cp1252"}),
    ],
)
def test_other_inputs(resource, files, keys):
    table = resource(files, [{"name": "a", "type": "number", "decimalChar": ","}, "b"], **keys)
    assert table.rows == [{"a": "1,5", "b": "ação"}, {"a": "", "b": "y"}]


def test_a_key_that_only_a_later_item_has_is_a_column(resource):
    assert resource({}, ["a"], data=[{"a": 1}, {"a": 2, "name": "Ana"}]).columns == ["a", "name"]


@pytest.mark.parametrize(
    ("files", "keys", "message"),
    [
        ({}, {"path": "gone.csv"}, "gone.csv: cannot read it: No such file"),
        ({"t.csv": "a\n"}, {"encoding": "utf-9"}, r"datapackage.yaml:\d+: unknown encoding 'utf-9'"),
        ({"t.csv": "a\n"}, {"compression": "gzip"}, "unknown compression 'gzip'"),
        ({"t.csv": "a\n"}, {"dialect": {"delimiter": "||"}}, "'delimiter' must be one character"),
        ({"t.csv": "a\n"}, {"dialect": {"delimiter": '"'}}, "'delimiter' must be one character"),
        ({"t.csv": "a;b,c\n1;2,3\n"}, {}, "Set 'dialect.delimiter'"),
        ({"t.csv": 'a,b\n"1,2\n3",4\n'}, {}, "set 'dialect.quoteChar' to \"\""),
        ({"t.csv": "a\n"}, {"dialect": {"widths": {"a": 1}}}, "'dialect.widths' does not fit a file that is read as"),
        ({"t.html": "<p>Please log in</p>"}, {}, "t.html: no table can be read from it as html"),
        ({"t.json": '{"a": 1}'}, {}, "t.json: the data is not a table"),
        ({"t.json": "[\n{]"}, {}, "t.json:2: not valid JSON"),
    ],
)
def test_mistakes(resource, files, keys, message):
    with pytest.raises(CartageError, match=message):
        resource(files, **keys)


def test_an_old_excel_file(resource):
    book, stream = pytest.importorskip("xlwt").Workbook(), io.BytesIO()
    sheet = book.add_sheet("S")
    for row, cells in enumerate([["a", "b"], [100001.0, "ação"]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(stream)
    assert resource({"t.xls": stream.getvalue()}, ["a", "b"]).rows == [{"a": "100001", "b": "ação"}]
