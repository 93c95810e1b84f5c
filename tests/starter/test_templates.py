"""Each template runs as its README says, and in Dagster."""

import csv
import re
import subprocess
import tomllib
from pathlib import Path
from typing import get_args

import duckdb
import pytest

from cartage_core.cli import demo_cutover
from cartage_core.starter import FIRST_COMMANDS, Template, create_project
from cartage_dagster import build_definitions
from tests.support.assets import materialize
from tests.support.guides import run_guide
from tests.support.needs import REPOSITORY, free_port, program
from tests.support.odata import mock_sap

WITH_A_README = [name for name in get_args(Template) if name != "demo"]


@pytest.fixture
def project(template, workspace, tmp_path):
    root = tmp_path / template
    said = workspace.cartage("init", root, "--template", template)
    assert said.code == 0 and all(command in said.out for command in FIRST_COMMANDS[template])
    if template != "cutover":
        yield root
        return
    with mock_sap(basic_auth=None, oauth=None) as port:
        connections = root / "connections.yaml"
        connections.write_text(connections.read_text().replace(":8000", f":{port}"))
        yield root


def column(path, name):
    return [row[name] for row in csv.DictReader(path.read_text().splitlines())]


@pytest.mark.parametrize("template", WITH_A_README)
def test_the_readme_runs_and_has_the_commands_that_init_prints(template, project):
    run_guide(project / "README.md", project, {"8765": free_port()})
    assert [command for command in FIRST_COMMANDS[template] if command not in (project / "README.md").read_text()] == []


@pytest.mark.parametrize(
    ("template", "loaded"),
    [("sap", {"materials": 5, "stock": 5}), ("cutover", {"partners": 9, "products": 15, "orders": 13})],
)
def test_dagster_posts_everything(project, loaded):
    run = materialize(build_definitions(project))
    assert {name: made["ok"] for name, made in run.made.items()} == loaded
    assert run.success and all(check.passed for check in run.checks.values())


@pytest.mark.parametrize("template", ["warehouse"])
def test_dagster_loads_a_day_into_the_warehouse(project):
    assert materialize(build_definitions(project), tags={"dagster/partition": "2026-01-01"}).success
    with duckdb.connect(project / "output/warehouse.duckdb") as warehouse:
        joined = "select store, price from shop.sales join shop.stores using (store) join shop.products using (product)"
        assert sorted(warehouse.sql(joined).fetchall()) == [("0010", 649), ("0020", 12.5)]


@pytest.mark.parametrize("template", ["package"])
def test_dagster_anonymizes_the_package_so_that_its_tables_still_join(project):
    assert materialize(build_definitions(project)).success
    members, loans = (project / f"datapackages/library/data/{name}.csv" for name in ("members", "loans"))
    assert set(column(loans, "member")) == set(column(members, "member")) and len(column(members, "member")) == 4
    assert not re.search("L-000|Sample|01234", members.read_text() + loans.read_text())


def test_each_package_has_a_key_of_its_own_which_git_ignores_with_the_raw_files(tmp_path):
    for name in "ab":
        create_project(tmp_path / name, "package")
    assert (tmp_path / "a/.env").read_text() != (tmp_path / "b/.env").read_text()
    assert (tmp_path / "a/.env").stat().st_mode & 0o777 == 0o600
    subprocess.run([program("git"), "init", "-q"], cwd=tmp_path / "a", check=True)
    seen = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=tmp_path / "a", text=True)
    assert "datapackage.yaml" in seen and ".env" not in seen and "raw/" not in seen


def test_the_cutover_template_names_the_mock_that_is_tested():
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert FIRST_COMMANDS["cutover"][0].removeprefix("pip install ") in extras["dev"]


def test_an_unknown_template_is_answered_with_the_known_ones(workspace):
    ran = workspace.cartage("init", "new", "--template", "cut-over")
    assert ran.code == 2 and "'cutover'" in ran.err and not (workspace.root / "new").exists()


def test_the_cutover_demo_ends_with_the_path_of_a_reconciled_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    demo_cutover.main()
    page = Path(capsys.readouterr().out.rpartition("The report is ")[2].strip()).read_text()
    assert "3 of 3 complete" in page and page.count("no difference") == 3


def test_the_page_of_the_manual(tmp_path):
    run_guide("docs/reference/templates.md", tmp_path)
