import polars as pl
import pytest

from cartage_core.errors import CartageError
from cartage_core.records import Batch

CREATED = {"materials": {("A1",): {"MATERIAL": "0042"}, ("A2",): {"MATERIAL": "0043"}}}


def column(result, name):
    return [row.get(name) for row in result.records]


def test_inline_values_keep_their_spelling(step, batch):
    result = step("lookup: {field: plant, values: {01: 0010, x: null}}").apply(batch(plant=["01", "1", "x", "", None]))
    assert column(result, "plant") == ["0010", None, "", None]
    assert [(error.source, error.message, error.cause) for error in result.errors] == [
        ("in.csv:3", "'plant': '1' is not in the lookup", "'plant' is not in the lookup")
    ]


def test_the_summary_lists_each_unmapped_value_once(step, batch):
    built = step("lookup: {field: uom, values: {PCS: EA}}")
    assert built.summary() == []
    built.apply(batch(uom=["BOX", "PCS", "CAN"]))
    built.apply(batch(uom=["CAN"]))
    assert built.summary() == ["unmapped values of 'uom': 'CAN' (2), 'BOX' (1)"]


@pytest.mark.parametrize(("option", "other"), [("unmapped: keep", "7"), ("default: 00", "00"), ("default: null", None)])
def test_unmapped_values_may_pass(step, batch, option, other):
    result = step(f"lookup: {{field: n, target: code, values: {{1: A}}, {option}}}").apply(batch(n=[1, 7]))
    assert (column(result, "n"), column(result, "code"), result.errors) == ([1, 7], ["A", other], [])


def test_a_file_as_excel_saves_it(step, batch, workspace):
    workspace.write("maps/u.csv", "alt;neu\r\nStück;EA\r\nStück;EA\r\n010;020\r\n".encode("cp1252"))
    built = step("lookup: {field: uom, file: maps/u.csv, read: {encoding: cp1252}}")
    assert column(built.apply(batch(uom=["Stück", "010"])), "uom") == ["EA", "020"]


def test_a_key_of_several_fields(step, batch, workspace):
    workspace.write("m.csv", "note,New,Bin,Plant\n,X,1,11\n,Y,11,1\n")
    built = step("lookup: {field: [p, b], target: place, file: m.csv, from: [plant, bin], to: new}")
    result = built.apply(batch(p=["1", "11", "1"], b=["11", "1", "1"]))
    assert column(result, "place") == ["Y", "X"]
    assert result.errors[0].message == "'p', 'b': '1', '1' is not in m.csv"


@pytest.mark.parametrize(
    ("content", "more", "problem"),
    [
        (None, "", "step.yaml:1: there is no file 'm.csv'"),
        ("old,new\na,1\na,2\n", "", "m.csv:3: this row maps a value that an earlier row"),
        ("old,new\na,1\nb,2\nc,3,4\n", "", "m.csv:4: "),
        ("old\na\n", "", "too few columns"),
        ("old,new\na,1\n", "to: neww", "no column 'neww'\nDid you mean 'new'"),
        ("old,new\na,1\n", "read: {encodin: x}", "Did you mean 'encoding'"),
    ],
)
def test_a_bad_map_stops_before_data_flows(step, workspace, content, more, problem):
    if content:
        workspace.write("m.csv", content)
    with pytest.raises(CartageError, match=problem):
        step(f"lookup: {{field: a, file: m.csv, {more}}}")


def test_keys_that_another_pipeline_created(step, batch):
    result = step("lookup: {field: m, pipeline: materials}", CREATED).apply(batch(m=["A2", "A3"]))
    assert column(result, "m") == ["0043"]
    assert result.errors[0].message == "'m': 'A3' was not loaded by materials"


@pytest.mark.parametrize(
    ("keys", "problem"),
    [("field: m, to: MATRIAL", "Did you mean 'MATERIAL'"), ("field: [m, n], target: t", "this lookup gives 2")],
)
def test_created_keys_must_fit(step, batch, keys, problem):
    with pytest.raises(CartageError, match=problem):
        step(f"lookup: {{pipeline: materials, {keys}}}", CREATED).apply(batch(m=["A2"], n=["1"]))


def test_a_row_of_the_map_that_is_not_filled_in_is_unmapped(step, batch, workspace):
    workspace.write("map.csv", "old,new\nPCS,EA\nBOX,\n")
    result = step("lookup: {field: uom, file: map.csv}").apply(batch(uom=["PCS", "BOX"]))
    assert [reject.message for reject in result.errors] == ["'uom': 'BOX' is not in map.csv"]


def test_a_padded_key_is_found_as_the_ledger_keeps_it(step, batch):
    built = step("lookup: {field: old, pipeline: orders}", created={"orders": {("A1",): {"SALESDOCUMENT": "7"}}})
    assert built.apply(batch(old=["A1  "])).records[0]["old"] == "7"


def test_a_single_precision_float_is_spelt_as_it_was_written(step):
    read = Batch.of(pl.DataFrame({"rate": pl.Series([0.1], dtype=pl.Float32)}))
    assert step("lookup: {field: rate, values: {0.1: low}}").apply(read).records.rows == [{"rate": "low"}]


@pytest.mark.parametrize(
    ("option", "last"), [("", []), ("unmapped: keep", [("9", "Old", None)]), ("default: x", [("9", "x", "x")])]
)
def test_several_results(step, batch, workspace, option, last):
    workspace.write("m.csv", "City,zip,land\nUlm,1,DE\nAtlantis,2,\n")
    built = step(f"lookup: {{field: zip, file: m.csv, to: {{city: city, land: country}}, {option}}}")
    result = built.apply(batch(zip=["1", "2", "", "9"], city=["Old"] * 4))
    rows = [(row["zip"], row["city"], row["country"]) for row in result.records]
    assert rows == [("1", "Ulm", "DE"), ("2", "Atlantis", ""), ("", "Old", None), *last]


def test_ignored_differences_apply_to_both_sides_and_the_summary_has_the_spelling(step, batch):
    built = step("lookup: {field: a, values: {00a 1: x, 0: zero}, ignore: [leading_zeros, case, spaces]}")
    assert column(built.apply(batch(a=["A1", " 0a1", "000", "", "0b"])), "a") == ["x", "x", "zero", ""]
    assert built.summary() == ["unmapped values of 'a': '0b' (1)"]


@pytest.mark.parametrize(
    ("where", "place"), [("file: m.csv", "m.csv:3"), ("values: {010: a, 0010: b}", "step.yaml:1"), ("pipeline: p", "")]
)
def test_entries_that_collide_once_differences_are_ignored(step, batch, workspace, where, place):
    workspace.write("m.csv", "old,new\n010,a\n10,b\n")
    created = {"p": {("010",): {"N": "a"}, ("10",): {"N": "b"}}}
    with pytest.raises(CartageError, match=f"{place}.*ignor"):
        step(f"lookup: {{field: a, {where}, ignore: leading_zeros}}", created).apply(batch(a=["1"]))
