import datetime as dt
import json
from decimal import Decimal

import polars as pl
import pytest

from cartage_core.errors import CartageError
from cartage_core.records import Batch
from cartage_core.transforms.expressions.functions import FUNCTIONS
from tests.support.needs import REPOSITORY

D = Decimal
ROW = {
    "t": "0010",
    "name": "O'Neil straße",
    "blank": "",
    "none": None,
    "n": D("12345678901.125"),
    "i": 7,
    "f": 0.1,
    "day": dt.date(2026, 1, 31),
    "Net price": "1,50",
}


def derive(step, records, expression):
    return step(f"derive: {{x: {json.dumps(expression)}}}").apply(records)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("t", "0010"),
        ("t || '-' || i || '-' || n || none", "0010-7-12345678901.125"),
        ("upper(NAME) || initcap('ab') || lower('C') || reverse('ab')", "O'NEIL STRASSEAbcba"),
        ("concat_ws('/', t, blank, none, i) || concat(none, t)", "0010/70010"),
        ("coalesce(blank, none, t)", "0010"),
        ("nullif(t, '0010')", None),
        ("lpad(i, 3, '0') || rpad(t, 5) || ltrim(t, '0') || trim(both '0' from t) || rtrim(t, '0')", "0070010 101001"),
        ("left(t, i - 4) || right(t, 1) || substr(name, 3, 2) || substring(t from 4)", "0010Ne0"),
        ("split_part(name, '''', 1) || replace(name, '.', '!') || regexp_replace(t, '^0+', '')", "OO'Neil straße10"),
        ("length(name) - strpos(name, 'N') - position('1' in t) - 10", -3),
        ("name like 'O''N%' and name not like 'o%' and name ilike 'o%' and t ~ '^0+10$'", True),
        ("starts_with(t, '00') and not ends_with(t, '1') and regexp_like(name, 'NEIL', 'i')", True),
        ("blank is null and none is null and t is not null and none = '' and none in ('', 'a')", True),
        ("i in (1, 7.0) and i not in (1, 2) and n between 1 and 2e10 and i is distinct from null", True),
        ("case t when '10' then 'a' when '0010' then 'b' end", "b"),
        ("if(i > 7, 1, 2.5)", D("2.5")),
        ("greatest(i, 7.5) + least(i, 1)", D("8.5")),
        ("0.1 + 0.2", D("0.3")),
        ("f * 3", D("0.3")),
        ("n * 1.19", D("14691357892.33875")),
        ("n * 1000.001 * 1000.001", D("12345703592495147.928901125")),
        ("i / 2", D("3.5")),
        ("-i % 4", -3),
        ("round(n, 2)", D("12345678901.13")),
        ("round(-2.5) + round(149, -2) + trunc(-1.99, 1)", D("95.1")),
        ("floor(-1.5) + ceil(1.5) + abs(-i) + sign(-n)", D(6)),
        ("t::int + 1", 11),
        ("""cast(replace("Net price", ',', '.') as decimal(3, 2))""", D("1.5")),
        ("cast(i / 3 as decimal(5, 2))", D("2.33")),
        ("cast(blank as decimal)", None),
        ("try_cast(name as int)", None),
        ("cast('TRUE' as boolean)", True),
        ("day + interval '1 month'", dt.date(2026, 2, 28)),
        ("day - date('01.01.2026', '%d.%m.%Y') + extract(year from day)", 2056),
        ("strftime(day - interval '1' day, '%Y%m%d')", "20260130"),
        ("day > '2026-01-30' and day < cast('2026-01-31 00:00:01' as timestamp) and day = date '2026-01-31'", True),
    ],
)
def test_values(step, batch, expression, value):
    result = derive(step, batch(**{name: [cell, cell] for name, cell in ROW.items()}), expression)
    assert result.errors == []
    assert [(row["x"], type(row["x"])) for row in result.records] == [(value, type(value))] * 2


@pytest.mark.parametrize(
    ("expression", "good", "bad", "reason"),
    [
        ("cast(a as decimal)", "1.5", "1,5", "not a number"),
        ("cast(a as decimal)", "1.5", "0.1234567890123456789", "not a number"),
        ("cast(a as decimal)", "1.5", "1" * 21, "over 20 digits"),
        ("cast(a as decimal(5, 2))", "1.230", "1.239", "over 2 decimals"),
        ("cast(a as decimal(5, 2))", "999.99", "1000", "over 5 digits"),
        ("cast(a as int)", "2.0", "2.5", "not whole"),
        ("1 / a", 2, 0, "divides by zero"),
        ("1 % a", 2, 0, "divides by zero"),
        ("a + 1", 1, 2**63 - 1, "too large"),
        ("a * a", D(2), D(10**11), "too large"),
        ("a * 20 + a * 80", D(2), D(10**18), "too large"),
        ("a + 1", 1.0, float("nan"), "not finite"),
        ("lpad(a, 3, '0')", "1", "1234", "over 3 characters"),
        ("date(a)", "2026-02-28", "2026-02-30", "not a date"),
        ("date(a, '%d.%m.%Y')", "1.2.2026", "1.2.26", "not a date"),
        ("date(a, '%d%m%Y')", "01122026", "1122026", "not a date"),
        ("case when a <> 'n/a' then cast(a as int) end", "n/a", "x", "not a number"),
    ],
)
def test_a_row_that_fails_is_a_reject_and_the_others_go_on(step, batch, expression, good, bad, reason):
    result = derive(step, batch(a=[good, bad, good, good, bad]), expression)
    assert [row["_source"] for row in result.records] == ["in.csv:2", "in.csv:4", "in.csv:5"]
    assert [(one.source, one.code) for one in result.errors] == [(f"in.csv:{n}", "expression_failed") for n in (3, 6)]
    assert reason in result.errors[0].cause and "('a': " in result.errors[0].message


@pytest.mark.parametrize(
    "expression",
    ["t = 10", "10 <> t", "t in ('1', 10)", "t between 1 and 20", "i = '7'", "t + t", "t * 2", "round(t)",
     "nullif(t, 10)", "coalesce(t, 0)", "case when i = 7 then t else 5 end", "greatest(t, 1)", "day > 5", "not t",
     "(i = 7) = 1"],
)  # fmt: skip
def test_text_is_never_taken_for_a_number(step, batch, expression):
    with pytest.raises(CartageError, match=r"step.yaml:1: the expression (compares|calculates|mixes|has)"):
        derive(step, batch(**{name: [cell] for name, cell in ROW.items()}), expression)


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("a in (select a from read_csv('data/a.csv'))", "cannot use"),
        ("a = (select 1)", "cannot use"),
        ("exists (select 1)", "cannot use"),
        ("select 1", "cannot use"),
        ("read_csv('data/a.csv') = 1", "no function 'read_csv'"),
        ("sum(a) > 1", "no function 'sum'"),
        ("row_number() over () = 1", "cannot use"),
        ("a > current_date", "cannot use"),
        ("uper(a) = 'A'", "Did you mean 'upper'"),
        ("upper(a, b) = 'A'", "cannot take 2"),
        ("lpad(a, b) = 'A'", "argument 2 of 'lpad'"),
        ("a = 1; b = 2", "not one expression"),
        ("", "not one expression"),
        ("net price", "double quotes"),
        ("a = 'x", "not an SQL expression"),
        ("a = ", "not an SQL expression"),
        ("a = null", "IS NULL"),
        ("a ~ '('", "'regexp_like' cannot take"),
        ("upper(a) > 5", "compares text with a number"),
        ("upper(a)", "in place of a condition"),
        ("a > date '2026-02-30'", "fails for any row"),
        ("a::blob = b", "The types are"),
        ("a > 1e30", "too long"),
        pytest.param(" or ".join(["a = 1"] * 500), "levels deep", id="deep"),
    ],
)
def test_mistakes_show_without_data(step, expression, problem):
    with pytest.raises(CartageError, match=problem) as caught:
        step(f"where: {json.dumps(expression)}")
    assert str(caught.value).startswith("step.yaml:1: ")


def test_where_accounts_for_every_row(step, batch):
    records = batch(deleted=["X", "", None, "", "X"], amount=[1, 2, 3, None, None])
    result = step("""where: "deleted <> 'X' and amount > 0" """).apply(records)
    assert ([row["amount"] for row in result.records], result.filtered) == ([2, 3], 2)
    assert [(error.source, error.message) for error in result.errors] == [
        ("in.csv:5", "'where' cannot decide: the condition is null ('deleted', 'amount': '', '')")
    ]


def test_dicts_whose_values_are_all_null_or_of_mixed_types(step):
    built = step("""where: "flag <> 'X' and amount > 1" """)
    result = built.apply(Batch.of([{"flag": None, "amount": amount} for amount in (1, 1.5, D("2.25"))]))
    assert (len(result.records), result.filtered) == (2, 1)
    assert len(built.apply(Batch.of([{"flag": None, "amount": None}])).errors) == 1


def test_derived_fields_build_on_each_other_and_a_reject_has_its_first_cause(step, batch):
    built = step("derive: {Qty: 'qty::int', half: '10 / qty', nothing: 'null'}")
    result = built.apply(batch(qty=["4", "x", "0"]))
    assert result.records.rows == [{"qty": 4, "half": D("2.5"), "nothing": None, "_source": "in.csv:2"}]
    assert [(error.record["qty"], error.cause[:6]) for error in result.errors] == [("x", "'Qty' "), ("0", "'half'")]


def test_a_number_has_the_decimals_that_its_field_has_needed_so_far(step):
    built = step("derive: {x: 'case when a > 5 then a / 2 else 0 end'}")
    made = [built.apply(Batch.of(pl.DataFrame({"a": [a]}))).records[0]["x"] for a in (1, 9, 8)]
    assert list(map(repr, made)) == ["Decimal('0')", "Decimal('4.5')", "Decimal('4.0')"]


def test_drop(step, batch):
    assert step("drop: [B, c]\noptional: c").apply(batch(a=[1], b=[2])).records.rows == [
        {"a": 1, "_source": "in.csv:2"}
    ]
    for text, problem in {
        "drop: [a, b]": "every field",
        "drop: c": "does not have",
        "drop: _source": "no step",
    }.items():
        with pytest.raises(CartageError, match=problem):
            step(text).apply(batch(a=[1], b=[2]))


def test_the_manual_lists_every_function():
    page = (REPOSITORY / "docs/reference/steps.md").read_text(encoding="utf-8").lower()
    names = [name for name in FUNCTIONS if name.isidentifier()]
    assert [name for name in names if f"`{name}(" not in page and f"`{name}" not in page] == []


def test_bytes_are_hexadecimal_text_as_in_a_key(step, batch):
    records = batch(guid=[b"\x00\xffA"])
    assert derive(step, records, "upper(guid)").records.rows[0]["x"] == "00FF41"
    assert step("lookup: {field: guid, values: {00ff41: new}}").apply(records).records.rows[0]["guid"] == "new"
