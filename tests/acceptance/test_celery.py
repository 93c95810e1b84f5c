"""Steps on two Celery workers with Redis, state on S3, and a worker that is killed while it posts or loads."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, closing

import dagster as dg
import psycopg2
import pytest

from tests.support import needs
from tests.support.assets import INCREMENTAL, TO_ORDERS, orders, posted
from tests.support.dagster_ui import dagster_home, process_group, until
from tests.support.postgres import postgres_server
from tests.support.sap import serve

pytestmark = pytest.mark.slow
ORDERS, LEASE = 100, 10
DEFINITIONS = """\
    import dagster as dg
    from dagster_celery import celery_executor

    from cartage_dagster import build_definitions

    defs = dg.Definitions.merge(build_definitions("."), dg.Definitions(executor=celery_executor))
    """
NOTE_WORKER = """\
    import os, pathlib

    def note_worker(record):
        pathlib.Path(__file__).with_name("posting").write_text(os.environ["WORKER"])
        return record
    """


@pytest.fixture
def project(workspace, bucket):
    workspace.connection("store", "s3", **bucket.settings)
    workspace.settings(state={"dev": {"connection": "store", "lease_seconds": LEASE}})
    workspace.write("definitions.py", DEFINITIONS)
    workspace.write("steps.py", NOTE_WORKER)
    workspace.write("data/o.csv", orders(*range(ORDERS)))
    workspace.write("datapackage.yaml", {"name": "x", "resources": [{"name": "t", "path": "data/o.csv"}]})
    workspace.pipeline("orders", source=INCREMENTAL, transforms=[{"map": "steps:note_worker"}], destination=TO_ORDERS)
    workspace.pipeline("copy", source={"type": "datapackage", "descriptor": "datapackage.yaml", "resource": "t"})
    return workspace


@pytest.fixture
def cluster(project, tmp_path):
    """The environment of its commands, and the workers by name."""
    port, env = needs.free_port(), dagster_home(tmp_path / "home")
    redis = [needs.program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    urls = {"broker": f"redis://127.0.0.1:{port}/0", "backend": f"redis://127.0.0.1:{port}/1"}
    project.write("celery.yaml", {"execution": {"config": urls}})
    dg.DagsterInstance.from_config(env["DAGSTER_HOME"]).dispose()  # creates the storage before the workers race to
    with ExitStack() as running:
        needs.wait_for_port(port, running.enter_context(process_group(redis, tmp_path, env, tmp_path / "redis.log")))
        start = [needs.BIN / "dagster-celery", "worker", "start", "-A", "dagster_celery.app", "-y", "celery.yaml"]
        workers = {}
        for name in ("one", "two"):
            command, log = [*start, "-n", name, "--", "--concurrency=1"], tmp_path / f"{name}.log"
            workers[name] = running.enter_context(process_group(command, project.root, env | {"WORKER": name}, log))
        for log in (tmp_path / f"{name}.log" for name in workers):
            until(lambda log=log: "ready." in log.read_text(), log.read_text)
        yield env, workers


MATERIALIZE = [needs.BIN / "dagster", "asset", "materialize", "-m", "definitions", "-c", "celery.yaml", "--select", "*"]
EVENTS = """
    create table events as
    select n as id, timestamptz '2026-03-28 00:00+01' + n * interval '1 minute' as at from generate_series(0, 4259) n
"""
"""A row for each minute of three days in Berlin, of which the second has 23 hours."""


def test_every_record_arrives_once_although_a_worker_is_killed(project, cluster, tmp_path):
    env, workers = cluster

    def logs():
        return "".join(path.read_text()[-3000:] for path in tmp_path.glob("*.log"))

    def run_again():
        return subprocess.run(MATERIALIZE, cwd=project.root, env=env, capture_output=True, timeout=400).returncode

    with serve(latency_ms=1000) as sap:
        project.connection("sap", "sap", transport="mock", url=sap.url)
        with process_group(MATERIALIZE, project.root, env, tmp_path / "first.log") as first:
            until(lambda: len(posted(sap)) >= 2 and (project.root / "datapackage.json").exists(), logs)
            os.killpg(workers[project.read("posting")].pid, signal.SIGKILL)
            os.killpg(first.pid, signal.SIGKILL)
        assert len(posted(sap)) < ORDERS
        sap.faults.latency_ms = 0
        time.sleep(LEASE + 2)

        if run_again():  # the kill fell between a commit's intent and its outcome, so a person looks it up
            doubts = project.cartage("ledger", "list", "orders", "--status", "in_doubt", "--json").lines
            assert len(doubts) == 1, logs()
            number = str(int(doubts[0]["source"].rpartition(":")[2]) - 2)
            answer = "--loaded" if number in posted(sap) else "--not-loaded"
            assert project.cartage("ledger", "resolve", "orders", "--all", answer).code == 0
            assert run_again() == 0, logs()
        assert posted(sap) == {str(number): 1 for number in range(ORDERS)}

    assert len(project.jsonl("output/copy.jsonl")) == ORDERS
    assert all("STEP_START" in (tmp_path / f"{name}.log").read_text() for name in workers)
    assert not (project.root / ".cartage/state").exists()


def test_days_load_side_by_side_and_the_one_of_a_killed_worker_is_run_again(project, cluster, tmp_path):
    env, workers = cluster

    def logs():
        return "".join(path.read_text()[-3000:] for path in tmp_path.glob("*.log"))

    def launch(day):
        command = [*MATERIALIZE[:-1], "events", "--partition", f"2026-03-{day}"]
        return running.enter_context(process_group(command, project.root, env, tmp_path / f"{day}.log"))

    with postgres_server() as database, ExitStack() as running:
        database.sql(EVENTS)
        project.connection("erp", "sql", url=database.url)
        project.connection("wh", "dlt", destination="postgres", credentials=database.url)
        project.pipeline(
            "events",
            partitions={"daily": {"start": "2026-03-28", "end": "2026-03-31", "timezone": "Europe/Berlin"}},
            source={"connection": "erp", "table": "events", "incremental": {"cursor": "at"}},
            destination={"connection": "wh", "dataset_name": "raw"},
        )
        assert project.run("--partition", "2026-03-28", pipeline="events").code == 0

        with closing(psycopg2.connect(database.url)) as holder:  # which stops both workers in the middle of their merge
            holder.cursor().execute("lock table raw.events in exclusive mode")
            runs = {}
            for day, busy, paused in [(29, "one", "two"), (30, "two", "one")]:  # or one worker may reserve both days
                os.killpg(workers[paused].pid, signal.SIGSTOP)
                os.killpg(workers[busy].pid, signal.SIGCONT)
                runs[day] = launch(day)
                until(lambda: database.sql("select count(*) from pg_locks where not granted") == [(len(runs),)], logs)
            os.killpg(workers["one"].pid, signal.SIGKILL)
            lapses = time.monotonic() + LEASE + 2
        assert runs[30].wait(400) == 0, logs()
        lost = 29
        os.killpg(runs[lost].pid, signal.SIGKILL)
        assert f"--partition 2026-03-{lost}" in project.cartage("status").out

        time.sleep(max(0, lapses - time.monotonic()))
        assert launch(lost).wait(400) == 0, logs()
        by_day = "select _partition, count(*), count(distinct id), min(id) from raw.events group by 1 order by 1"
        assert [row[1:] for row in database.sql(by_day)] == [(1440, 1440, 0), (1380, 1380, 1440), (1440, 1440, 2820)]
        assert database.sql("select nspname from pg_namespace where nspname like 'raw%'") == [("raw",)]
    assert "3 of 3 partitions; 4,260 rows: 4,260 loaded" in project.cartage("status").out
