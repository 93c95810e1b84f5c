from decimal import Decimal

import pytest

from cartage_core.errors import CartageError, FatalRunError
from cartage_core.records import Batch


@pytest.fixture
def frame_step(step, workspace):
    def build(body, more="", **context):
        workspace.write("mine.py", f"import polars as pl\n\ndef f(frame, n=1):\n    return {body}\n")
        return step(f"frame: mine:f\n{more}", **context)

    return build


@pytest.mark.parametrize(
    ("body", "lines", "filtered", "added"),
    [
        ("frame.with_columns(b=n)", [2, 3, 4], 0, 0),
        ("frame.lazy().filter(pl.col.a > n).sort('a', descending=True)", [4, 3], 1, 0),
        ("pl.concat([frame.head(1), frame.head(1)])", [2, 2], 2, 1),
        ("frame.select(pl.col.a.sum())", [None], 2, 0),
        ("frame.drop('_source').reverse()", [None] * 3, 0, 0),
        ("frame.clear()", [], 3, 0),
    ],
)
def test_rows_stay_tied_to_their_lines(frame_step, batch, body, lines, filtered, added):
    result = frame_step(body).apply(batch(a=[1, 2, 3]))
    assert [row.get("_source") for row in result.records] == [line and f"in.csv:{line}" for line in lines]
    assert (result.filtered, result.added) == (filtered, added)


def test_dicts_from_dlt_keep_their_other_fields_and_their_origin(frame_step):
    rows = [{"a": 1, "p": Decimal("1.5"), "tags": {"x": 1}}, {"a": 2, "p": Decimal("2.25")}]
    records = frame_step("frame.with_columns(pl.col.a * n).reverse()", "with: {n: 10}").apply(Batch.of(rows)).records
    assert repr(records.rows) == repr([rows[1] | {"a": 20}, rows[0] | {"a": 10}])
    assert list(records.positions) == [1, 0]


@pytest.mark.parametrize(
    ("body", "problem"), [("frame['b']", "mine:f: ColumnNotFoundError"), ("None", "mine:f returned NoneType")]
)
def test_a_failure_stops_the_run(frame_step, batch, body, problem):
    with pytest.raises(FatalRunError, match=f"step.yaml:1: {problem}"):
        frame_step(body).apply(batch(a=[1]))


def test_a_failure_quotes_no_withheld_value(frame_step, batch):
    with pytest.raises(FatalRunError) as raised:
        frame_step("frame.cast({'tax': int})", withheld={"tax"}).apply(batch(tax=["123-45"]))
    assert "123-45" not in str(raised.value) and raised.value.__cause__ is None


def test_with_must_fit(frame_step):
    with pytest.raises(CartageError, match="'with' does not fit mine:f"):
        frame_step("frame", "with: {m: 1}")
