import datetime as dt

import pytest

from cartage_core.config.schedule.scheduled import check_schedules, schedule_settings
from cartage_core.config.schedule.settings import AirflowSchedule, DagsterSchedule
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import CartageError


@pytest.fixture
def blocks(tmp_path):
    def read(text, name="p.yaml"):
        (tmp_path / name).write_text(text)
        return read_yaml(tmp_path / name, name)

    return read


def test_layers_merge_one_level_deep_and_lists_replace(blocks):
    project = blocks("airflow: {tags: [a], default_args: {owner: x, email: {to: a, cc: b}}, catchup: true}")
    pipeline = blocks("airflow: {tags: [b], default_args: {retries: 010, email: {to: c}}}")
    settings = schedule_settings(AirflowSchedule, project, pipeline)
    assert (settings.tags, settings.catchup) == (("b",), True)
    assert repr(settings.default_args) == "{'owner': 'x', 'email': {'to': 'c'}, 'retries': 10}"


def test_dagster_tags_merge_with_the_default_and_keep_their_spelling(blocks):
    settings = schedule_settings(DagsterSchedule, blocks("dagster: {tags: {plant: 0010}, retry_delay: 5m}"))
    assert settings.tags == {"cartage": "true", "plant": "0010"}
    assert settings.retry_delay == dt.timedelta(minutes=5)
    assert settings.explicit_env is None


@pytest.mark.parametrize(
    ("target", "setting", "problem"),
    [
        ("airflow", "schedule: 61 25 * *", "not a valid cron"),
        ("airflow", "schedule: 0 0 30 2 *", "not a valid cron"),
        ("dagster", "schedule: 0 0 * * * 30", "not a valid cron"),
        ("prefect", "schedule: '@once'", "not a valid cron"),
        ("dagster", "timezone: Europe/Brusels", "Did you mean 'Europe/Brussels'?"),
        ("dagster", "timezone: ../../etc/passwd", "unknown time zone"),
        ("dagster", "timezone: Europe", "unknown time zone"),
        ("dagster", "shedule: '@daily'", "Did you mean 'schedule'?"),
        ("dagster", "name: my-job", "cannot be a name"),
        ("dagster", "retry_delay: 60", "expected a duration"),
        ("dagster", "sensor: {evry: 5s}", "Did you mean 'every'?"),
        ("dagster", "sensor: {settle: 5m}", "at most 30s"),
        ("dagster", "freshness: {fail: 1h, warn: 2h}", "not shorter"),
        ("dagster", "freshness: {fail: 5s}", "1m or more"),
        ("prefect", "retries: -1", "not valid"),
        ("prefect", "env: prod", "Did you mean 'prd'?"),
        ("prefect", "command: uv run 'cartage", "quote"),
        ("airflow", "dag_id: a..b", "cannot be a dag_id"),
        ("airflow", "dag_id: a/b", "cannot be a dag_id"),
        ("airflow", "default_args: {start: [2024-01-01]}", "Put quotes around it"),
        ("airflow", "operator: BashOperator", "module:function"),
        ("airflow", "operator_args: {env: {}}", "sets 'env' itself"),
        ("airflow", "operator_args: {class: 1}", "cannot be a keyword argument"),
    ],
)
def test_a_mistake_names_its_line(blocks, target, setting, problem):
    with pytest.raises(CartageError) as caught:
        check_schedules(blocks(f"{target}:\n  project_dir: .\n  {setting}\n"), environments=["dev", "prd"])
    assert str(caught.value).startswith("p.yaml:3: ")
    assert problem in str(caught.value)


def test_every_mistake_is_reported_in_the_file_that_holds_it(blocks):
    defaults = blocks("dagster: {timezone: Mars}", "cartage.yaml")
    with pytest.raises(CartageError) as caught:
        check_schedules(blocks("airfow: {}\ndagster: {}\nprefect: daily\n"), defaults)
    assert [str(problem.location) for problem in caught.value.problems] == ["p.yaml:1", "cartage.yaml:1", "p.yaml:3"]


@pytest.mark.parametrize("cron", ["0 3 * * *", "*/15 8-18 * * MON-FRI", "0 0 29 2 *", "@daily"])
def test_what_passes_is_also_valid_in_dagster(cron):
    import dagster as dg

    settings = schedule_settings(DagsterSchedule, {"dagster": {"schedule": cron}})
    assert dg.ScheduleDefinition(name="s", job_name="j", cron_schedule=settings.schedule).cron_schedule == cron
