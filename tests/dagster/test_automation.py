"""Schedules, sensors and freshness. That they really launch runs is in acceptance/test_dagster_ui.py."""

import datetime as dt
import os

import dagster as dg
import pytest

from cartage_dagster import build_definitions
from cartage_dagster.automation import MOST_JOBS
from tests.support.assets import INCREMENTAL, MATERIALS, TO_SAP, key, materialize, parents, specs
from tests.support.documents import tables, three_tables

NIGHTLY = {"schedule": "0 3 * * *"}
AT_ONCE = {"dagster": {"sensor": {"settle": "0s"}}}
PLUS, BRANCH = {"DAGSTER_CLOUD_DEPLOYMENT_NAME": "prod"}, {"DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT": "1"}


def request_of(defs, name):
    context = dg.build_schedule_context(repository_def=defs.get_repository_def())
    (request,) = defs.resolve_schedule_def(name).evaluate_tick(context).run_requests
    return request


def test_a_schedule_has_its_time_zone_and_merged_tags(workspace):
    workspace.settings(orchestrators={"dagster": {"timezone": "Europe/Brussels", "tags": {"team": "data"}}})
    settings = NIGHTLY | {"tags": {"system": "erp"}, "running": True}
    workspace.pipeline(destinations=[TO_SAP, {"connection": "exports"}], schedule={"dagster": settings})
    workspace.pipeline("unscheduled", schedule={"airflow": NIGHTLY})
    defs = build_definitions(workspace.root)
    (schedule,) = defs.schedules
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 3 * * *", "Europe/Brussels")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    tags = {"cartage": "true", "team": "data", "system": "erp", "cartage/env": "dev"}
    assert request_of(defs, "p_schedule").tags.items() >= tags.items()
    assert defs.resolve_job_def(schedule.job_name).asset_layer.selected_asset_keys == {key("p/sap"), key("p/exports")}


def test_a_package_has_a_schedule_and_freshness_too(workspace):
    settings = NIGHTLY | {"freshness": {"warn": "26h", "fail": "2d"}}
    descriptor = {"name": "x-y", "resources": [{"name": "t", "path": "t.csv"}], "dpetl_schedule": {"dagster": settings}}
    workspace.write("datapackage.yaml", descriptor)
    defs = build_definitions(workspace.root)
    assert defs.resolve_schedule_def("x_y_schedule").default_status == dg.DefaultScheduleStatus.STOPPED
    expected = dg.FreshnessPolicy.time_window(dt.timedelta(days=2), dt.timedelta(hours=26))
    assert specs(defs)["x_y/transformed/t"].freshness_policy == expected


@pytest.mark.parametrize(
    ("variables", "setting", "env"),
    [
        ({}, {}, "dev"),
        ({}, {"env": "prd"}, "prd"),
        ({"CARTAGE_ENV": "dev"}, {"env": "prd"}, "dev"),
        (PLUS, {}, None),
        (PLUS, {"env": "prd"}, "prd"),
        (PLUS | BRANCH, {"env": "prd"}, None),
        (PLUS | BRANCH | {"CARTAGE_ENV": "dev"}, {"env": "prd"}, "dev"),
    ],
)
def test_the_environment_of_a_schedule_is_shown_and_used(workspace, monkeypatch, variables, setting, env):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    workspace.write("data/m.csv", MATERIALS)
    both = {"files": ("filesystem", "data", "data"), "exports": ("file", "out/dev", "out/prd")}
    connections = {
        name: {"type": kind, "envs": {"dev": {"path": dev}, "prd": {"path": prd}}}
        for name, (kind, dev, prd) in both.items()
    }
    workspace.write("connections.yaml", {"connections": connections})
    workspace.pipeline(schedule={"dagster": NIGHTLY | setting})
    defs = build_definitions(workspace.root)
    assert (f"environment '{env}'" if env else "until CARTAGE_ENV is set") in defs.schedules[0].description
    run = materialize(defs, tags=request_of(defs, "p_schedule").tags)
    assert [path.parent.name for path in workspace.root.glob("out/*/p.jsonl")] == ([env] if env else [])
    assert run.success if env else "must be named" in run.failures["p"]


def test_many_schedules_share_one_job_and_each_runs_only_its_own_assets(workspace):
    for number in range(MOST_JOBS + 1):
        workspace.pipeline(f"p{number}", schedule={"dagster": NIGHTLY})
    defs = build_definitions(workspace.root)
    assert (len(defs.jobs), len(defs.schedules)) == (1, MOST_JOBS + 1)
    request = request_of(defs, "p7_schedule")
    result = defs.resolve_job_def("scheduled_job").execute_in_process(asset_selection=request.asset_selection)
    assert [event.asset_key for event in result.get_asset_materialization_events()] == [key("p7")]
    assert [check.check_name for check in result.get_asset_check_evaluations()] == ["no_rejects", "load_complete"]


class Sensor:
    def __init__(self, workspace, instance):
        self.defs, self.instance, self.cursor = build_definitions(workspace.root), instance, None

    def tick(self):
        """The tags of the run that it requests, or why it requests none."""
        arguments = {"definitions": self.defs, "resources": self.defs.resources}
        with dg.build_sensor_context(self.instance, self.cursor, **arguments) as context:
            result = self.defs.resolve_sensor_def("p_sensor").evaluate_tick(context)
        self.cursor = result.cursor
        return result.run_requests[0].tags if result.run_requests else result.skip_message


@pytest.fixture
def sensor(workspace):
    workspace.pipeline(source=INCREMENTAL, destination=TO_SAP, schedule=AT_ONCE)
    with dg.DagsterInstance.ephemeral() as instance:
        yield Sensor(workspace, instance)


def test_only_incremental_file_pipelines_have_a_sensor_and_it_starts_stopped(workspace):
    workspace.pipeline("whole")
    workspace.pipeline("cursor", source={"type": "dlt", "ref": "a:b", "incremental": {"cursor": "at"}})
    workspace.pipeline("new_files", source=INCREMENTAL)
    (sensor,) = build_definitions(workspace.root).sensors
    assert (sensor.name, sensor.default_status) == ("new_files_sensor", dg.DefaultSensorStatus.STOPPED)


@pytest.mark.parametrize("word", ["no", "off", "false"])
def test_a_source_that_a_run_reads_whole_has_no_sensor(workspace, word):
    workspace.pipeline(source={**INCREMENTAL, "incremental": word})
    assert not build_definitions(workspace.root).sensors


def test_the_sensor_asks_once_for_each_version_of_a_file(workspace, sensor):
    assert sensor.tick() == "No new files."
    workspace.write("data/m.csv", MATERIALS + "M4,Pin,BOXES\n")
    assert sensor.tick()["cartage/env"] == "dev"
    assert materialize(workspace).made["p"]["rejected"] == 1
    assert "have not changed" in sensor.tick()
    workspace.write("data/m.csv", MATERIALS + "M4,Pin,EA\n")
    assert sensor.tick()["cartage/env"] == "dev"
    assert materialize(workspace).made["p"]["ok"] == 1
    assert sensor.tick() == "No new files."


def test_the_sensor_watches_a_folder_on_an_sftp_server(workspace, sensor, sshd):
    workspace.connection("files", "filesystem", **sshd.settings(workspace.root / "data"))
    sensor = Sensor(workspace, sensor.instance)
    assert sensor.tick() == "No new files."
    os.utime(workspace.write("data/m.csv", MATERIALS), (1e9, 1e9))
    assert sensor.tick()["cartage/env"] == "dev"
    assert "have not changed" in sensor.tick()
    assert materialize(workspace).made["p"]["ok"] == 3
    assert sensor.tick() == "No new files."


def test_the_sensor_waits_for_a_file_that_is_still_growing(workspace, sensor, monkeypatch):
    workspace.write("data/m.csv", MATERIALS[:-4])
    monkeypatch.setattr("time.sleep", lambda seconds: workspace.write("data/m.csv", MATERIALS))
    assert sensor.tick() == "Files are still being written."
    monkeypatch.undo()
    assert sensor.tick()["cartage/env"] == "dev"


def test_the_sensor_waits_for_a_run_of_the_same_assets(workspace, sensor):
    workspace.write("data/m.csv", MATERIALS)
    run = sensor.instance.create_run_for_job(sensor.defs.resolve_implicit_global_asset_job_def())
    assert run.run_id[:8] in sensor.tick()
    sensor.instance.report_run_failed(run)
    assert sensor.tick()["cartage/env"] == "dev"


def test_the_sensor_watches_every_table_of_a_source(workspace, sensor):
    three_tables(workspace, source={"incremental": True}, schedule=AT_ONCE)
    sensor.defs = build_definitions(workspace.root)
    assert parents(specs(sensor.defs)["p"]) == ["files/items_csv", "files/orders_csv", "files/schedules_csv"]
    assert materialize(sensor.defs).success and sensor.tick() == "No new files."
    tables(workspace, schedules="1,10,5")
    assert sensor.tick()["cartage/env"] == "dev"
