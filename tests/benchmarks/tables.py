"""Definitions with 1,000 tables, beside hand-written dagster-dlt: `python -m tests.benchmarks.tables [ROUNDS]`.

The time is the processor time of a whole process that does what a code server does: import, build the definitions,
resolve them, and take the snapshot that the UI gets. Exits 1 if ours is above twice that of the one by hand.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.projects import Workspace
from tests.support.warehouse import sqlite

TABLES, MOST = [f"t{number}" for number in range(1000)], 2
OURS = """
from cartage_dagster import build_definitions

defs = build_definitions(".")
"""
BY_HAND = """
import dagster as dg
import dlt
from dagster_dlt import DagsterDltResource, dlt_assets
from dlt.sources.sql_database import sql_database

source = sql_database("sqlite:///erp.db", table_names={tables!r}, backend="pyarrow", defer_table_reflect=True)
pipeline = dlt.pipeline("erp", "dlt", destination=dlt.destinations.duckdb("wh.duckdb"), dataset_name="raw")

@dlt_assets(dlt_source=source, dlt_pipeline=pipeline, name="erp")
def load(context: dg.AssetExecutionContext, dlt: DagsterDltResource):
    yield from dlt.run(context=context, write_disposition="replace")

defs = dg.Definitions(assets=[load], resources={{"dlt": DagsterDltResource()}})
"""
SNAPSHOT = f"""
import time
from dagster._core.remote_representation.external_data import RepositorySnap

snapshot = RepositorySnap.from_def(defs.get_repository_def())
assert sum(node.is_materializable for node in snapshot.asset_nodes) == {len(TABLES)}
print(time.process_time())
"""
SCRIPTS = {"ours": OURS, "by hand": BY_HAND.format(tables=TABLES)}


def main(rounds=3):
    with tempfile.TemporaryDirectory() as scratch:
        project = Workspace(Path(scratch))
        sqlite(project.root / "erp.db", f"begin; {''.join(f'create table {one} (id integer);' for one in TABLES)} end")
        project.connection("erp", "sql", url="sqlite:///erp.db")
        project.connection("wh", "dlt", destination="duckdb", credentials="wh.duckdb")
        destination = {"connection": "wh", "dataset_name": "raw", "write_disposition": "replace"}
        project.pipeline("erp", source={"connection": "erp"}, destination=destination, tables=TABLES)
        times = {name: [] for name in SCRIPTS}
        for name in [*SCRIPTS] * rounds:
            script = project.write("load.py", SCRIPTS[name] + SNAPSHOT)
            times[name].append(float(subprocess.check_output([sys.executable, script], cwd=project.root)))
            print(f"{name}: {times[name][-1]:.2f} s", file=sys.stderr)
    ours, by_hand = map(statistics.median, times.values())
    print(f"ours: {ours:.2f} s, by hand: {by_hand:.2f} s, ratio {ours / by_hand:.2f}")
    return ours > MOST * by_hand


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
