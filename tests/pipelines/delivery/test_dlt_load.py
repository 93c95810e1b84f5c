"""What a rerun hands to dlt."""

import duckdb
import pytest

FEED = """
    import dlt

    def tables(other, order):
        events = dlt.resource([{"n": 1}, {"n": 2}], name="events", write_disposition="append")
        lands = dlt.resource([{"n": 1}, {"n": 0}], name="lands", write_disposition=other, primary_key="n")
        return [events, lands][::order]

    def check(record):
        return record | {"inverse": 1 / record["n"]}
"""


@pytest.mark.parametrize(("other", "order"), [("replace", 1), ("merge", 1), ("merge", -1)])
def test_each_table_goes_by_its_own_disposition(workspace, other, order):
    workspace.write("feed.py", FEED)
    workspace.connection("wh", "dlt", destination="duckdb", credentials="wh.duckdb")
    source = {"type": "dlt", "ref": "feed:tables", "with": {"other": other, "order": order}}
    workspace.pipeline(
        engine="dlt", source=source, transforms=[{"map": "feed:check"}], destination={"connection": "wh"}
    )
    assert [workspace.run().code for _ in range(2)] == [1, 1]
    with duckdb.connect(workspace.root / "wh.duckdb") as database:
        rows = [database.sql(f"select n from p.{table} order by n").fetchall() for table in ("events", "lands")]
    assert rows == [[(1,), (2,)], [(1,)]]
