"""`tables` as assets, and `partitions` as Dagster's own."""

import datetime as dt

import dagster as dg
import pytest

from cartage_core.config.project.partitions import Partitions
from cartage_dagster import build_definitions
from cartage_dagster.pipelines.partitions import partitions_definition
from tests.support.assets import key, materialize, parents, specs

BY_NAME = {"connection": "files", "path": "${var:table}.csv"}
BY_DAY = {"connection": "files", "path": "${partition:key}.csv"}
NUMBERS = [{"schema": {"fields": [{"name": "id", "type": "integer"}]}}]
DAYS = {"daily": {"start": "2026-01-01", "timezone": "Europe/Berlin"}}


def test_each_table_is_an_asset_with_its_own_step_checks_and_sensor(workspace):
    tables = {"lands": None, "events": {"source": {"incremental": True}}, "broken": None}
    workspace.pipeline("erp", source=BY_NAME, transforms=NUMBERS, tables=tables, schedule={"dagster": {}})
    workspace.pipeline(source={"connection": "files", "path": "lands.csv"}, depends_on="erp/lands")
    for name, content in {"lands": "id\n1\n", "events": "id\n1\nx\n", "broken": b"\xff\xfe\x00"}.items():
        workspace.write(f"data/{name}.csv", content)
    defs = build_definitions(workspace.root)
    assert parents(specs(defs)["erp/events"]) == ["files/events_csv"]
    assert parents(specs(defs)["p"]) == ["erp/lands", "files/lands_csv"]
    assert ([job.name for job in defs.jobs], [one.name for one in defs.sensors]) == (["erp_job"], ["erp_events_sensor"])
    run = materialize(defs)
    assert (sorted(run.made), sorted(run.failures)) == (
        ["erp/events", "erp/lands", "p"],
        ["erp__broken", "erp__events"],
    )
    assert run.checks["erp/lands:no_rejects"].passed
    assert "export erp --table events -e dev" in run.checks["erp/events:no_rejects"].metadata["remedy"].value
    assert list(materialize(defs, [key("erp/lands")]).made) == ["erp/lands"]


def test_a_table_of_a_database_needs_no_option_and_its_source_is_another_asset(workspace):
    workspace.connection("erp", "sql", url="sqlite:///erp.db")
    workspace.pipeline("erp", source={"connection": "erp"}, tables=["events"])
    found = specs(build_definitions(workspace.root))
    assert found[parents(found["erp/events"])[0]].description == "`events` from `erp`."


def test_a_run_loads_its_partition_and_the_checks_speak_for_that(workspace):
    workspace.pipeline(source=BY_DAY, transforms=NUMBERS, partitions=DAYS)
    workspace.write("data/2026-01-01.csv", "id\n1\nx\n")
    workspace.write("data/2026-01-02.csv", "id\n")
    defs = build_definitions(workspace.root)
    first, second, third = (materialize(defs, tags={"dagster/partition": f"2026-01-0{day}"}) for day in (1, 2, 3))
    [made] = first.result.get_asset_materialization_events()
    assert (made.partition, first.made["p"]["ok"], first.success) == ("2026-01-01", 1, False)
    assert "--partition 2026-01-01" in first.checks["p:no_rejects"].metadata["remedy"].value
    assert [(check.partition, check.passed) for check in second.checks.values()] == [("2026-01-02", True)] * 2
    assert (third.made, third.failure_metadata["p"]["code"]) == ({}, "unreadable_file")
    assert workspace.jsonl("output/p/2026-01-01.jsonl") == [{"id": 1}]
    assert defs.resolve_assets_def("p").op.pool is None
    assert "launch a backfill" in materialize(defs).failures["p"]


def test_a_dry_run_rehearses_the_same_partition_of_what_depends_on_it(workspace):
    workspace.pipeline(source=BY_DAY, partitions=DAYS)
    workspace.pipeline("after", source=BY_DAY, partitions=DAYS, depends_on="p")
    workspace.write("data/2026-01-02.csv", "id\n1\n")
    run = materialize(workspace, config={"p": {"dry_run": True}}, tags={"dagster/partition": "2026-01-02"})
    assert (run.made, run.observed["after"]["read"]) == ({}, 1)


@pytest.mark.parametrize(("partitions", "due"), [(DAYS, ["2026-01-02"]), ({"static": ["DE", "FR"]}, ["DE", "FR"])])
def test_a_schedule_asks_for_what_is_due(workspace, partitions, due):
    tables = {"sales": None, "lands": {"partitions": False, "source": {"path": "lands.csv"}}}
    schedule = {"dagster": {"schedule": "30 23 * * *"}}
    workspace.pipeline(source=BY_DAY, partitions=partitions, tables=tables, schedule=schedule)
    repository = build_definitions(workspace.root).get_repository_def()
    time = dt.datetime(2026, 1, 2, 23, 30, tzinfo=dt.UTC)
    with dg.build_schedule_context(scheduled_execution_time=time, repository_def=repository) as context:
        requests = repository.get_schedule_def("p_schedule").evaluate_tick(context).run_requests
    assert [request.tags["dagster/partition"] for request in requests] == due


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Havana", "America/Santiago", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("period", "windows", "now"),
    [
        *(
            ("hourly", {"start": f"2025-{start}-22:00"}, f"2025-{now}T12:30")
            for start, now in [
                ("03-08", "03-10"),
                ("03-29", "03-31"),
                ("04-04", "04-07"),
                ("09-06", "09-08"),
                ("10-25", "10-27"),
                ("11-01", "11-03"),
            ]
        ),
        ("daily", {"start": "2025-03-01"}, "2025-11-10T00:00"),
        ("daily", {"start": "2025-03-01", "end_offset": 2}, "2025-03-05T00:00"),
        ("daily", {"start": "2025-03-01", "end": "2025-03-05", "end_offset": 2}, "2025-03-04T12:00"),
        ("weekly", {"start": "2025-01-05"}, "2026-01-01T00:00"),
        ("weekly", {"start": "2025-01-06", "end": "2025-06-04"}, "2026-01-01T00:00"),
        ("monthly", {"start": "2024-11-01", "end_offset": 1}, "2026-01-15T00:00"),
    ],
)
def test_keys_and_windows_are_those_of_dagster(zone, period, windows, now):
    ours, time = (
        Partitions.model_validate({period: {**windows, "timezone": zone}}),
        dt.datetime.fromisoformat(f"{now}Z"),
    )
    theirs = partitions_definition(ours)
    existing = ours.existing(time)
    assert existing and [one.key for one in existing] == list(theirs.get_partition_keys(time))
    for one in existing:
        window = theirs.time_window_for_partition_key(one.key)
        assert (one.start.timestamp(), one.end.timestamp()) == (window.start.timestamp(), window.end.timestamp())
