import datetime as dt
import json

import dlt
import pandas as pd
import pytest

from cartage_core.dlt_support.resources import as_source
from cartage_core.sources.dlt.items import batches

ROWS = [{"id": 1, "u": "2024-01-02", "note": None}, {"id": 2, "u": "2024-01-03T10:00:00Z", "note": "x"}]
LATER = {"id": 3, "u": "2024-02-01", "note": "y"}
CURSOR = {"cursor": "u", "initial": "2024-01-01"}
SAME = {"map": "erp:same"}


@pytest.fixture(autouse=True)
def _code(workspace):
    workspace.write("rows.json", json.dumps(ROWS))
    workspace.write(
        "erp.py",
        """
        import datetime as dt
        import json
        from pathlib import Path

        import dlt
        import pandas
        import pyarrow

        from cartage_core.errors import CartageError

        def stored():
            return json.loads(Path(__file__).with_name("rows.json").read_text())

        @dlt.resource(primary_key="id")
        def items(shape="dicts"):
            if shape == "dicts":
                yield from stored()
            else:
                yield {"list": list, "arrow": pyarrow.Table.from_pylist, "pandas": pandas.DataFrame}[shape](stored())

        @dlt.resource(write_disposition="merge", primary_key="id", columns={"note": {"data_type": "text"}})
        def merged():
            yield [{**row, "at": {"city": "Ulm"}, "tags": [1]} for row in stored()]

        @dlt.resource(columns={"id": {"data_type": "bigint", "nullable": False}, "u": {"data_type": "text"}})
        def reflected():
            yield pyarrow.Table.from_pylist(stored())

        @dlt.transformer
        def details(item):
            yield {"of": item["id"], "u": item["u"]}

        @dlt.source
        def both():
            parent = items()
            return parent, parent | details

        @dlt.resource
        def routed():
            for row in stored():
                yield dlt.mark.with_table_name(row, f"t{row['id']}")

        @dlt.resource
        def typed(shape, since=dlt.sources.incremental("at")):
            days = [dt.date(2024, 1, day) for day in (1, 2, 3)]
            rows = [{"n": d.day, "day": d, "at": dt.datetime(2024, 1, d.day, 9), "text": str(d)} for d in days]
            yield rows if shape == "list" else pyarrow.Table.from_pylist(rows)

        def wide():
            yield pyarrow.table({"n": pyarrow.array([10**50], pyarrow.decimal256(60, 0))})

        def many(count):
            row = {}
            for row["n"] in range(count):
                yield row

        def broken(how):
            yield {"id": 1}
            if how == "scalar":
                yield 5
            raise CartageError("the export is locked") if how == "ours" else OSError("line down")

        def nothing():
            pass

        def same(record):
            return record

        def not_two(record):
            assert record["id"] != 2 or record["note"] == "fixed"
            return record

        def sizes(records):
            return [{"size": len(records)}]
        """,
    )


def source(name, incremental=None, **arguments):
    return {
        "type": "dlt",
        "ref": f"erp:{name}",
        "with": arguments,
        **({"incremental": incremental} if incremental else {}),
    }


@pytest.mark.parametrize("engine", ["python", "dlt"])
@pytest.mark.parametrize("shape", ["dicts", "list", "arrow", "pandas"])
def test_items_reach_a_record_sink_unchanged(workspace, engine, shape):
    workspace.pipeline(source=source("items", shape=shape), engine=engine)
    assert workspace.run().counts("read", "ok") == (2, 2)
    assert workspace.jsonl("output/p.jsonl") == ROWS


def test_single_dicts_are_gathered(workspace):
    workspace.pipeline(source=source("many", count=1250) | {"batch_size": 300}, transforms=[{"batch": "erp:sizes"}])
    workspace.run()
    assert [row["size"] for row in workspace.jsonl("output/p.jsonl")] == [300, 300, 300, 300, 50]
    workspace.pipeline(source=source("many", count=3))
    workspace.run()
    assert workspace.jsonl("output/p.jsonl") == [{"n": 0}, {"n": 1}, {"n": 2}]


@pytest.mark.parametrize("shape", ["dicts", "arrow"])
@pytest.mark.parametrize("way", ["file", "untouched", "steps"])
def test_the_cursor_moves_only_with_a_real_run(warehouse, workspace, shape, way):
    reader = source("items", CURSOR, shape=shape)
    if way == "file":
        workspace.pipeline(source=reader)
    else:
        warehouse.pipeline(reader, [SAME] if way == "steps" else [], primary_key="u")
    assert warehouse.load()["ok"] == 2
    assert "2024-01-03T10:00:00Z" in workspace.cartage("state", "show", "p").out
    workspace.write("rows.json", json.dumps([*ROWS, LATER]))
    assert workspace.cartage("plan", "p", "--json").json["records"] == [LATER]
    assert warehouse.load("--dry-run")["read"] == 1
    assert [warehouse.load()["ok"], warehouse.load()["ok"], warehouse.load("--full-refresh")["ok"]] == [1, 0, 3]


@pytest.mark.parametrize(
    ("keys", "first", "second"),
    [
        ({"initial": 2}, [2, 3], []),
        ({"initial": 2, "range_start": "open"}, [3], []),
        ({"initial": 1, "end_value": 2}, [1], [1]),
        ({"initial": 1, "end_value": 2, "range_end": "closed", "row_order": "asc"}, [1, 2], [1, 2]),
        ({"initial": 2, "last_value_func": "min"}, [1, 2], []),
        ({"initial": 1, "lag": 1}, [1, 2, 3], [2, 3]),
        ({"primary_key": []}, [1, 2, 3], [3]),
        ({"cursor": "note", "on_cursor_value_missing": "exclude"}, [2, 3], []),
    ],
)
def test_every_incremental_key(workspace, keys, first, second):
    workspace.write("rows.json", json.dumps([*ROWS, LATER]))
    workspace.pipeline(source=source("items", {"cursor": "id", **keys}), engine="dlt")
    for expected in (first, second):
        assert workspace.run().json["read"] == len(expected)
        assert [row["id"] for row in workspace.jsonl("output/p.jsonl")] == (expected or first)


@pytest.mark.parametrize("shape", ["list", "arrow"])
@pytest.mark.parametrize(
    ("cursor", "initial"),
    [
        ("at", "2024-01-02"),
        ("at", dt.date(2024, 1, 2)),
        ("day", "2024-01-02"),
        ("text", dt.date(2024, 1, 2)),
        ("n", "2"),
    ],
)
def test_initial_takes_the_type_of_the_cursor(workspace, shape, cursor, initial):
    workspace.pipeline(source=source("typed", {"cursor": cursor, "initial": initial}, shape=shape), engine="dlt")
    assert [workspace.run().counts("read", "state_advanced") for _ in range(2)] == [(2, True), (0, True)]


def test_a_decimal_too_wide_for_polars(workspace):
    workspace.pipeline(source=source("wide"))
    workspace.run()
    assert str(10**50) in workspace.read("output/p.jsonl")


def test_rejects_hold_the_cursor_back(workspace):
    workspace.pipeline(source=source("items", CURSOR), transforms=[{"map": "erp:not_two"}], engine="dlt")
    assert [workspace.run().json["read"], workspace.run("--advance-state").json["read"]] == [2, 2]
    assert workspace.run().json["read"] == 0


def test_arrow_reaches_dlt_untouched(warehouse):
    warehouse.pipeline(source("items", shape="arrow"), table_name=None)
    warehouse.load()
    assert warehouse.types("raw.items") == {"id": "BIGINT", "u": "VARCHAR", "note": "VARCHAR"}


@pytest.mark.parametrize(("transforms", "nested"), [([], "at__city"), ([SAME], "at")])
def test_the_resources_hints_are_kept(warehouse, transforms, nested):
    warehouse.pipeline(source("merged"), transforms)
    warehouse.load()
    warehouse.load()
    assert warehouse.sql("select count(*) from raw.t") == [(2,)]
    assert nested in warehouse.types() and warehouse.types()["u"] == "VARCHAR"


def test_hints_of_fields_that_steps_change_are_dropped(warehouse):
    warehouse.pipeline(source("reflected"), [{"select": ["id"]}, {"anonymize": {"id": {"method": "sha256"}}}])
    warehouse.load()
    assert warehouse.types() == dict.fromkeys(["id", "_dlt_load_id", "_dlt_id"], "VARCHAR")


@pytest.mark.parametrize("transforms", [[], [SAME]])
def test_a_parent_and_its_transformer_each_get_a_table(warehouse, transforms):
    warehouse.pipeline(source("both", CURSOR), transforms, table_name=None)
    assert [warehouse.load()["ok"], warehouse.load()["ok"]] == [4, 0]
    assert warehouse.sql('select count(*) from raw.items join raw.details on id = "of"') == [(2,)]


def test_a_retry_adds_to_the_table_that_the_record_was_meant_for(warehouse, workspace):
    warehouse.pipeline(source("routed"), [{"map": "erp:not_two"}], table_name=None, write_disposition="replace")
    assert workspace.run().counts("ok", "rejected") == (1, 1)
    warehouse.pipeline(source("routed"), [SAME], table_name=None, write_disposition="replace")
    ran = workspace.cartage("retry", "p")
    assert ran.code == 0, ran.text
    assert warehouse.sql("select t1.id, t2.id from raw.t1, raw.t2") == [(1, 2)]


@pytest.mark.parametrize("way", ["file", "untouched", "steps"])
@pytest.mark.parametrize(
    ("how", "code", "text"), [("ours", 2, "the export is locked"), ("theirs", 3, "failed: OSError: line down")]
)
def test_a_source_that_fails_loads_nothing(warehouse, workspace, way, how, code, text):
    if way == "file":
        workspace.pipeline(source=source("broken", how=how))
    else:
        warehouse.pipeline(source("broken", how=how), [SAME] if way == "steps" else [])
    ran = workspace.cartage("run", "p")
    assert (ran.code, text in ran.text, "pipe `" in ran.text) == (code, True, False), ran.text
    assert not list(workspace.root.glob("output/*")) and not list(workspace.root.rglob("dlt.tar.gz"))


@pytest.mark.parametrize(
    ("reader", "text"),
    [(source("nothing"), "returned NoneType"), (source("broken", how="scalar"), "yielded int, which is not a record")],
)
def test_what_is_no_record_is_refused(workspace, reader, text):
    workspace.pipeline(source=reader)
    assert text in workspace.cartage("run", "p").text


@pytest.mark.parametrize(
    ("item", "rows"),
    [
        (pd.DataFrame({"code": ["a", 3, None]}), [{"code": "a"}, {"code": 3}, {"code": None}]),
        (pd.DataFrame({"code": [3, "a"], "kg": [1.5, None]}), [{"code": 3, "kg": 1.5}, {"code": "a", "kg": None}]),
        ({2026: 5, "plant": "a"}, [{"2026": 5, "plant": "a"}]),
    ],
)
def test_mixed_columns_and_numbers_as_names_become_records(item, rows):
    [batch] = batches(as_source([dlt.resource([item], name="r")], "s"), 100)
    assert batch.rows == rows
