"""Data that has a column named `_source`."""

import duckdb
import polars as pl
import pytest

from tests.support.assets import materialize

ROWS = [{"id": "1", "_source": "web"}, {"id": "2", "_source": "shop"}]
WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet", "xlsx": "write_excel"}
CODE = f"""
import pyarrow
def dicts():
    yield {ROWS}
def table():
    yield pyarrow.Table.from_pylist({ROWS})
def same(row):
    return row
def picky(row):
    import os
    assert row["id"] == "1" or os.environ.get("MENDED")
    return row
"""


@pytest.fixture(params=[*WRITERS, "nested", "dicts", "table"])
def source(request, workspace):
    workspace.write("code_.py", CODE)
    if request.param == "nested":
        workspace.write("data/a.jsonl", '{"id": "1", "_source": "web", "x": [1]}\n{"id": "2", "_source": "shop"}\n')
    elif request.param in WRITERS:
        getattr(pl.DataFrame(ROWS), WRITERS[request.param])(workspace.root / f"data/a.{request.param}")
    else:
        return {"type": "dlt", "ref": f"code_:{request.param}"}
    return {"connection": "files", "path": "a.*"}


def kept(workspace, name="p.jsonl"):
    return [row["_source_column"] for row in workspace.jsonl(f"output/{name}")]


@pytest.mark.parametrize("steps", [[], [{"map": "code_:same"}]])
def test_its_values_reach_a_file(workspace, source, steps):
    workspace.pipeline(source=source, transforms=steps)
    assert "kept as '_source_column'" in workspace.run().json["cautions"][0]
    assert kept(workspace) == ["web", "shop"]


def test_they_outlast_a_retry(workspace, source, monkeypatch):
    workspace.pipeline(source=source, transforms=[{"map": "code_:picky"}])
    assert workspace.run().code == 1
    monkeypatch.setenv("MENDED", "1")
    assert workspace.cartage("retry", "p").code == 0
    assert kept(workspace, next((workspace.root / "output").glob("*retry*")).name) == ["shop"]


@pytest.mark.parametrize(("source", "column"), [("csv", "_source_column"), ("dicts", "_source")], indirect=["source"])
def test_they_reach_a_table_in_dagster(workspace, source, column):
    workspace.connection("wh", "dlt", destination="duckdb", credentials="wh.duckdb")
    workspace.pipeline(source=source, engine="dlt", destination={"connection": "wh", "table_name": "t"})
    assert materialize(workspace).success
    with duckdb.connect(workspace.root / "wh.duckdb") as database:
        assert database.sql(f"select {column} from p.t order by id").fetchall() == [("web",), ("shop",)]


def test_a_step_may_rename_it_and_an_anonymized_output_gains_no_column(workspace):
    workspace.write("data/a.csv", "id,_source,_source_column\n1,web,x\n")
    for steps, names in [
        ([], ["id", "_source_column_2", "_source_column"]),
        ([{"rename": {"_source": "origin"}}], ["id", "origin", "_source_column"]),
        ([{"anonymize": {"id": {"method": "sha256"}}}], ["id", "_source_column"]),
    ]:
        workspace.pipeline(transforms=steps)
        assert bool(workspace.run().json["cautions"]) == ("origin" not in names)
        assert list(workspace.jsonl("output/p.jsonl")[0]) == names
