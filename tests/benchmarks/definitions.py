"""What a code server of Dagster does: build the definitions, resolve them, and take the snapshot that the UI gets."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import header, measure, median, row
from tests.support.projects import Workspace
from tests.support.warehouse import sqlite

OURS = """
import time

from cartage_dagster import build_definitions

started = time.perf_counter()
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
SNAPSHOT = """
from dagster._core.remote_representation.external_data import RepositorySnap

snapshot = RepositorySnap.from_def(defs.get_repository_def())
assert sum(node.is_materializable for node in snapshot.asset_nodes) == {assets}
"""
SCHEDULED = """
assert len(snapshot.schedules) == len(snapshot.sensors) == {assets}
print(time.perf_counter() - started)
"""
PIPELINE = """\
name: p{number}
source: {{connection: files, path: "p{number}/*.csv", incremental: true}}
transforms: [{{rename: {{MATNR: material}}}}]
destination: {{connection: sap, bapi: BAPI_MATERIAL_SAVEDATA, mapping: {{material: HEADDATA.MATERIAL}}}}
schedule: {{dagster: {{schedule: "{minute} 3 * * *", timezone: Europe/Brussels}}}}
"""
CONNECTIONS = """\
connections:
  files: {type: filesystem, envs: {dev: {path: data}}}
  sap: {type: sap, envs: {dev: {transport: mock}}}
"""


def write_project(root, size):
    (root / "pipelines").mkdir()
    (root / "cartage.yaml").write_text("{project: big, environments: [dev], default_env: dev}")
    (root / "connections.yaml").write_text(CONNECTIONS)
    for number in range(size):
        (root / "pipelines" / f"p{number}.yaml").write_text(PIPELINE.format(number=number, minute=number % 60))


def tables(scratch, args):
    """Whole processes, with their imports."""
    names = [f"t{number}" for number in range(200 if args.quick else 1000)]
    header("Definitions", "Cartage for Dagster", "dagster-dlt by hand", "Ratio", "Target")
    with tempfile.TemporaryDirectory() as folder:
        project = Workspace(Path(folder))
        sqlite(project.root / "erp.db", f"begin; {''.join(f'create table {one} (id integer);' for one in names)} end")
        project.connection("erp", "sql", url="sqlite:///erp.db")
        project.connection("wh", "dlt", destination="duckdb", credentials="wh.duckdb")
        destination = {"connection": "wh", "dataset_name": "raw", "write_disposition": "replace"}
        project.pipeline("erp", source={"connection": "erp"}, destination=destination, tables=names)
        scripts = [script + SNAPSHOT.format(assets=len(names)) for script in (OURS, BY_HAND.format(tables=names))]
        turns = [[measure([sys.executable, "-c", one], project.root) for one in scripts] for _ in range(args.repeat)]
    ours, by_hand = map(median, zip(*turns, strict=True))
    ratio = ours.seconds / by_hand.seconds
    yield row(f"{len(names):,} tables", ours, by_hand, f"{ratio:.2f}", 2, met=ratio <= 2)


def definitions(scratch, args):
    """Without the imports, which would hide how the rest grows. Every pipeline has a schedule and a sensor."""
    sizes = (30, 300) if args.quick else (100, 1000)
    header("Definitions", *(f"{size:,} pipelines" for size in sizes), "Ratio", "Target")
    times = {size: [] for size in sizes}
    for size in sizes * args.repeat:
        with tempfile.TemporaryDirectory() as folder:
            write_project(Path(folder), size)
            script = OURS + (SNAPSHOT + SCHEDULED).format(assets=size)
            times[size].append(float(subprocess.check_output([sys.executable, "-c", script], cwd=folder)))
    few, many = map(statistics.median, times.values())
    yield row("after the imports", f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}", 12, met=many / few <= 12)
