"""PostgreSQL to DuckDB, beside hand-written dagster-dlt.

Both are one asset, materialized in a process of its own.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import header, measure, median, row
from tests.support.postgres import postgres_server
from tests.support.projects import Workspace

COLUMNS = "id, material, plant, description, quantity, price, weight, blocked, posted, changed_at"
TABLE = """
create table movements as select
    n::bigint as id, lpad((n % 50000)::text, 18, '0') as material, (1000 + n % 40)::text as plant,
    nullif(md5(n::text), md5((n - n % 10)::text)) as description, n % 977 as quantity,
    (n % 99991 / 100.0)::numeric(13,2) as price, n / 7.0::float8 as weight, n % 9 = 0 as blocked,
    date '2020-01-01' + n % 2000 as posted, timestamptz '2026-01-01' + n * interval '1 second' as changed_at
from generate_series(1, {rows}) n;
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
DIGEST = f"""
import duckdb

print(*duckdb.connect("bench.duckdb").sql("select count(*), sum(hash({COLUMNS})) from raw.movements").fetchall()[0])
"""


def warehouse(scratch, args):
    rows = 100_000 if args.quick else 1_000_000
    header(f"{rows:,} rows", "Cartage for Dagster", "dagster-dlt by hand", "Ratio", "Target")
    with postgres_server() as server, tempfile.TemporaryDirectory() as folder:
        server.sql(TABLE.format(rows=rows))
        project = Workspace(Path(folder))
        project.connection("erp", "sql", url=server.url)
        project.connection("wh", "dlt", destination="duckdb", credentials="bench.duckdb")
        destination = {"connection": "wh", "dataset_name": "raw", "write_disposition": "replace"}
        project.pipeline(source={"connection": "erp", "table": "movements"}, destination=destination)
        project.write("ours.py", OURS)
        project.write("by_hand.py", BY_HAND.format(url=server.url.replace("://", "+psycopg2://")))
        costs, digests = {"ours.py": [], "by_hand.py": []}, set()
        for script in [*costs] * args.repeat:
            costs[script].append(measure([sys.executable, script], project.root))
            digests.add(subprocess.check_output([sys.executable, "-c", DIGEST], cwd=project.root))
    if [int(digest.split()[0]) for digest in digests] != [rows]:
        sys.exit(f"warehouse: the tables differ: {digests}")
    ours, by_hand = map(median, costs.values())
    ratio = ours.seconds / by_hand.seconds
    yield row("PostgreSQL to DuckDB", ours, by_hand, f"{ratio:.2f}", 1.15, met=ratio <= 1.15)
