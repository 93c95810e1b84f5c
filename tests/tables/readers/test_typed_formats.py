import datetime as dt
import io

import polars as pl
import pytest


def test_json_lines_keep_types_and_lines(read):
    content = '\ufeff{"ID": 123456789012345678901234567890, "tags": [1, {"a": null}]}\r\n\n{"id": "007", "x": "\u2028"}'
    table = read(content, "t.jsonl", expected=["id"])
    assert table.rows == [
        {"id": 123456789012345678901234567890, "tags": [1, {"a": None}]},
        {"id": "007", "x": "\u2028"},
    ]
    assert (table.columns, table.lines) == (["id", "tags", "x"], [1, 3])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"a": "secret', "the line is not valid JSON"),
        ('{"a": "\\ud800"}', "the line is not valid JSON"),
        ('"secret"', "the line is not a JSON object"),
        ('{"a": 1, "a": 2}', "an object has the same key twice"),
        ('{"a":' * 70 + "1" + "}" * 70, "the line is nested more than 64 levels deep"),
        ("[" * 100_000, "the line is nested more than 64 levels deep"),
    ],
    ids=range(6),
)
def test_a_bad_json_line_is_a_reject(read, line, cause):
    table = read(f'{{"a": 1}}\n{line}\n{{"a": 3}}\n', "t.ndjson")
    assert table.rows == [{"a": 1}, {"a": 3}]
    assert [(fault.source, fault.message) for fault in table.faults] == [("t.ndjson:2", cause)]


def test_a_json_array_is_not_json_lines(refusal):
    assert "a JSON document, not JSON Lines" in refusal('[\n  {"a": 1}\n]', "t.jsonl")


def test_parquet_keeps_its_types(read, refusal):
    stream = io.BytesIO()
    pl.DataFrame({"ID ": [1, None], "day": [dt.date(2026, 1, 2), None]}).write_parquet(stream)
    table = read(stream.getvalue(), "t.parquet", expected=["id"])
    assert (table.rows, table.lines) == ([{"id": 1, "day": dt.date(2026, 1, 2)}, {"id": None, "day": None}], [1, 2])
    assert "t.parquet: not a readable Parquet file" in refusal(stream.getvalue()[:-5], "t.parquet")
