"""PostgreSQL to DuckDB, beside hand-written dagster-dlt.

Both are one asset, materialized in a process of its own.
"""

import resource
import statistics
import sys
import tempfile
from pathlib import Path

import duckdb

from tests.benchmarks.measure import measure
from tests.support.postgres import postgres_server
from tests.support.projects import Workspace

ROWS = 1_000_000
COLUMNS = "id, material, plant, description, quantity, price, weight, blocked, posted, changed_at"
TABLE = f"""
create table movements as select
    n::bigint as id, lpad((n % 50000)::text, 18, '0') as material, (1000 + n % 40)::text as plant,
    nullif(md5(n::text), md5((n - n % 10)::text)) as description, n % 977 as quantity,
    (n % 99991 / 100.0)::numeric(13,2) as price, n / 7.0::float8 as weight, n % 9 = 0 as blocked,
    date '2020-01-01' + n % 2000 as posted, timestamptz '2026-01-01' + n * interval '1 second' as changed_at
from generate_series(1, {ROWS}) n;
alter table movements add primary key (id)
"""
OURS = """
from cartage_dagster import build_definitions

build_definitions(".").resolve_implicit_global_asset_job_def().execute_in_process()
"""
BY_HAND = """
import tempfile

import dagster as dg
import dlt
from dagster_dlt import DagsterDltResource, dlt_assets
from dlt.sources.sql_database import sql_database

with tempfile.TemporaryDirectory() as folder:
    source = sql_database({url!r}, table_names=["movements"], backend="pyarrow")
    pipeline = dlt.pipeline("p", folder, destination=dlt.destinations.duckdb("bench.duckdb"), dataset_name="raw")

    @dlt_assets(dlt_source=source, dlt_pipeline=pipeline)
    def movements(context: dg.AssetExecutionContext, dlt: DagsterDltResource):
        yield from dlt.run(context=context, write_disposition="replace")

    dg.materialize([movements], resources={{"dlt": DagsterDltResource()}})
"""


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def load(folder, script):
    """Its processor time, its cost by the clock, and a digest of all that it has loaded."""
    before = processor_seconds()
    cost = measure([sys.executable, script], folder)
    seconds = processor_seconds() - before
    with duckdb.connect(folder / "bench.duckdb") as database:
        return seconds, cost, database.sql(f"select count(*), sum(hash({COLUMNS})) from raw.movements").fetchall()[0]


def figures(rounds):
    """The median processor seconds of ours, and of the one written by hand."""
    with postgres_server() as server, tempfile.TemporaryDirectory() as scratch:
        server.sql(TABLE)
        project = Workspace(Path(scratch))
        project.connection("erp", "sql", url=server.url)
        project.connection("wh", "dlt", destination="duckdb", credentials="bench.duckdb")
        destination = {"connection": "wh", "dataset_name": "raw", "write_disposition": "replace"}
        project.pipeline(source={"connection": "erp", "table": "movements"}, destination=destination)
        project.write("ours.py", OURS)
        project.write("by_hand.py", BY_HAND.format(url=server.url.replace("://", "+psycopg2://")))
        runs = {"ours.py": [], "by_hand.py": []}
        for _ in range(rounds):
            for script, loads in runs.items():
                loads.append(load(project.root, script))
                print(f"{script}: {loads[-1][0]:.2f} s of processor time; {loads[-1][1]}", file=sys.stderr)
    [(count, _)] = {digest for loads in runs.values() for *_, digest in loads}
    assert count == ROWS
    return [statistics.median(seconds for seconds, *_ in loads) for loads in runs.values()]
