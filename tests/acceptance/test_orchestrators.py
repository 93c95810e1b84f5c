"""Generated files on a real Airflow and a real Prefect, each in its own environment."""

import datetime as dt
import json
import os
import shlex
import subprocess

import pytest

from tests.support import needs
from tests.support.assets import MATERIALS
from tests.support.chain import Chain
from tests.support.projects import Workspace

pytestmark = pytest.mark.slow
ODD = 'it\'s a "dir" $(x) {{ y }}'
COMMAND = shlex.quote(str(needs.BIN / "cartage"))


@pytest.fixture
def project(tmp_path):
    workspace = Workspace(tmp_path / ODD)
    workspace.write("data/m.csv", MATERIALS)
    workspace.write("datapackages/a {{ b }}/t.csv", MATERIALS)
    schedule = {"airflow": {"schedule": "@daily"}, "prefect": {}}
    descriptor = {"name": "parts", "resources": [{"name": "t", "path": "t.csv"}], "dpetl_schedule": schedule}
    workspace.write("datapackages/a {{ b }}/datapackage.yaml", descriptor)
    workspace.settings(orchestrators={"airflow": {"command": COMMAND}, "prefect": {"command": COMMAND, "env": "dev"}})
    return workspace


def call(command, folder, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, cwd=folder, env=os.environ | variables, timeout=600, **pipes)


def with_a_graph(folder, mock, *flags):
    chain = Chain(Workspace(folder / f"{ODD} too"), mock)
    settings = {"command": COMMAND, "env": "dev"}
    chain.with_one_tolerated_and_one_held_back(orchestrators={"airflow": settings, "prefect": settings})
    assert chain.cartage("generate", "--graph", *flags).code == 0
    return chain


def with_daily_tables(project, schedule):
    """Each day's files show which partition was run."""
    stamp = {"derive": {"day": "'${partition:key}'"}}
    keys = {"partitions": {"daily": {"start": "2026-01-01"}}, "tables": ["a", "b"], "schedule": schedule}
    project.connection("days", "file", path="days")
    project.pipeline("daily", transforms=[stamp], destination={"connection": "days"}, **keys)
    return lambda: sorted(f"{path.parent.name} {path.stem}" for path in project.root.glob("days/*/*"))


def test_airflow_runs_the_dags_with_a_connection_and_a_variable(project, tmp_path, mock):
    airflow = needs.environment("airflow") / "airflow"
    project.connection("exports", "file", path="out/${airflow:share.extra.folder.name}${airflow:share.schema}")
    project.write("steps.py", "def stamp(record, **more):\n    return record | more | {'key': len(more['key'])}\n")
    arguments = {"by": "${airflow:share.login}", "key": "${airflow:share.password}", "n": "${airflow:share.extra.n}"}
    step = {"map": "steps:stamp", "with": arguments}
    settings = {"schedule": "0 3 * * *", "default_args": {"owner": "data"}, "operator_args": {"do_xcom_push": False}}
    project.pipeline(transforms=[step], schedule={"airflow": settings})
    days = with_daily_tables(project, {"airflow": {"schedule": "0 3 * * *", "env": "dev"}})
    assert project.cartage("generate", "-o", tmp_path / "dags").code == 0
    extra = {"folder": {"name": "share"}, "n": 0}
    variables = {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW_CONN_SHARE": json.dumps(
            {"conn_type": "fs", "login": "o'hara", "password": "hunter2!", "extra": extra}
        ),
    }
    assert call([airflow, "db", "migrate"], tmp_path, **variables).returncode == 0

    ran = call([airflow, "dags", "test", "p"], tmp_path, AIRFLOW_VAR_CARTAGE_ENV="dev", **variables)
    assert ran.returncode == 0, ran.stdout
    assert [(one["by"], one["key"], one["n"]) for one in project.jsonl("out/share/p.jsonl")] == [("o'hara", 8, "0")] * 3
    assert "hunter2" not in ran.stdout + (tmp_path / "dags/p.py").read_text()

    ran = call([airflow, "dags", "test", "p"], tmp_path, **variables)
    assert ran.returncode == 1 and "no settings for environment 'prd'" in ran.stdout

    ran = call([airflow, "dags", "test", "parts"], tmp_path, **variables)
    assert ran.returncode == 0, ran.stdout
    assert (project.root / "datapackages/a {{ b }}/data/t.csv.gz").exists()

    ran = call([airflow, "dags", "test", "daily", "2026-01-03T03:00:00+00:00"], tmp_path, **variables)
    assert (ran.returncode, days()) == (0, ["a 2026-01-02", "b 2026-01-02"]), ran.stdout

    chain = with_a_graph(tmp_path, mock, "-o", tmp_path / "dags")
    ran = call([airflow, "dags", "test", "test_graph"], tmp_path, **variables)
    assert (ran.returncode, chain.posted, chain.written) == (1, 2, ["plants"]), ran.stdout


FLOWS = """
import os, runpy, sys
pipeline, package, daily, graph = (runpy.run_path(path)["cartage_run"] for path in sys.argv[1:])
states = [pipeline(return_state=True), package(return_state=True), graph(return_state=True)]
daily()
os.environ["CARTAGE_ENV"] = "prd"
states.append(pipeline(return_state=True))
type(pipeline).serve = lambda flow, **arguments: states.append(flow.to_deployment(**arguments))
runpy.run_path(sys.argv[1], run_name="__main__")
print("STATES", *(state.name for state in states), states[-1].tags, states[-1].schedules[0].schedule.cron)
"""


def test_prefect_runs_the_flows(project, tmp_path, mock):
    python = needs.environment("prefect") / "python"
    project.pipeline(schedule={"prefect": {"schedule": "0 3 * * *", "tags": ["sap"]}})
    days, started = with_daily_tables(project, {"prefect": {}}), dt.datetime.now(dt.UTC)
    assert project.cartage("generate", "-t", "prefect").code == 0
    flows = [project.root / "orchestration/prefect" / name for name in ("p.py", "parts.py", "daily.py")]
    chain = with_a_graph(tmp_path, mock, "-t", "prefect")
    flows.append(chain.workspace.root / "orchestration/prefect/test_graph.py")
    variables = {"PREFECT_HOME": str(tmp_path / "home"), "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "400"}
    ran = call([python, "-c", FLOWS, *flows], tmp_path, **variables)
    assert "STATES Completed Completed Failed Failed p ['sap'] 0 3 * * *" in ran.stdout, ran.stdout
    assert "no settings for environment 'prd'" in ran.stdout
    assert "Failed or held back: orders, invoices" in ran.stdout and (chain.posted, chain.written) == (2, ["plants"])
    assert len(project.jsonl("output/p.jsonl")) == 3
    yesterdays = [time.date() - dt.timedelta(days=1) for time in (started, dt.datetime.now(dt.UTC))]
    assert days() in [[f"a {day}", f"b {day}"] for day in yesterdays]
    assert (project.root / "datapackages/a {{ b }}/data/t.csv.gz").exists()
