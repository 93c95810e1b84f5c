"""Dagster's commands, as users call them."""

import json
import os
import subprocess

import pytest

from cartage_core.starter import create_project
from tests.support.assets import MATERIALS
from tests.support.needs import BIN

pytestmark = pytest.mark.slow
IN_PROCESS = ["--config-json", json.dumps({"execution": {"config": {"in_process": {}}}})]
DG_PROJECT = """\
    [project]
    name = "theirs"
    version = "1"

    [tool.dg]
    directory_type = "project"

    [tool.dg.project]
    root_module = "theirs"
    """


def call(folder, program, *arguments, code=0, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("CARTAGE_")} | variables
    ran = subprocess.run([BIN / program, *arguments], cwd=folder, env=env, capture_output=True, text=True)
    assert ran.returncode == code, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


def test_the_demo_prints_what_it_loaded_and_can_be_repeated(tmp_path):
    first, second = (call(tmp_path, "python", "-m", "cartage_dagster.demo") for _ in range(2))
    assert "read 20, filtered 2, skipped 0, ok 16, rejected 2" in first and "dagster dev" in first
    assert "read 20, filtered 2, skipped 16, ok 0, rejected 2" in second
    assert len(first.splitlines()) < 15
    assert [path.name for path in tmp_path.iterdir()] == [".demo"]


def test_a_new_project_materializes_from_a_subfolder_and_with_dg_launch(tmp_path):
    create_project(tmp_path)
    call(
        tmp_path / "pipelines",
        "dagster",
        "asset",
        "materialize",
        "-m",
        "cartage_dagster.definitions",
        "--select",
        "*",
        *IN_PROCESS,
    )
    assert (tmp_path / "output/warehouse.duckdb").exists()
    assert "read 20, loaded 0, skipped 16, rejected 2" in call(tmp_path, "dg", "launch", "--assets", "materials_to_sap")
    call(tmp_path, "dg", "check", "defs")


@pytest.mark.parametrize("how", ["working directory", "variable"])
def test_the_project_need_not_be_where_the_process_is(workspace, tmp_path, how):
    create_project(tmp_path / "other")
    workspace.write("data/m.csv", MATERIALS)
    workspace.pipeline()
    variables = {"CARTAGE_PROJECT_DIR": "../project"} if how == "variable" else {}
    target = ["-m", "cartage_dagster.definitions", *([] if variables else ["-d", workspace.root])]
    call(tmp_path / "other", "dagster", "asset", "materialize", *target, "--select", "*", *IN_PROCESS, **variables)
    assert len(workspace.jsonl("output/p.jsonl")) == 3


def test_a_yaml_mistake_is_what_dagster_reports(workspace, tmp_path):
    create_project(tmp_path / "new")
    path = tmp_path / "new/pipelines/warehouse.yaml"
    path.write_text(f"ownres: [team:erp]\n{path.read_text()}")
    output = call(tmp_path, "dagster", "definitions", "validate", "-w", "new/workspace.yaml", code=1)
    assert "pipelines/warehouse.yaml:1: unknown option 'ownres' for a pipeline\nDid you mean 'owners'?" in output


def test_the_component_puts_a_project_into_a_dg_project(workspace):
    workspace.write("data/m.csv", MATERIALS)
    workspace.pipeline(schedule={"dagster": {"schedule": "@daily"}})
    theirs = workspace.root.parent / "theirs"
    workspace.write("../theirs/pyproject.toml", DG_PROJECT)
    for name in ("__init__", "defs/__init__"):
        workspace.write(f"../theirs/theirs/{name}.py", "")
    code = (
        "import dagster as dg, pathlib\ndefs = dg.load_from_defs_folder(path_within_project=pathlib.Path(__file__))\n"
    )
    workspace.write("../theirs/theirs/definitions.py", code)
    workspace.write(
        "../theirs/theirs/defs/own.py", "import dagster as dg\n@dg.asset(deps=[['erp', 'p']])\ndef own(): ...\n"
    )
    call(theirs, "dg", "scaffold", "defs", "cartage_dagster.CartageProjectComponent", "erp")
    scaffolded = (theirs / "theirs/defs/erp/defs.yaml").read_text()
    attributes = {
        "project_dir": "{{ context.project_root }}/../project",
        "translation": {"key_prefix": "erp", "group_name": "erp_{{ asset.role }}"},
    }
    workspace.write("../theirs/theirs/defs/erp/defs.yaml", scaffolded.replace("{}", json.dumps(attributes)))
    call(theirs, "dg", "check", "yaml")
    listed = json.loads(call(theirs, "dg", "list", "defs", "--json"))
    assert {asset["asset_key"]: (asset["group_name"], asset["dependency_keys"]) for asset in listed["assets"]} == {
        "erp/files/csv": ("erp_source", []),
        "erp/p": ("erp_destination", ["erp/files/csv"]),
        "own": ("default", ["erp/p"]),
    }
    call(theirs, "dg", "launch", "--job", "p_job", *IN_PROCESS)
    assert len(workspace.jsonl("output/p.jsonl")) == 3
