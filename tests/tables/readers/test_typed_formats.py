import datetime as dt
import io
import json
import uuid
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cartage_core.sap.values import as_text
from cartage_core.state.hashing import row_digest
from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.long_numbers import read_decimal
from cartage_core.tables.read import read_table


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
        ('{"a": 1e999999999}', "a number has more than 4,300 digits"),
        ('{"a": ' + "1" * 5000 + "}", "a number has more than 4,300 digits"),
    ],
    ids=range(8),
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


def parquet(table, **options):
    stream = io.BytesIO()
    pq.write_table(pa.table(table), stream, **options)
    return stream.getvalue()


@pytest.mark.parametrize("store_schema", [True, False])
def test_parquet_int96_times_reach_the_year_9999(read, store_schema):
    times = [dt.datetime(9999, 12, 31, 23, 59, 59, 999999), dt.datetime(2026, 1, 2, 3, 4, 5), dt.datetime(1, 1, 1)]
    content = parquet({"at": times}, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert read(content, "t.parquet").cells == [[time] for time in times]


def test_parquet_uuids_are_their_usual_text(read):
    text, stream = "95ecc380-afe9-11e4-9b6c-751b66dd541e", io.BytesIO()
    ids = pa.array([uuid.UUID(text).bytes, None], pa.uuid())
    table = {"a": ids, "b": pa.ListArray.from_arrays([0, 2, 2], ids), "c": pa.StructArray.from_arrays([ids], ["id"])}
    pq.write_table(pa.table(table), stream, store_schema=False)
    assert read(stream.getvalue(), "t.parquet").cells == [[text, [text, None], {"id": text}], [None, [], {"id": None}]]


def test_parquet_batches_are_sized_by_bytes(tmp_path):
    text = pa.DictionaryArray.from_arrays([0] * 100 + [1] * 20_000, ["", "x" * 2000])
    (tmp_path / "t").write_bytes(parquet({"text": text}, store_schema=False))
    batches = list(read_table(tmp_path / "t", "t.parquet", ReadOptions()).batches())
    assert [line for batch in batches for line in batch.origin.lines] == list(range(1, 20_101))
    assert max(map(len, batches)) * 2000 < 17 * 2**20


@pytest.mark.parametrize("number", ["2.1", "1.50", "1e3", "-0.0", "0.30000000000000004", "1E-7", "1.5e300", "7"])
def test_a_json_number_that_a_float_holds_is_the_same_value_and_hash_as_before(read, number):
    (row,) = read(f'{{"n": {number}}}', "t.jsonl").rows
    assert (repr(row["n"]), row_digest(row)) == (repr(json.loads(number)), row_digest({"n": json.loads(number)}))


LONG = ["12345678901234567.89", "0.123456789012345678", "1" * 50, "1." + "1" * 50, "1E+400", "1E-400", "2.1"]


@pytest.mark.parametrize("source", ["jsonl", "json"])
@pytest.mark.parametrize("format", ["jsonl", "json", "csv", "xml", "xlsx", "parquet"])
def test_long_json_numbers_reach_every_file(workspace, read, source, format):
    lines = [f'{{"n": {number}, "inner": [{number}], "none": null}}' for number in LONG]
    workspace.write(f"data/a.{source}", "\n".join(lines) if source == "jsonl" else f"[{','.join(lines)}]")
    workspace.pipeline(
        source={"connection": "files", "path": "a.*"}, destination={"connection": "exports", "format": format}
    )
    assert workspace.run().code == 0
    rows = read((workspace.root / f"output/p.{format}").read_bytes(), f"t.{format}").rows
    assert [str(row["n"]) for row in rows] == LONG
    assert all(number in str(row.get("inner") or row["inner.item"]) for number, row in zip(LONG, rows, strict=True))
    assert not (format.startswith("json") and any(isinstance(row["n"], str) for row in rows))


def test_long_json_numbers_reach_sap():
    assert [as_text(read_decimal(number)) for number in LONG[:2]] == LONG[:2]


def parquet_of(**columns):
    pq.write_table(pa.table(columns), stream := io.BytesIO())
    return stream.getvalue()


def test_parquet_types_that_polars_lacks_keep_their_value(read):
    long, noon = Decimal("1" * 50 + ".25"), dt.datetime(2026, 1, 1, 12, tzinfo=dt.UTC)
    content = parquet_of(
        long=pa.array([long], pa.decimal256(76, 2)),
        inner=pa.array([[long]], pa.list_(pa.decimal256(76, 2))),
        time=pa.array([noon], pa.timestamp("ms", "+05:30")),
    )
    assert read(content, "t.parquet").rows == [{"long": str(long), "inner": [str(long)], "time": noon}]


def test_a_parquet_date_of_infinity_is_a_reject(read):
    days, times = pa.array([0, 2**31 - 1, None], pa.date32()), pa.array([None, 0, 2**63 - 1], pa.timestamp("us"))
    table = read(parquet_of(day=days, time=times), "t.parquet")
    assert table.rows == [{"day": dt.date(1970, 1, 1), "time": None}]
    assert [(fault.source, fault.original) for fault in table.faults] == [
        ("t.parquet:2", {"day": "2147483647", "time": "1970-01-01 00:00:00"}),
        ("t.parquet:3", {"day": "", "time": str(2**63 - 1)}),
    ]
