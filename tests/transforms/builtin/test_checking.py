import datetime as dt
from decimal import Decimal

import pytest

from cartage_core.errors import CartageError
from cartage_core.records import Batch

GERMAN = """
    schema:
      fields:
        - {name: id, constraints: {required: true}}
        - {name: price, type: number, decimalChar: ",", groupChar: ".", constraints: {minimum: 0}}
        - {name: day, type: date, format: "%d.%m.%Y"}
        - {name: unit, constraints: {enum: [EA, KG]}}
"""


def test_schema_parses_and_tells_all_that_is_wrong_with_a_record(step, batch):
    data = batch(
        ID=["0010", "2", ""],
        price=["1.234,50", "1,2,3", "1"],
        day=["31.12.2026", "31.02.2026", ""],
        unit=["EA", "EA", "KG"],
        note=["", "b", "c"],
    )
    result = step(GERMAN).apply(data)
    assert result.records.frame.to_dicts() == [
        {"id": "0010", "price": Decimal("1234.50"), "day": dt.date(2026, 12, 31), "unit": "EA", "note": ""}
    ]
    both, blank = result.errors
    assert "'price': '1,2,3'" in both.message and "'day': '31.02.2026'" in both.message
    assert "'price'" in both.cause and "1,2,3" not in both.cause
    assert (both.source, both.stage, both.record["price"]) == ("in.csv:3", "transform", "1,2,3")
    assert blank.message == "'id' is required"


def test_schema_checks_typed_values_without_misreading_them(step, batch):
    data = batch(id=[1, 2], price=[1.234, -1.0], day=[dt.date(2026, 12, 31), None], unit=["EA", "EA"])
    result = step(GERMAN).apply(data)
    assert result.records.frame.rows() == [("1", Decimal("1.234"), dt.date(2026, 12, 31), "EA")]
    assert [error.source for error in result.errors] == ["in.csv:3"]


def test_a_format_does_not_cut_a_typed_value(step, batch):
    built = step("schema: {fields: [{name: day, type: date, format: '%d.%m.%y'}]}")
    assert built.apply(batch(day=[dt.date(1950, 1, 2)])).records[0]["day"] == dt.date(1950, 1, 2)


def test_schema_from_a_file_remembers_keys(step, batch, workspace):
    workspace.write("schemas/s.yaml", "{fields: [{name: id, type: integer}], primaryKey: id}")
    built = step("schema: schemas/s.yaml")
    assert not built.apply(batch(id=["1"])).errors
    assert [error.source for error in built.apply(batch(id=["2", "01"])).errors] == ["in.csv:3"]


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ("absent.yaml", "there is no file 'absent.yaml'"),
        ("{fields: [{name: a, anonymize: {method: sha256}}]}", "does not apply 'anonymize'"),
        ("{fields: [{name: a, target: b}]}", "does not apply 'target'"),
        ("{fields: [{name: a}], foreignKeys: [{fields: a, reference: {fields: a}}]}", "does not check 'foreignKeys'"),
        ("{fields: [{name: a, constraints: {minimum: 1}}]}", "has no constraint 'minimum'"),
    ],
)
def test_a_schema_is_checked_before_data_flows(step, schema, problem):
    with pytest.raises(CartageError, match=f"step.yaml:1: .*{problem}"):
        step(f"schema: {schema}")


def test_unique_holds_over_batches(step, batch):
    built = step("unique: [a, b]")
    first = built.apply(batch(a=["1", "1", "11", "", ""], b=["11", "11", "1", None, ""]))
    second = built.apply(batch(a=["2", "1"], b=["2", "11"]))
    assert (list(first.records.positions), list(second.records.positions)) == ([0, 2, 3, 4], [0])
    assert second.errors[0].message == "'a', 'b': '1', '11' repeats an earlier record"
    assert second.errors[0].cause == "'a', 'b' repeats an earlier record"


def test_unique_compares_numbers_by_value(step):
    built = step("unique: n")
    kept = [len(built.apply(Batch.of([{"n": n}])).records) for n in (Decimal("10.50"), 10.5, 10, Decimal("10.0"), 100)]
    assert kept == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    "text",
    ["unique: tax", "lookup: {field: tax, values: {a: b}}", "schema: {fields: [{name: tax, type: integer}]}"],
)
def test_no_message_quotes_a_withheld_value(step, batch, text):
    built = step(text, withheld={"TAX"})
    errors = built.apply(batch(tax=["123-45", "123-45"])).errors
    said = [text for error in errors for text in (error.message, error.cause)]
    assert said and "123" not in str([said, getattr(built, "summary", list)()])
