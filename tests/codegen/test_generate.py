"""`cartage generate`. That Airflow and Prefect run the files is in acceptance/test_orchestrators.py."""

import ast
import json
import re
import runpy
import shlex
import subprocess
from contextlib import chdir

import jinja2
import pytest
from dagster._core.storage.tags import SCHEDULED_EXECUTION_TIME_TAG

from tests.support.assets import MATERIALS
from tests.support.needs import BIN
from tests.support.projects import Workspace

ALL = {"airflow": {"schedule": "0 3 * * *"}, "dagster": {"schedule": "0 3 * * *"}, "prefect": {"schedule": "0 3 * * *"}}
FILES = {"airflow": "dags/p.py", "dagster": "orchestration/dagster/p.py", "prefect": "orchestration/prefect/p.py"}
OVERRIDES = {
    "airflow": ("dag.py.j2", "airflow_dag.py.j2", "header imports default_args dag schedule task extra"),
    "dagster": ("dagster.py.j2", "dagster.py.j2", "header imports op definitions extra"),
    "prefect": ("prefect.py.j2", "prefect.py.j2", "header imports flow serve extra"),
}
ODD = 'it\'s a "dir" $(x) `y` {{ z }} {% w %} {# é'


def context(workspace, target, name="p"):
    return workspace.cartage("generate", "-t", target, "--show-context", name).json


def package(**keys):
    return {"name": "hr-data", "resources": [{"name": "t", "path": "t.csv"}], **keys}


@pytest.mark.parametrize("target", FILES)
def test_only_what_has_a_block_is_generated_and_check_follows_changes(workspace, target):
    workspace.pipeline(schedule={target: {}})
    workspace.pipeline("other", schedule={name: {} for name in FILES if name != target})
    assert workspace.cartage("generate", "-t", target, "--check").code == 1
    assert not list(workspace.root.rglob("*.py"))
    assert workspace.cartage("generate", "-t", target).out == f"wrote: {FILES[target]}\n"
    assert [path.relative_to(workspace.root).as_posix() for path in workspace.root.rglob("*.py")] == [FILES[target]]
    assert str(workspace.root) not in workspace.read(FILES[target])
    workspace.write(FILES[target], workspace.read(FILES[target]).replace("\n", "\r\n").encode())
    assert workspace.cartage("generate", "-t", target, "--check").code == 0
    workspace.pipeline(schedule=ALL)
    stale = workspace.cartage("generate", "-t", target, "--check")
    assert (stale.code, stale.out.splitlines()[0]) == (1, f"stale: {FILES[target]}")


def test_with_nothing_to_do_it_names_the_target(workspace):
    workspace.pipeline(schedule={"airflow": {}})
    ran = workspace.cartage("generate", "-t", "dagster")
    assert ran.code == 0 and "schedule.dagster" in ran.out and "airflow" not in ran.out.lower()
    assert "Did you mean 'prefect'?" in workspace.cartage("generate", "-t", "perfect").err


def test_output_is_relative_to_the_working_directory(workspace, tmp_path):
    workspace.pipeline(schedule=ALL)
    workspace.pipeline("other", schedule=ALL)
    with chdir(tmp_path):
        assert workspace.cartage("generate", "p", "-o", "deploy/dags").code == 0
    (dag,) = (tmp_path / "deploy/dags").iterdir()
    assert dag.name == "p.py" and "'../../project'" in dag.read_text()


def test_the_context_has_the_documented_names_and_defaults(workspace):
    workspace.pipeline(schedule={name: {} for name in FILES})
    airflow, dagster, prefect = (context(workspace, target) for target in FILES)
    shared = {"pipeline": "p", "pipeline_path": "pipelines/p.yaml", "schedule": None, "command": "cartage"}
    shared["partitioned"] = False
    assert airflow.pop("run_args").startswith("pipelines/p.yaml --env '{{ var.value.get('cartage_env', 'prd')")
    assert airflow.pop("cartage_version") and airflow == shared | {
        "dag_id": "p",
        "dags_dir": str(workspace.root / "dags"),
        "project_dir": "..",
        "tags": ["cartage"],
        "catchup": False,
        "default_args": {},
        "operator_module": "airflow.providers.standard.operators.bash",
        "operator_class": "BashOperator",
        "operator_args": {},
        "image": None,
        "task_env": {},
    }
    shared |= {"name": "p", "env": "prd", "project_dir": "../..", "cartage_env_var": "CARTAGE_ENV", "retries": 0}
    assert dagster.items() >= (shared | {"target": "dagster", "tags": {"cartage": "true"}, "timezone": "UTC"}).items()
    assert prefect.items() >= (shared | {"target": "prefect", "tags": ["cartage"]}).items()


def test_airflow_references_are_collected_from_all_that_a_run_reads(workspace):
    settings = {"dev": {"path": "data"}, "prd": {"path": "${airflow:my-files.extra.auth.dir}"}}
    connections = {
        "files": {"type": "filesystem", "envs": settings},
        "exports": {"type": "file", "envs": {"prd": {"path": "${airflow:out.host}"}}},
        "store": {"type": "s3", "envs": {"prd": {"bucket": "${airflow:aws.schema}"}}},
        "unused": {"type": "file", "envs": {"prd": {"path": "${airflow:unused.host}"}}},
    }
    workspace.write("connections.yaml", {"connections": connections})
    workspace.settings(state={"prd": {"connection": "store"}})
    step = {"map": "m:f", "with": {"key": "${airflow:api.password}"}}
    workspace.pipeline(transforms=[step], schedule={"airflow": {"task_env": {"PORT": 80}}})
    task_env = context(workspace, "airflow")["task_env"]
    assert task_env.pop("PORT") == "80"
    assert task_env["CARTAGE_AIRFLOW__OUT__HOST"] == "{{ conn.get('out').host or '' }}"
    fields = ["API__PASSWORD", "AWS__SCHEMA", "MY_FILES__EXTRA__AUTH__DIR", "OUT__HOST"]
    assert list(task_env) == [f"CARTAGE_AIRFLOW__{field}" for field in fields]


@pytest.mark.parametrize(
    ("path", "problem"),
    [("${airflow:a.user}", "names no field"), ("${airflow:a-b.host}${airflow:a_b.host}", "share one environment")],
)
def test_an_unusable_airflow_reference_is_refused(workspace, path, problem):
    workspace.connection("files", "filesystem", path=path)
    workspace.pipeline(schedule=ALL)
    ran = workspace.cartage("generate")
    assert ran.code == 2 and problem in ran.err


@pytest.mark.parametrize("env", ["prd", "pre prod'; echo {{ x }}"])
def test_run_args_survive_airflows_templates_and_the_shell(workspace, env):
    workspace.write(f"pipelines/{ODD}.yaml", "{name: p, source: {type: dlt}, destination: {connection: sap}}")
    variables = type("Variables", (), {"get": staticmethod(lambda name, default: env)})
    rendered = jinja2.Template(context(workspace, "airflow")["run_args"]).render(var={"value": variables})
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {rendered}"], text=True).splitlines()
    assert words == [f"pipelines/{ODD}.yaml", "--env", env]


def test_the_operator_its_arguments_and_the_image_reach_the_task(workspace):
    settings = {"operator": "ours.bash:Ours", "operator_args": {"pool": "sap's"}, "image": "registry/x:1"}
    workspace.pipeline(schedule={"airflow": settings})
    workspace.cartage("generate")
    tree = ast.parse(workspace.read("dags/p.py"))
    (task,) = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and ast.unparse(node.func) == "Ours")
    arguments = {keyword.arg: ast.unparse(keyword.value) for keyword in task.keywords}
    assert arguments["pool"] == '"sap\'s"' and "from ours.bash import Ours" in ast.unparse(tree)
    assert "k8s.V1Container(name='base', image='registry/x:1')" in arguments["executor_config"]


def test_two_pipelines_cannot_write_one_file(workspace):
    workspace.pipeline("a", schedule={"airflow": {"dag_id": "same"}})
    workspace.pipeline("b", schedule={"airflow": {"dag_id": "Same"}})
    ran = workspace.cartage("generate")
    assert ran.code == 2 and "also generated from pipelines/a.yaml" in ran.err
    assert not (workspace.root / "dags").exists()


@pytest.mark.parametrize("target", FILES)
def test_every_block_can_be_overridden(workspace, target):
    name, base, blocks = OVERRIDES[target]
    workspace.pipeline(schedule=ALL)
    bodies = {block: f"# in {block} of {{{{ pipeline | py }}}}\n{{{{ super() }}}}" for block in blocks.split()}
    bodies |= {"schedule": "wrap({{ super() }})"} if "schedule" in bodies else {}
    text = "".join(f"{{% block {block} %}}{body}{{% endblock %}}" for block, body in bodies.items())
    workspace.write(f"templates/{target}/{name}", f'{{% extends "cartage/{base}" %}}{text}')
    assert workspace.cartage("generate", "-t", target).code == 0
    for block in bodies:
        assert ("schedule=wrap('0 3 * * *')," if block == "schedule" else f"# in {block} of 'p'") in workspace.read(
            FILES[target]
        )


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("x = {{ dag_idd | py }}", "dag.py.j2:3: the template failed: UndefinedError: 'dag_idd' is undefined"),
        ("{% if %}", "dag.py.j2:3: the template failed: TemplateSyntaxError"),
        ("x = {{ schedule }}", "dag.py.j2: the template gives invalid Python"),
    ],
)
def test_a_mistake_in_a_template_names_its_place(workspace, body, problem):
    workspace.pipeline(schedule=ALL)
    text = f'{{% extends "cartage/airflow_dag.py.j2" %}}\n{{% block extra %}}\n{body}\n{{% endblock %}}\n'
    workspace.write("templates/airflow/dag.py.j2", text)
    ran = workspace.cartage("generate")
    assert ran.code == 2 and f"templates/airflow/{problem}" in ran.err


def test_a_package_runs_the_phases_that_it_declares(workspace):
    workspace.settings(orchestrators={"prefect": {"command": "uv run cartage"}})
    workspace.write("datapackages/hr/datapackage.yaml", package(dpetl_load={}, dpetl_schedule=ALL))
    for name in ("hr", "hr-data", "datapackages/hr", "datapackages/hr/datapackage.yaml"):
        found = context(workspace, "prefect", name)
        assert (found["name"], found["command"]) == ("hr_data", "uv run dpetl")
    assert found["phases"] == [
        ["--descriptor=datapackages/hr/datapackage.yaml", "transform"],
        ["--descriptor=datapackages/hr/datapackage.json", "load"],
    ]


def test_descriptors_alone_are_a_project(workspace):
    (workspace.root / "cartage.yaml").unlink()
    workspace.write("datapackage.yaml", package(dpetl_schedule=ALL))
    assert workspace.cartage("generate").out == "wrote: dags/hr_data.py\n"


def dagster_defs(workspace, name):
    assert workspace.cartage("generate", "-t", "dagster").code == 0
    return runpy.run_path(str(workspace.root / "orchestration/dagster" / name))["defs"]


def test_a_generated_dagster_job_runs_in_a_folder_with_an_odd_name(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path / ODD)
    workspace.write("data/m.csv", MATERIALS)
    settings = {"schedule": "0 3 * * *", "timezone": "Europe/Brussels", "tags": {"note": ODD}, "env": "prd"}
    workspace.pipeline("import", schedule={"dagster": settings | {"command": shlex.quote(str(BIN / "cartage"))}})
    defs = dagster_defs(workspace, "import_.py")
    assert (defs.schedules[0].execution_timezone, defs.jobs[0].tags["note"]) == ("Europe/Brussels", ODD)
    monkeypatch.setenv("CARTAGE_ENV", "dev")
    assert defs.jobs[0].execute_in_process().success
    assert len(workspace.jsonl("output/import.jsonl")) == 3


@pytest.mark.parametrize(("code", "calls"), [(1, 1), (2, 1), (3, 3)])
def test_any_exit_code_fails_the_dagster_job_and_only_a_fatal_one_is_retried(workspace, monkeypatch, code, calls):
    monkeypatch.delenv("CARTAGE_ENV", raising=False)
    script = f'echo "$@" >> {shlex.quote(str(workspace.root / "calls"))}; exit {code}'
    settings = {"command": shlex.join(["sh", "-c", script, "-"]), "retries": 2, "retry_delay": "0s"}
    workspace.pipeline(schedule={"dagster": settings})
    job = dagster_defs(workspace, "p.py").jobs[0]
    assert not job.execute_in_process(raise_on_error=False).success
    assert workspace.read("calls") == f"--project-dir {workspace.root} run pipelines/p.yaml --env prd\n" * calls
    monkeypatch.setenv("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT", "1")
    assert not job.execute_in_process(raise_on_error=False).success
    assert workspace.read("calls").count("\n") == calls


def test_a_generated_dagster_job_passes_its_scheduled_time_and_a_graph_has_a_task_for_each_table(workspace):
    command = shlex.join(["sh", "-c", f'echo "$@" > {workspace.root}/called', "sh"])
    keys = {"partitions": {"daily": {"start": "2026-01-01"}}, "tables": ["a", "b"]}
    workspace.pipeline(schedule={"dagster": {"command": command}}, **keys)
    job = dagster_defs(workspace, "p.py").jobs[0]
    assert job.execute_in_process(tags={SCHEDULED_EXECUTION_TIME_TAG: "2026-01-03T03:00:00+00:00"}).success
    assert workspace.read("called").endswith("--at 2026-01-03T03:00:00+00:00\n")
    assert workspace.cartage("generate", "--graph", "p", "--table", "b").code == 0
    graph = workspace.read("dags/test_graph.py")
    assert "--table b --tolerate --at" in graph and "--table a" not in graph


def test_a_generated_dagster_job_transforms_a_package(workspace):
    workspace.write("t.csv", MATERIALS)
    workspace.write(
        "datapackage.yaml", package(dpetl_schedule={"dagster": {"command": shlex.quote(str(BIN / "dpetl"))}})
    )
    assert dagster_defs(workspace, "hr_data.py").jobs[0].execute_in_process().success
    assert json.loads(workspace.read("datapackage.json"))["resources"][0]["rows"] == 3


@pytest.mark.parametrize("target", FILES)
def test_a_graph_has_all_pipelines_or_what_the_named_ones_need(chain, target):
    path = FILES[target].replace("p.py", "test_graph.py")
    assert chain.cartage("generate", "--graph", "-t", target).out == f"wrote: {path}\n"
    assert "pipelines/plants.yaml" in chain.workspace.read(path)
    assert chain.cartage("generate", "--graph", "-t", target, "--check", "orders").code == 1
    chain.cartage("generate", "--graph", "-t", target, "orders")
    assert set(re.findall(r"pipelines/(\w+).yaml", chain.workspace.read(path))) == {"partners", "orders"}
    chain.workspace.pipeline("test_graph", schedule={target: {}})
    assert "is the name of the project's graph" in chain.cartage("generate", "--graph", "-t", target).err


def test_a_task_of_an_airflow_graph_has_its_own_pipelines_settings(chain):
    settings = {"image": "sap:1", "operator_args": {"pool": "sap"}, "task_env": {"A": "b"}}
    chain.partners(good=1, schedule={"airflow": settings})
    chain.cartage("generate", "--graph")
    dag = chain.workspace.read("dags/test_graph.py")
    assert [dag.count(text) for text in ("image='sap:1'", "pool='sap'", "'A': 'b'", "import models as k8s")] == [1] * 4


@pytest.mark.slow
def test_a_generated_dagster_graph_holds_back_as_the_command_does(chain, monkeypatch):
    monkeypatch.setenv("CARTAGE_ENV", "dev")
    chain.with_one_tolerated_and_one_held_back(orchestrators={"dagster": {"command": str(BIN / "cartage")}})
    chain.cartage("generate", "--graph", "-t", "dagster", "invoices")
    job = runpy.run_path(chain.workspace.root / "orchestration/dagster/test_graph.py")["job"]
    result = job.execute_in_process(raise_on_error=False)
    assert [event.step_key for event in result.get_step_success_events()] == ["test_graph_partners"]
    assert (result.success, chain.posted, chain.written) == (False, 2, [])
