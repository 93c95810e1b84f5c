import pytest

from cartage_core.config.yaml.model import parse
from cartage_core.errors import CartageError
from cartage_core.tables.layout import ReadOptions
from tests.support.tables import workbook

ROWS = [{"id": "1", "name": "a"}, {"id": "2", "name": "b"}]


def saved(name, rows):
    return workbook(S=rows) if name.endswith("xlsx") else "".join(";".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    ("above", "options"),
    [
        ([], {"columns": ["id", "name"]}),
        ([["old", "names"]], {"columns": ["id", "name"], "first_row": 2}),
        ([["id", "name"], ["Key", "Text, 40"], [], ["required", ""]], {"first_row": 5}),
        ([["Template"], ["id", "name"], ["a", "b", "c"]], {"header_row": 2, "first_row": 4}),
        ([["id", ""], ["", "name"]], {"header_row": [1, 2]}),
    ],
)
def test_what_is_above_the_data(read, name, above, options):
    found = read(saved(name, [*above, ["1", "a"], ["2", "b"]]), name, **options)
    assert (found.rows, found.lines, found.faults) == (ROWS, [len(above) + 1, len(above) + 2], [])


def test_columns_without_names_are_numbered(read):
    assert read("1,a\n", header_row=0, expected=["name", "id"]).rows == [{"field1": "1", "field2": "a"}]


def test_the_number_of_columns_settles_the_delimiter(read):
    assert read("1,5;2,5\n", columns=["a", "b"]).cells == [["1,5", "2,5"]]


def test_quotes_and_escapes(read):
    assert read('a|b\n1|"5\\" \\\\"\n', escape="\\").cells == [["1", '5" \\']]
    assert read('a,b\n"1,x\n"2","y"\n', quote="none").cells == [['"1', "x"], ['"2"', '"y"']]
    assert read("a,b\n'1,5',\"\n", quote="'").cells == [["1,5", '"']]


def test_records_names_the_list(read):
    content = '{"data": {"items": [{"id": "1", "name": "a"}, {"id": "2", "name": "b"}]}}'
    assert read(content, "t.json", records="data.items").rows == ROWS


def test_an_option_must_fit_the_file(refusal):
    assert "t.csv: 'records' does not fit a file that is read as csv" in refusal("a,b\n", records="row")
    assert "'first_row' is 1, which is not below the header" in refusal("a,b\n1,2\n", first_row=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"format": "xlsx", "quote": "none"}, "'quote' does not fit the format xlsx"),
        ({"header_row": [0, 1]}, "'header_row' counts from 1"),
        ({"header_row": 1, "columns": ["a"]}, "'columns' is for a file with no header"),
        ({"quote": "no"}, "'quote' must be one character"),
        ({"escape": ";", "delimiter": ";"}, "'escape' must be one character"),
    ],
)
def test_options_that_contradict_each_other(options, words):
    with pytest.raises(CartageError, match=words):
        parse(ReadOptions, options, "a source")
