"""`automation: eager`, as Dagster evaluates it."""

import dagster as dg
import pytest

from cartage_dagster import build_definitions
from tests.support.assets import key

EAGER = {"dagster": {"automation": "eager", "env": "dev", "running": True}}
WHOLE = [{"schema": {"fields": [{"name": "n", "type": "integer"}]}}]


class Daemon:
    def __init__(self, workspace, instance):
        self.defs, self.instance, self.cursor = build_definitions(workspace.root), instance, None

    def tick(self):
        result = dg.evaluate_automation_conditions(self.defs, self.instance, cursor=self.cursor)
        self.cursor = result.cursor
        return [name for name in ("first", "second") if result.get_num_requested(key(name))]

    def run(self, name, **flags):
        job = self.defs.resolve_implicit_global_asset_job_def()
        config = {"ops": {name: {"config": flags}}}
        job.execute_in_process(config, self.instance, asset_selection=[key(name)], raise_on_error=False)


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


def test_it_runs_after_its_dependency_but_not_after_a_rehearsal_or_rejects(workspace, instance):
    workspace.pipeline("first", transforms=WHOLE)
    workspace.pipeline("second", depends_on="first", schedule=EAGER)
    workspace.write("data/a.csv", "n\n1\n")
    daemon = Daemon(workspace, instance)
    assert daemon.tick() == []
    daemon.run("first")
    assert [daemon.tick(), daemon.tick()] == [["second"], []]
    daemon.run("second")
    assert daemon.tick() == []
    daemon.run("first", dry_run=True)
    assert daemon.tick() == []
    workspace.write("data/a.csv", "n\n1\nx\n")
    daemon.run("first")
    assert daemon.tick() == []
    workspace.write("data/a.csv", "n\n1\n2\n")
    daemon.run("first")
    assert daemon.tick() == ["second"]


def test_it_waits_for_all_that_it_depends_on(workspace, instance):
    workspace.pipeline("second", depends_on=["dbt/a", "dbt/b"], schedule=EAGER)
    daemon = Daemon(workspace, instance)
    assert daemon.tick() == []
    for name, requested in (("dbt/a", []), ("dbt/b", ["second"])):
        instance.report_runless_asset_event(dg.AssetMaterialization(key(name)))
        assert daemon.tick() == requested


def test_its_sensor_names_the_environment(workspace):
    workspace.pipeline("second", schedule=EAGER)
    [sensor] = build_definitions(workspace.root).get_repository_def().sensor_defs
    assert (sensor.name, sensor.run_tags["cartage/env"]) == ("second_automation", "dev")
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING
