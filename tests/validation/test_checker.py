import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import polars as pl
import pytest

from cartage_core.config.package.table_schema import load_schema
from cartage_core.errors import CartageError
from cartage_core.validation import keys, pattern
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.inference import TypeInference

GERMAN = "decimalChar: ',', groupChar: '.'"


@pytest.fixture
def checker(tmp_path):
    def make(field, parse=False):
        (tmp_path / "s.yaml").write_text(f"fields:\n- {{name: a, {field}}}\n")
        return TableChecker(load_schema("s.yaml", tmp_path), parse=parse)

    return make


def column(*cells):
    return pl.DataFrame({"a": cells}, schema={"a": pl.String})


def found(checked):
    return sorted((row, finding.code) for finding in checked.findings for row in finding.rows)


@pytest.mark.parametrize(
    ("field", "cell", "value"),
    [
        (f"type: number, {GERMAN}", "1.234,50", Decimal("1234.50")),
        (f"type: number, {GERMAN}", " -1.234,5 ", Decimal("-1234.5")),
        (f"type: number, {GERMAN}, bareNumber: false", "1.234,50 €", Decimal("1234.50")),
        ("type: number", "12345678901234567890.123456789", Decimal("12345678901234567890.123456789")),
        ("type: number", "1e-3", Decimal("0.001")),
        ("type: integer, groupChar: '.'", "1.001", 1001),
        ("type: integer, groupChar: '.'", " 1.001", 1001),
        (f"type: number, {GERMAN}", "1.234,50-", Decimal("-1234.50")),
        (f"type: number, {GERMAN}", "  1.234,50- ", Decimal("-1234.50")),
        ("type: number, floatNumber: true", "1.5-", Decimal("-1.5")),
        ("type: integer", "7-", -7),
        ("type: integer, missingValues: ['1-']", "1-", None),
        ("type: number, bareNumber: false", "$.50", Decimal("0.50")),
        ("type: number, bareNumber: false", "Rs.50", Decimal("50")),
        ("type: integer, bareNumber: false", "12 T-Shirts (net)", 12),
        ("type: date, format: '%Y%m%d'", "00010101", dt.date(1, 1, 1)),
        ("type: date, format: '%d%b%Y'", "1JAN2026", dt.date(2026, 1, 1)),
        ("type: datetime, format: '%d.%m.%y %H%M%z'", "1.2.26 0304+0100", dt.datetime(2026, 2, 1, 2, 4)),
        ("type: integer", "007", 7),
        ("type: string", "007", "007"),
        ("type: date, format: '%d.%m.%Y'", "31.12.2026", dt.date(2026, 12, 31)),
        ("type: date, format: '%d.%m.%Y'", "1.2.2026", dt.date(2026, 2, 1)),
        ("type: datetime", "2026-01-02T03:04:05", dt.datetime(2026, 1, 2, 3, 4, 5)),
        ("type: datetime", "2026-01-02T03:04:05.5+01:00", dt.datetime(2026, 1, 2, 2, 4, 5, 500000)),
        ("type: time", "03:04:05", dt.time(3, 4, 5)),
        ("type: boolean, trueValues: [Ja], falseValues: [Nein]", "Nein", False),
        ("type: year", "2026", 2026),
        ("type: duration", "PT5M", "PT5M"),
        ("type: integer, missingValues: [NA]", "NA", None),
    ],
)
def test_parses_exactly(checker, field, cell, value):
    checked = checker(field, parse=True).check(column(cell, None))
    assert (repr(checked.frame["a"].to_list()), checked.findings) == (repr([value, None]), [])


@pytest.mark.parametrize(
    ("field", "cell"),
    [
        (f"type: number, {GERMAN}", "1.5"),
        (f"type: number, {GERMAN}", "1,234.50"),
        ("type: number", "-1-"),
        (f"type: number, {GERMAN}", "12,-"),
        ("type: date, format: '%Y%m%d'", "202612"),
        ("type: date, format: '%Y%m%d'", "202612 1"),
        ("type: date, format: '%d%m%Y'", "1122026"),
        ("type: date, format: '%y%j'", "2612"),
        ("type: time, format: '%H%M%S'", "12345"),
        ("type: datetime, format: '%Y-%m-%d %H%M'", "2026-01-02 123"),
        ("type: number", "NaN"),
        ("type: number", "1e999999999"),
        ("type: number", "0." + "1" * 19),
        ("type: integer", str(2**63)),
        ("type: integer, groupChar: '.'", "1.5"),
        ("type: time", "03:04:05+01:00"),
    ],
)
def test_parsing_refuses_what_it_would_change(checker, field, cell):
    checked = checker(field, parse=True).check(column(cell))
    assert (checked.frame["a"].to_list(), found(checked)) == ([None], [(0, "type-error")])


@pytest.mark.parametrize("kind", ["number", "integer"])
def test_text_around_a_number_never_hides_its_sign(checker, kind):
    kept = ["-12 €", "$-12", "EUR -12"]
    negative = [*kept, "12-", "12- EUR", "(12)", "($12)", "(12) EUR", "-$12", "\u221212", "- 12", "€ \u221212"]
    doubtful = ["12 CR", "12Cr.", "DR 12", "\u201312", "12 \u2014", "12.-", "12 - net", "(-12)", "<12>", "▲12", "--12"]
    doubtful += ["[12]", "(12", "12)"]
    field, cells = f"type: {kind}, bareNumber: false", column(*negative, *doubtful)
    parsed = checker(field, parse=True).check(cells)
    assert parsed.frame["a"].to_list() == [-12] * len(negative) + [None] * len(doubtful)
    assert found(parsed) == [(row, "type-error") for row in range(len(negative), len(cells))]
    assert found(checker(field).check(cells)) == [(row, "type-error") for row in range(len(kept), len(cells))]


def test_a_copied_cell_must_mean_the_same_to_other_readers(checker):
    assert found(checker(f"type: number, {GERMAN}").check(column("1.234,50-"))) == [(0, "type-error")]
    assert found(checker("type: date, format: '%Y%m%d'").check(column("202612", "20261201"))) == [(0, "type-error")]


@pytest.mark.parametrize(
    ("marks", "cell", "named"),
    [("", "1,5", True), ("", "1.234,50-", True), ("", "1,234.5", True), (GERMAN, "1.5", True), ("", "1.2.3", False)],
)
def test_a_refusal_names_decimal_char_where_that_would_mend_it(checker, marks, cell, named):
    (finding,) = checker(f"type: number, {marks}", parse=True).check(column(cell)).findings
    assert ("decimalChar" in finding.problem) == named


@pytest.mark.parametrize(
    ("field", "cell", "problem"),
    [
        ("constraints: {pattern: '([A-Za-z]+ ?)+'}", "Maschinenbau Mueller GmbH Stuttgart Nord.", "does not match"),
        ("constraints: {pattern: '(a|aa)+'}", "a" * 90 + "b", "takes too long"),
        ("type: array, arrayItem: {type: string, constraints: {pattern: '(a|aa)+'}}", f'["{"a" * 90}b"]', "too long"),
        ("type: array, arrayItem: {type: string, constraints: {pattern: a}}", '["a", "b"]', "breaks 'pattern'"),
        ("type: number, bareNumber: false", "1" + "x" * 10**6 + "1", "is too long"),
        ("format: uri", "a" * 10**6 + " ", "is too long"),
    ],
    ids=range(6),
)
def test_no_cell_hangs_a_check_even_in_a_thread(checker, monkeypatch, field, cell, problem):
    monkeypatch.setattr(pattern, "_SECONDS", 0.1)
    with ThreadPoolExecutor() as pool:
        (finding,) = pool.submit(checker(field).check, column(cell)).result().findings
    assert problem in finding.problem


def test_decimals_widen_and_never_round(checker):
    parser = checker("type: number", parse=True)
    assert [str(parser.check(column(cell)).frame.item()) for cell in ("1.5", "0.125", "2")] == ["1.5", "0.125", "2.000"]


def test_blank_rows_pass_in_a_file_but_not_as_records(checker):
    field, cells = "constraints: {required: true}", column("x", "")
    assert found(checker(field).check(cells)) == []
    assert found(checker(field, parse=True).check(cells)) == [(1, "constraint-error")]


def test_a_yaml_date_limits_a_field_of_any_format(checker):
    dates = checker("type: date, format: '%d/%m/%Y', constraints: {minimum: 2024-02-01}")
    assert found(dates.check(column("01/02/2024", "31/01/2024"))) == [(1, "constraint-error")]


def test_an_offset_against_a_limit_without_one_breaks_the_limit(checker):
    moments = checker("type: datetime, constraints: {minimum: '2024-01-01T00:00:00'}")
    assert found(moments.check(column("2025-01-01T00:00:00Z"))) == [(0, "constraint-error")]


@pytest.mark.parametrize(
    ("field", "problem"),
    [
        ("type: integer, constraints: {pattern: x}", "has no constraint 'pattern'"),
        ("constraints: {pattern: '('}", "not a regular expression"),
        ("type: date, constraints: {minimum: soon}", "the minimum of field 'a' is not a value of its type"),
        ("constraints: {pattern: '((a{999}){999}){999}'}", "more than 1,000,000 repeats"),
        ("required: true", "has no effect directly on a field"),
        ("format: emial", "field 'a' is not valid"),
    ],
)
def test_a_wrong_field_is_refused_before_any_data(checker, field, problem):
    with pytest.raises(CartageError, match=f"s.yaml:2: .*{problem}"):
        checker(field)


def test_repeats_are_found_across_runs_that_are_not_merged(checker, monkeypatch):
    monkeypatch.setattr(keys, "_LONGEST_RUN", 25)
    ids = checker("type: integer, constraints: {unique: true}")
    assert not any(ids.check(column(*map(str, range(start, start + 10)))).findings for start in range(0, 100, 10))
    assert found(ids.check(column("100", "03", "55", "99"))) == [(row, "unique-error") for row in (1, 2, 3)]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "-20", ""], "integer"),
        (["1", "0.5"], "number"),
        (["1234", "01234"], "string"),
        (["+5531999"], "string"),
        (["1" * 20], "string"),
        (["true", "FALSE"], "boolean"),
        (["2024-01-02"], "date"),
        (["2024-01-02", "soon"], "string"),
        ([""], "string"),
    ],
)
def test_inference_looks_at_every_batch(cells, kind):
    inference = TypeInference(["a"])
    for cell in cells:
        inference.see(column(cell))
    assert inference.field("a") == {"name": "a", "type": kind}
