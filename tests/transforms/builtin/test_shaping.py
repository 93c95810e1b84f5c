import datetime as dt
from decimal import Decimal

import polars as pl
import pytest

from cartage_core.config.project.steps import StepSpec
from cartage_core.config.yaml.model import parse
from cartage_core.errors import CartageError
from cartage_core.records import Batch

ON_A = [
    "rename: {a: z}",
    "select: [a]",
    "trim: [a]",
    "defaults: {a: x}",
    "schema: {fields: [{name: a}]}",
    "lookup: {field: a, values: {x: y}}",
    "unique: a",
    "anonymize: {a: {method: sha256}}",
]


def test_rename_swaps_and_keeps_the_order(step, batch):
    result = step("rename: {a: b, b: a}").apply(batch(a=["1"], b=["2"], c=["3"]))
    assert list(result.records[0].items()) == [("b", "1"), ("a", "2"), ("c", "3"), ("_source", "in.csv:2")]


@pytest.mark.parametrize("taken", ["b", "_source"])
def test_rename_overwrites_nothing(step, batch, taken):
    with pytest.raises(CartageError, match=f"step.yaml:1: renaming 'a' would overwrite the field '{taken}'"):
        step(f"rename: {{a: {taken}}}").apply(batch(a=["1"], b=["2"]))


def test_select_orders_and_respells(step, batch):
    result = step("select: [c, a]").apply(batch(**{" A ": ["1"], "b": ["2"], "c": ["3"]}))
    assert list(result.records[0].items()) == [("c", "3"), ("a", "1"), ("_source", "in.csv:2")]


def test_trim_all_text_or_some(step, batch):
    data = batch(a=[" x\u00a0", None], b=["\ty ", " "], n=[1, 2])
    assert step("trim: true").apply(data).records.frame.rows() == [("x", "y", 1), (None, "", 2)]
    assert step("trim: [A]").apply(data).records.frame.rows() == [("x", "\ty ", 1), (None, " ", 2)]


def test_defaults_take_the_type_of_the_field(step, batch):
    data = batch(
        plant=["", None, "1"],
        n=[None, 0, 2],
        price=[None, Decimal(1), Decimal(2)],
        day=[None, dt.date(2020, 1, 1), None],
        on=[None, False, None],
    )
    filled = step("defaults: {plant: 0010, n: 7, price: 1.25, day: '2026-12-31', on: true}").apply(data).records
    assert filled.frame.row(0) == ("0010", 7, Decimal("1.25"), dt.date(2026, 12, 31), True)
    assert filled.frame.row(1) == ("0010", 0, 1, dt.date(2020, 1, 1), False)


@pytest.mark.parametrize("default", ["1.5", "none"])
def test_a_default_that_does_not_fit_stops(step, batch, default):
    with pytest.raises(CartageError, match="the default of 'n' does not fit"):
        step(f"defaults: {{n: {default}}}").apply(batch(n=[None, 1]))


def test_an_optional_default_adds_the_field(step, batch):
    result = step("{defaults: {plant: 1000}, optional: plant}").apply(batch(a=["1"]))
    assert list(result.records[0].items()) == [("a", "1"), ("plant", "1000"), ("_source", "in.csv:2")]


@pytest.mark.parametrize("text", ON_A)
def test_an_absent_field_stops_with_a_suggestion(step, batch, text):
    with pytest.raises(CartageError, match=r"step.yaml:1: .* 'a', which in.csv does not have.*\nDid you mean 'aa'"):
        step(text).apply(batch(aa=["x"]))


@pytest.mark.parametrize("text", ON_A)
def test_an_optional_field_may_be_absent(step, batch, text):
    result = step(f"{text}\noptional: [a]").apply(batch(b=["x", "y"]))
    assert (len(result.records), result.errors) == (2, [])


@pytest.mark.parametrize("text", ON_A)
def test_names_match_despite_case_and_spaces(step, batch, text):
    clean, untidy = (step(text).apply(batch(**{name: ["x"]})).records for name in ("a", " A "))
    assert untidy.frame.rows() == clean.frame.rows()
    assert list(untidy.positions) == [0]


@pytest.mark.parametrize("text", ON_A)
def test_an_empty_batch_passes(step, batch, text):
    assert not step(text).apply(batch(a=["x"]).take([])).records


@pytest.mark.parametrize("text", [text for text in ON_A if "select" not in text])
def test_other_fields_of_dicts_stay_as_they_are(step, text):
    built, zone = step(text), dt.timezone(dt.timedelta(hours=2))
    others = [{"n": Decimal("1.5"), "at": dt.datetime(2026, 1, 1, tzinfo=zone), "tags": [1]}, {"n": Decimal("2.250")}]
    records = built.apply(Batch.of([{"a": "x", **others[0]}, others[1]])).records
    assert repr([{key: row[key] for key in row if key not in "az"} for row in records]) == repr(others)
    assert len(built.apply(Batch.of([{"n": 1}])).records) == 1  # dicts may leave out a field that earlier ones had


def test_an_ambiguous_name_stops(step, batch):
    with pytest.raises(CartageError, match="'name' could mean any of 'Name', 'NAME'"):
        step("unique: name").apply(batch(Name=["x"], NAME=["y"]))


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"trim": False}, "true or a list"),
        ({"trim": True, "select": "a"}, "exactly one thing"),
        ({"rename": {"a": "c", "b": "c"}}, "two fields would be called 'c'"),
        ({"unique": "a", "with": {"x": 1}}, "takes no 'with'"),
        ({"map": "m:f", "optional": "a"}, "takes no 'optional'"),
        ({"defaults": {"a": [1]}}, "a single value"),
        ({"schema": ["a"]}, "a file or a mapping"),
        ({"lookup": {"field": "a"}}, "one of 'values', 'file', 'source' and 'pipeline'"),
        ({"lookup": {"field": "a", "valus": {}}}, "Did you mean 'values'"),
        ({"lookup": {"field": "a", "values": {}, "to": "b"}}, "'to' has no meaning"),
        ({"lookup": {"field": ["a", "b"], "file": "f"}}, "several fields"),
        ({"lookup": {"field": "a", "file": "f", "from": ["a", "b"]}}, "differ in length"),
        ({"lookup": {"field": "a", "file": "f", "default": "", "unmapped": "keep"}}, "either 'default' or"),
        ({"anonymize": {"a": {"method": "sha265"}}}, "Did you mean 'sha256'"),
    ],
)
def test_mistakes_in_the_yaml(spec, problem):
    with pytest.raises(CartageError, match=problem):
        parse(StepSpec, spec, "a step")


def test_trim_strips_a_dictionary_column(step, batch):
    result = step("trim: true").apply(batch(uom=pl.Series([" EA "], dtype=pl.Categorical)))
    assert result.records[0]["uom"] == "EA"


@pytest.mark.parametrize(
    ("value", "default"), [(dt.date(2026, 1, 1), "5"), (dt.date(2026, 1, 1), "2026-01-02 03:04:05"), (False, "2")]
)
def test_a_default_is_not_forced_into_its_fields_type(step, batch, value, default):
    with pytest.raises(CartageError, match="does not fit"):
        step(f"defaults: {{a: {default}}}").apply(batch(a=[value, None]))
