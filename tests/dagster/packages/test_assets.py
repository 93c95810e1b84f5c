"""Runs of data packages."""

import dataclasses
import json
import shutil

import dagster as dg
import pytest

from cartage_core.datapackages.run import PackageOptions
from cartage_dagster import build_definitions
from cartage_dagster.steps import PackageConfig
from tests.support import needs
from tests.support.assets import materialize, rows
from tests.support.github import served_github
from tests.support.imap import Inbox, dovecot, mail
from tests.support.web import web_site

GOOD, BAD = b"Name,Age\nAda Lovelace,36\nBo Diddley,79\n", b"Name,Age\nAda Lovelace,old\n"
FIELDS = [{"name": "Name", "target": "person", "anonymize": {"method": "sha256"}}, {"name": "Age", "type": "integer"}]


@pytest.fixture
def github(tmp_path, monkeypatch):
    with served_github(tmp_path / "github") as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def site():
    with web_site() as server:
        server.serve("/people.csv", GOOD)
        yield server


def resource(name, **keys):
    return {"name": name, "path": f"raw/{name}.csv", "schema": {"fields": FIELDS}, **keys}


def fetched(site):
    return resource("people", sources=[{"method": "get", "path": site.url}], dpetl_extract={"mode": "api"})


def package(workspace, *resources):
    load = {"owner": "acme", "repo": "hr", "level": "orgs"}
    workspace.write(
        "datapackages/hr/datapackage.yaml", {"name": "hr", "resources": list(resources), "dpetl_load": load}
    )


def test_from_mail_and_http_to_a_commit(workspace, site, github, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    package(workspace, fetched(site), resource("payroll", dpetl_extract={"mode": "email"}))
    with dovecot() as server:
        inbox = Inbox(server)
        inbox.deliver(mail("payroll", GOOD))
        variables = inbox.environ | inbox.application()
        workspace.write(".env", "".join(f"{name}={value}\n" for name, value in variables.items()))
        run = materialize(workspace)
    stages = ["raw/people", "raw/payroll", "transformed/people", "transformed/payroll", "published"]
    assert run.success and list(run.made) == [f"hr/{stage}" for stage in stages]
    assert [check.passed for check in run.checks.values()] == [True] * 4
    assert run.made["hr/transformed/people"]["dagster/row_count"] == 2
    repository = github.repositories["acme/hr"]
    assert run.made["hr/published"]["commit"] == repository.head
    assert {"data/people.csv.gz", "data/payroll.csv.gz", "datapackage.json"} <= set(repository.files())
    (token,) = server.authority.tokens
    secrets = ("Lovelace", token, variables["EMAIL_OAUTH_CLIENT_SECRET"], github.environ["GH_TOKEN"])
    assert not [text for text in secrets if text in run.log]


def test_two_packages_are_published_into_one_repository(workspace, github):
    for name in ("hr", "pay"):
        load = {"owner": "acme", "repo": "data", "level": "orgs", "path": name}
        descriptor = {"name": name, "resources": [resource("people")], "dpetl_load": load}
        workspace.write(f"datapackages/{name}/datapackage.yaml", descriptor)
        workspace.write(f"datapackages/{name}/raw/people.csv", GOOD.decode())
    assert materialize(workspace).success
    files = {f"{name}/{file}" for name in ("hr", "pay") for file in ("data/people.csv.gz", "datapackage.json")}
    assert set(github.repositories["acme/data"].files()) == files | {"README.md"}


def test_a_resource_without_a_mode_is_not_fetched_and_another_tools_key_is_ignored(workspace, site, github):
    package(workspace, fetched(site), resource("static", dpetl_extract={"note": "typed by hand"}))
    workspace.write("datapackages/hr/raw/static.csv", GOOD.decode())
    run = materialize(workspace)
    assert run.success and "'note' is not known here" in run.log
    assert set(run.made) == {"hr/raw/people", "hr/transformed/people", "hr/transformed/static", "hr/published"}


def test_the_phases_can_be_selected_separately(workspace, site, github):
    package(workspace, fetched(site))
    assert "not on this machine" in materialize(workspace, "hr/published").failures["hr_package"]
    for asset in ("hr/raw/people", "hr/transformed/people", "hr/published"):
        assert not github.repositories
        assert list(materialize(workspace, asset).made) == [asset]
    assert len(site.requests) == 1
    unchanged = materialize(workspace, "hr/published").made["hr/published"]
    assert (unchanged["commit"], unchanged["files_changed"]) == (None, 0)


def test_an_invalid_download_fails_its_check_and_stops_the_package(workspace, site, github):
    site.serve("/people.csv", BAD)
    package(workspace, fetched(site))
    run = materialize(workspace)
    check = run.checks["hr/raw/people:schema_valid"]
    assert not run.made and not check.passed and not github.requests
    assert [(row["count"], row["error"]) for row in rows(check.metadata["errors_by_type"].value)] == [
        ("1", "type-error")
    ]
    assert "Lovelace" not in run.log


@pytest.mark.parametrize("flags", [{}, {"no_stop": True}, {"validate_before": True}])
def test_an_invalid_resource_blocks_publishing(workspace, github, flags):
    workspace.write("datapackages/hr/raw/people.csv", BAD)
    package(workspace, resource("people"))
    run = materialize(workspace, config={"hr_package": flags})
    assert list(run.made) == (["hr/transformed/people"] if "no_stop" in flags else [])
    assert not run.checks["hr/transformed/people:schema_valid"].passed
    assert "resource 'people' has 1 error(s)" in run.failures["hr_package"]
    assert not materialize(workspace, "hr/published").success
    assert not materialize(workspace, dg.AssetSelection.all().without_checks(), {"hr_package": flags}).success
    assert not github.requests


def test_a_check_alone_looks_at_the_files_as_they_are(workspace, site):
    package(workspace, fetched(site))
    materialize(workspace, "+hr/transformed/people")
    workspace.write("datapackages/hr/raw/people.csv", BAD)
    run = materialize(workspace, dg.AssetSelection.all_asset_checks())
    assert not run.made and [check.passed for check in run.checks.values()] == [False, True]


@pytest.mark.parametrize("how", ["run config", "resource", "branch deployment"])
def test_a_dry_run_and_a_branch_deployment_publish_nothing(workspace, site, github, monkeypatch, how):
    package(workspace, fetched(site))
    monkeypatch.setenv("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT", "1" if how == "branch deployment" else "0")
    config = {"hr_package": {"dry_run": how == "run config"}}
    run = materialize(workspace, config=config, cartage={"dry_run": how == "resource"})
    assert run.success and "hr/published" not in run.made and not github.repositories
    assert run.observed["hr/published"]["files_added"] == 2


@pytest.mark.parametrize("flags", [{}, {"no_validate": True}])
def test_a_pipeline_loads_what_the_package_has_just_anonymized(workspace, site, flags):
    workspace.write("datapackages/hr/datapackage.yaml", {"name": "hr", "resources": [fetched(site)]})
    source = {"type": "datapackage", "descriptor": "datapackages/hr/datapackage.yaml", "resource": "people"}
    workspace.pipeline(source=source)
    assert materialize(workspace, config={"hr_package": flags}).made["p"]["ok"] == 2
    assert [len(record["person"]) for record in workspace.jsonl("output/p.jsonl")] == [16, 16]


def test_every_flag_of_dpetl_is_run_config():
    assert {field.name for field in dataclasses.fields(PackageOptions)} - {"only"} == set(PackageConfig.model_fields)


@pytest.mark.parametrize(("name", "counts"), [("gdp", [230, 13979]), ("finance-vix", [3122]), ("country-codes", [249])])
def test_a_published_package_materializes_without_cartage_yaml(tmp_path, name, counts):
    shutil.copytree(needs.reference("corpus", name), tmp_path / name)
    run = materialize(build_definitions(tmp_path / name))
    assert run.success and [made["dagster/row_count"] for made in run.made.values()] == counts


def test_a_check_validates_the_inputs_that_lie_in_the_package(workspace):
    workspace.write("datapackages/hr/raw/people_1.csv", GOOD)
    package(workspace, resource("people", path="raw/people_*.csv"))
    inputs = dg.AssetSelection.checks_for_assets("hr/raw/people")
    assert materialize(workspace, inputs).checks["hr/raw/people:schema_valid"].passed
    workspace.write("datapackages/hr/raw/people_2.csv", BAD)
    run = materialize(workspace, inputs)
    assert not run.checks["hr/raw/people:schema_valid"].passed and "people_2.csv:2" in run.log and not run.made


def test_a_package_with_only_a_json_descriptor_and_a_dropped_field(workspace, github):
    fields = [FIELDS[0], {"name": "Age", "drop": True}]
    descriptor = {"name": "hr", "resources": [resource("people", schema={"fields": fields})]}
    text = json.dumps(descriptor | {"dpetl_load": {"owner": "acme", "repo": "hr", "level": "orgs"}})
    workspace.write("datapackages/hr/datapackage.json", text)
    workspace.write("datapackages/hr/raw/people.csv", GOOD)
    run = materialize(workspace)
    assert run.success and "Age" not in run.log and workspace.read("datapackages/hr/datapackage.json") == text
    assert b"Age" not in github.repositories["acme/hr"].files()["datapackage.json"]
    assert "Age" not in repr(build_definitions(workspace.root).resolve_all_asset_specs())
