"""The block of each orchestrator under `schedule`, `dpetl_schedule` and `orchestrators`, and its kinds of value."""

from __future__ import annotations

import datetime as dt
import keyword
import math
import re
import shlex
from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, field_validator, model_validator

from cartage_core.config.project.user_code import FunctionRef
from cartage_core.config.yaml.blocks import plain, spelling
from cartage_core.config.yaml.model import Model, Names, Text, TimeZone, mistake

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def check_cron(cron: str, presets: Sequence[str], with_seconds: bool) -> str:
    from croniter import croniter

    if len(cron.split()) not in ((5, 6) if with_seconds else (5,)) or not croniter.is_valid(cron, strict=True):
        hint = f"Give minute, hour, day, month and weekday, as in '0 3 * * *', or one of {', '.join(presets)}."
        raise mistake(f"'{cron}' is not a valid cron expression", hint)
    return cron


def _duration(value: Any) -> dt.timedelta:
    match = re.fullmatch(r"([0-9]{1,6}) ?([smhd])", str(spelling(value)))
    if match is None:
        raise mistake("expected a duration here", "Write a whole number and a unit: 30s, 15m, 26h or 2d.")
    return dt.timedelta(**{_UNITS[match[2]]: int(match[1])})


def _literals(value: Any, *keys: Hashable) -> Any:
    """Only values that can be written into a Python file without an import."""
    if isinstance(value, dt.date) or (isinstance(value, float) and not math.isfinite(value)):
        raise mistake(f"{spelling(value)} cannot be written into a generated file", "Put quotes around it.", *keys)
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in entries:
            _literals(item, *keys, key)
    return plain(value)


Duration = Annotated[dt.timedelta, PlainValidator(_duration, json_schema_input_type=str)]
Literals = Annotated[dict[str, Any], BeforeValidator(lambda block: _literals(block))]


_OWN_OPERATOR_ARGS = ("task_id", "bash_command", "executor_config", "env", "append_env")


def _check_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise mistake(f"'{name}' cannot be a name here", "Use letters, digits and _, and no digit first.")
    return name


def _check_dag_id(dag_id: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", dag_id) or ".." in dag_id:
        raise mistake(f"'{dag_id}' cannot be a dag_id", "Use letters, digits, _, - and single dots.")
    return dag_id


Name = Annotated[Text, AfterValidator(_check_name)]


class Schedule(Model):
    """The settings that all orchestrators share."""

    orchestrator: ClassVar[str]
    presets: ClassVar[tuple[str, ...]] = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")
    with_seconds: ClassVar[bool] = False

    schedule: Text | None = Field(None, description="A cron expression. Without one, runs are started by hand.")
    env: Text = Field("prd", description="The environment, unless the orchestrator names one at run time.")
    command: Text = Field("cartage", min_length=1, description="The command, with any launcher: uv run cartage.")
    project_dir: Text | None = Field(None, description="The project, seen from the generated file.")

    @field_validator("schedule")
    @classmethod
    def _valid_cron(cls, cron: str | None) -> str | None:
        return cron if cron is None or cron in cls.presets else check_cron(cron, cls.presets, cls.with_seconds)

    @field_validator("command")
    @classmethod
    def _splits_into_words(cls, command: str) -> str:
        try:
            shlex.split(command)
        except ValueError:
            raise mistake("'command' has a quote that is not closed", "Write it as in a shell.") from None
        return command

    @property
    def explicit_env(self) -> str | None:
        return self.env if "env" in self.model_fields_set else None


class AirflowSchedule(Schedule):
    """The settings under `schedule.airflow`."""

    orchestrator = "airflow"
    presets = (*Schedule.presets, "@quarterly", "@once", "@continuous")
    with_seconds = True

    dags_dir: Text = Field("dags", description="Where DAG files go, relative to the project.")
    dag_id: Annotated[Text, AfterValidator(_check_dag_id)] | None = Field(None, description="Default: the name.")
    tags: Names = Field(("cartage",), description="The DAG's tags.")
    catchup: bool = Field(False, description="Run the intervals that were missed.")
    default_args: Literals = Field({}, description="The DAG's default_args.")
    operator: FunctionRef = Field(
        "airflow.providers.standard.operators.bash:BashOperator", description="module:Class, like BashOperator."
    )
    operator_args: Literals = Field({}, description="More keyword arguments of the operator.")
    task_env: dict[str, Text] = Field({}, description="Environment variables of the task.")
    image: Text | None = Field(None, description="The pod's image, for the Kubernetes executor.")

    @field_validator("operator_args")
    @classmethod
    def _free_keywords(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        for name in arguments:
            if name in _OWN_OPERATOR_ARGS:
                raise mistake(f"the generated task sets '{name}' itself", "Use command, task_env or image.", name)
            if not name.isidentifier() or keyword.iskeyword(name):
                raise mistake(f"'{name}' cannot be a keyword argument", "Use the operator's parameter name.", name)
        return arguments


class Sensor(Model):
    """The settings of the Dagster sensor that watches for files."""

    running: bool = Field(False, description="Whether the sensor starts switched on.")
    every: Duration = Field(timedelta(seconds=30), description="The least time between two looks.")
    settle: Duration = Field(timedelta(seconds=2), description="How long new files must stay unchanged.")

    @field_validator("settle")
    @classmethod
    def _within_a_tick(cls, settle: timedelta) -> timedelta:
        if settle > timedelta(seconds=30):
            raise mistake("'settle' is at most 30s", "Dagster gives a sensor one minute to answer.")
        return settle


class Freshness(Model):
    """How old an asset may get before Dagster warns or fails."""

    fail: Duration = Field(description="The age at which an asset is stale.")
    warn: Duration | None = Field(None, description="An earlier age, for a warning.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if (self.fail if self.warn is None else min(self.warn, self.fail)).total_seconds() < 60:
            raise mistake("Dagster measures freshness in minutes", "Give 1m or more.")
        if self.warn is not None and self.warn >= self.fail:
            raise mistake("'warn' is not shorter than 'fail'", "For example: {warn: 26h, fail: 2d}", "warn")
        return self


class DagsterSchedule(Schedule):
    """The settings under `schedule.dagster`."""

    orchestrator = "dagster"

    out_dir: Text = Field("orchestration/dagster", description="Where generated files go, relative to the project.")
    name: Name | None = Field(None, description="Names the job and the schedule. Default: the pipeline's name.")
    tags: dict[str, Text] = Field({}, validate_default=True, description="Tags of the runs, beside cartage: true.")
    timezone: TimeZone = Field("UTC", description="The time zone of the cron expression.")
    retries: int = Field(0, ge=0, description="How often a step is repeated after a fatal error.")
    retry_delay: Duration = Field(timedelta(minutes=1), description="The wait before a retry.")
    automation: Literal["eager"] | None = Field(None, description="eager: run when what it depends on has.")
    running: bool = Field(False, description="Whether the schedule, and 'automation', start switched on.")
    sensor: Sensor = Field(default_factory=lambda: Sensor.model_validate({}), description="The sensor for new files.")
    freshness: Freshness | None = Field(None, description="How old the assets may get.")

    @field_validator("tags")
    @classmethod
    def _with_own_tag(cls, tags: dict[str, str]) -> dict[str, str]:
        return {"cartage": "true", **tags}


class PrefectSchedule(Schedule):
    """The settings under `schedule.prefect`."""

    orchestrator = "prefect"

    out_dir: Text = Field("orchestration/prefect", description="Where generated files go, relative to the project.")
    name: Name | None = Field(None, description="Names the flow. Default: the pipeline's name.")
    tags: Names = Field(("cartage",), description="The deployment's tags.")
    retries: int = Field(0, ge=0, description="How often a failed flow run is repeated.")
