"""`earlier/` is a project that Cartage 0.5.0 has run, with its state and its tables."""

import shutil
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest


@pytest.fixture
def sql(workspace):
    def run(query):
        with duckdb.connect(workspace.root / "warehouse.duckdb") as connection:
            return connection.execute(query).fetchall()

    shutil.copytree(Path(__file__).with_name("earlier"), workspace.root, dirs_exist_ok=True)
    shutil.copytree(workspace.root / "state", workspace.root / ".cartage/state")
    run(workspace.read("warehouse.sql"))
    return run


@pytest.mark.parametrize(("pipeline", "in_table"), [("to_file", 2), ("to_wh", 3)])
def test_its_cursors_reload_nothing(workspace, sql, pipeline, in_table):
    assert workspace.run(pipeline=pipeline).json["read"] == 0
    workspace.write("erp.py", workspace.read("erp.py").replace("yield [", 'yield [{"id": 3, "u": "2024-02-01"}, '))
    assert workspace.run(pipeline=pipeline).json["ok"] == 1
    assert sql("select count(*) from raw.items") == [(in_table,)]


@pytest.mark.parametrize("with_step", [True, False])
def test_its_tables_take_further_loads(workspace, sql, with_step):
    if not with_step:  # text now meets the column that 0.5.0 made a timestamp
        lines = workspace.read("pipelines/typed.yaml").splitlines()
        workspace.write("pipelines/typed.yaml", "\n".join(line for line in lines if "transforms" not in line))
    columns = sql("describe raw.typed")
    workspace.write("data/a.csv", "id,at,price\n2,2024-03-02T10:00:00,2\n3,2024-03-03T10:00:00,\n")
    assert workspace.run(pipeline="typed").json["ok"] == 2
    assert sql("describe raw.typed") == columns
    rows = sql('select id, month("at"), price from raw.typed order by 1')
    assert rows == [("1", 1, Decimal("1.5")), ("2", 3, Decimal(2)), ("3", 3, None)]
