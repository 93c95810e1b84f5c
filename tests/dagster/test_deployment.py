"""Dagster+ as its environment variables show it, AWS as moto simulates it, and the files that a deployment needs."""

import shutil

import boto3
import dagster as dg
import pytest
from dagster_aws.s3 import S3Resource
from dagster_aws.secretsmanager import SecretsManagerResource

from cartage_core.starter import create_project
from cartage_dagster import CartageResource, build_definitions
from tests.support.assets import INCREMENTAL, MATERIALS, TO_SAP, materialize
from tests.support.needs import REPOSITORY

pytestmark = pytest.mark.filterwarnings("ignore::dagster.BetaWarning")
KEYS = {"region_name": "us-east-1", "aws_access_key_id": "moto-key-id", "aws_secret_access_key": "moto-secret-key"}


@pytest.fixture
def plus(monkeypatch):
    monkeypatch.setenv("DAGSTER_CLOUD_DEPLOYMENT_NAME", "prod")
    monkeypatch.setenv("CARTAGE_ENV", "dev")


@pytest.fixture
def state_on_s3(workspace, bucket):
    workspace.connection("store", "s3", **bucket.settings)
    workspace.settings(state={"dev": {"connection": "store", "prefix": "state"}})


@pytest.mark.parametrize("keys", [{"source": INCREMENTAL}, {"destination": TO_SAP}])
def test_a_pipeline_that_needs_state_refuses_a_local_store(workspace, plus, monkeypatch, keys):
    workspace.write("data/m.csv", MATERIALS)
    workspace.pipeline(**keys)
    workspace.pipeline("stateless")
    run = materialize(workspace)
    assert list(run.made) == ["stateless"] and "Point state.dev at an s3 connection" in run.failures["p"]
    monkeypatch.setenv("CARTAGE_SHARED_DISK", "1")
    assert materialize(workspace).success


@pytest.mark.parametrize(
    ("tags", "variable", "refusal"),
    [
        ({"dagster/image": "acme/migration:1"}, "", "needs its state"),
        ({}, "0", "needs its state"),
        ({}, "false", "Set it to 1 or 0"),
    ],
)
def test_a_disk_that_does_not_last_is_known_outside_dagster_plus(workspace, monkeypatch, tags, variable, refusal):
    monkeypatch.setenv("CARTAGE_SHARED_DISK", variable)
    workspace.pipeline(source=INCREMENTAL)
    assert refusal in materialize(workspace, tags=tags).failures["p"]


def test_descriptors_alone_run_in_any_environment(tmp_path, plus):
    (tmp_path / "t.csv").write_text(MATERIALS)
    schedule = "dpetl_schedule: {dagster: {schedule: '@daily', env: prd}}"
    (tmp_path / "datapackage.yaml").write_text(f"name: x\nresources: [{{name: t, path: t.csv}}]\n{schedule}\n")
    assert list(materialize(build_definitions(tmp_path)).made) == ["x/transformed/t"]


def test_state_and_rejects_outlive_the_container(workspace, plus, state_on_s3, bucket):
    workspace.write("data/m.csv", MATERIALS + "M4,Pin,BOXES\n")
    workspace.pipeline(source=INCREMENTAL, destination=TO_SAP, on_rejects="warn")
    url = materialize(workspace).made["p"]["rejects_file"]
    assert b"M4" in bucket.get(url.removeprefix(f"s3://{bucket.name}/"))
    shutil.rmtree(workspace.root / ".cartage")
    made = materialize(workspace).made["p"]
    assert (made["skipped"], made["ok"]) == (3, 0)


def test_a_transformed_resource_reaches_a_pipeline_on_another_machine(workspace, plus, state_on_s3, bucket, tmp_path):
    fields = [{"name": "name", "anonymize": {"method": "[#***]"}}]
    workspace.write(
        "datapackage.yaml", {"name": "x", "resources": [{"name": "t", "path": "t.csv", "schema": {"fields": fields}}]}
    )
    workspace.pipeline(source={"type": "datapackage", "descriptor": "datapackage.yaml", "resource": "t"})
    other = shutil.copytree(workspace.root, tmp_path / "other")
    for name in ("Yesterday", "Today"):
        workspace.write("t.csv", f"name\n{name}\n")
        assert materialize(workspace, "x/transformed/t").success
        assert materialize(build_definitions(other), "p").success
        assert (other / "output/p.jsonl").read_text().count(f"{name[0]}***") == 1
    assert not [key for key in bucket.keys() if b"Today" in bucket.get(key)]  # noqa: SIM118


def test_a_transformed_resource_reaches_the_rehearsal_of_a_dependent(workspace, plus, state_on_s3, tmp_path):
    workspace.write("datapackage.yaml", {"name": "x", "resources": [{"name": "t", "path": "t.csv"}]})
    workspace.write("data/m.csv", MATERIALS)
    workspace.pipeline("first")
    source = {"type": "datapackage", "descriptor": "datapackage.yaml", "resource": "t"}
    workspace.pipeline(source=source, depends_on="first")
    other = shutil.copytree(workspace.root, tmp_path / "other")
    workspace.write("t.csv", "name\nAna\n")
    assert materialize(workspace, "x/transformed/t").success
    run = materialize(build_definitions(other), ["first", "p"], cartage={"dry_run": True})
    assert (run.failures, run.observed["p"]["read"]) == ({}, 1)


def test_a_branch_deployment_ignores_the_tag_of_a_run(workspace, monkeypatch):
    monkeypatch.setenv("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT", "1")
    workspace.pipeline()
    assert "must be named" in materialize(workspace, tags={"cartage/env": "prd"}).failures["p"]


def test_a_run_tagged_for_another_environment_is_refused(workspace, monkeypatch):
    monkeypatch.setenv("CARTAGE_ENV", "dev")
    workspace.pipeline()
    assert "this code location runs in 'dev'" in materialize(workspace, tags={"cartage/env": "prd"}).failures["p"]


def test_an_unknown_environment_stops_the_code_location(workspace, monkeypatch):
    monkeypatch.setenv("CARTAGE_ENV", "prod")
    with pytest.raises(dg.DagsterInvalidDefinitionError, match="Did you mean 'prd'"):
        build_definitions(workspace.root)


def test_an_s3_resource_supplies_what_the_connection_leaves_out(workspace, bucket, s3_endpoint):
    bucket.put("m.csv", MATERIALS)
    workspace.connection("files", "s3", bucket=bucket.name)
    workspace.pipeline()
    cartage = CartageResource(s3=S3Resource(endpoint_url=s3_endpoint, **KEYS))
    assert materialize(workspace, resources={"cartage": cartage}).made["p"]["ok"] == 3


@pytest.mark.parametrize("how", ["resource", "variable"])
def test_secrets_manager_is_a_source_of_secrets(workspace, bucket, s3_endpoint, monkeypatch, how):
    secrets = boto3.client("secretsmanager", endpoint_url=s3_endpoint, **KEYS)
    secrets.create_secret(Name=f"{bucket.name}/sap.type", SecretString="ROH")
    workspace.write("data/m.csv", MATERIALS)
    for name, reference in (("p", "${secret:sap.type}"), ("absent", "${secret:sap.other}")):
        constants = TO_SAP["constants"] | {"HEADDATA.MATL_TYPE": reference}
        workspace.pipeline(name, destination=TO_SAP | {"constants": constants})
    manager = SecretsManagerResource(endpoint_url=s3_endpoint, **KEYS)
    resources = {"cartage": CartageResource(secrets_manager=manager, secrets_prefix=f"{bucket.name}/")}
    if how == "variable":
        variables = {"CARTAGE_SECRETS_PREFIX": f"{bucket.name}/", "AWS_ENDPOINT_URL": s3_endpoint}
        for name, value in (variables | KEYS | {"AWS_DEFAULT_REGION": "us-east-1"}).items():
            monkeypatch.setenv(name.upper(), value)
    run = materialize(workspace, resources=resources if how == "resource" else None)
    assert run.made["p"]["ok"] == 3
    assert "${secret:sap.other} has no value" in run.failures["absent"]


@pytest.mark.parametrize("which", ["starter", "repository"])
def test_dagster_plus_accepts_the_deployment_files(tmp_path, which):
    """The steps of `dg plus deploy` that need no account. They are not public API, so an upgrade may move them."""
    from dagster_cloud_cli.commands.ci.checks import check_dagster_cloud_yaml
    from dagster_cloud_cli.core.pex_builder.deps import get_pyproject_toml_deps
    from dagster_dg_cli.cli.utils import create_temp_dagster_cloud_yaml_file
    from dagster_dg_core.context import DgContext

    root = REPOSITORY if which == "repository" else create_project(tmp_path / "p") and tmp_path / "p"
    context = DgContext.for_project_environment(root, {})
    create_temp_dagster_cloud_yaml_file(context, str(tmp_path))
    assert check_dagster_cloud_yaml(tmp_path / "dagster_cloud.yaml").errors == []
    assert context.code_location_target_path.is_file()
    assert context.build_config["directory"] == str(root.resolve())
    assert "dagster-cloud" in get_pyproject_toml_deps(str(root))
