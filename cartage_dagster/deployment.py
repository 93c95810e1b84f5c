"""Where the code runs: which project, which environment, and whether the disk outlives a step."""

from __future__ import annotations

import os
import sys
import traceback
from pathlib import Path

import dagster as dg

from cartage_core.config.project.discovery import ENV_VARIABLE
from cartage_core.config.schedule.settings import DagsterSchedule
from cartage_core.errors import CartageError
from cartage_dagster.project_view import ProjectView

ENV_TAG = "cartage/env"
_CONTAINER_TAGS = ("dagster/image", "ecs/task_arn")  # set by the Kubernetes, Docker and ECS run launchers
_LOCAL_EXECUTORS = ("in_process", "multiprocess", "multi_or_in_process_executor", "execute_in_process_executor")


def project_folder() -> Path:
    return working_directory() / Path(os.environ.get("CARTAGE_PROJECT_DIR", "")).expanduser()


def working_directory() -> Path:
    """Dagster does not change into its working directory. It puts it first on the path while it imports."""
    first = Path(sys.path[0]).resolve()
    return first if first.is_dir() and _loaded_by_dagster() else Path.cwd()


def _loaded_by_dagster() -> bool:
    """In any other program, the first entry of the path is the script's folder, which may be another project."""
    return any(frame.f_globals.get("__name__", "").startswith("dagster.") for frame, _ in traceback.walk_stack(None))


def on_dagster_plus() -> bool:
    return bool(os.environ.get("DAGSTER_CLOUD_DEPLOYMENT_NAME")) or on_branch_deployment()


def on_branch_deployment() -> bool:
    return os.environ.get("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT") == "1"


def automated_env(view: ProjectView, settings: DagsterSchedule) -> str | None:
    """The environment of a schedule or sensor. None where it has to be named and is not."""
    named = view.named_env or (None if on_branch_deployment() else settings.explicit_env)
    return named or (None if on_dagster_plus() else view.project.settings.default_env)


def run_env(view: ProjectView, tagged: str | None) -> str:
    """The environment of a run. `tagged` is the one that its schedule or sensor chose."""
    named = view.named_env
    if named and tagged and named != tagged:
        problem = f"the run is tagged {ENV_TAG}={tagged}, but this code location runs in '{named}'"
        raise CartageError(problem, f"Remove the tag, or set {ENV_VARIABLE} alike on all machines.")
    env = named or (None if on_branch_deployment() else tagged)
    if env is None and on_dagster_plus():
        choices = ", ".join(view.project.settings.environments)
        raise CartageError("on Dagster+ the environment must be named", f"Set {ENV_VARIABLE} to one of: {choices}.")
    return view.project.environment(env)


def spans_machines(context: dg.AssetExecutionContext) -> bool:
    """An executor that we do not know counts as remote: a wrong guess the other way would post records twice."""
    in_container = any(tag in context.run.tags for tag in _CONTAINER_TAGS)
    return on_dagster_plus() or in_container or context.job_def.executor_def.name not in _LOCAL_EXECUTORS


def launched_by(run: dg.DagsterRun) -> str:
    """Dagster+ tags a run with its `user`. Open-source Dagster has no logins, so there a person can add that tag."""
    tags = {"user": "", "dagster/schedule_name": "schedule ", "dagster/sensor_name": "sensor "}
    who = [f"{kind}{run.tags[tag]}" for tag, kind in tags.items() if tag in run.tags]
    return " in ".join([*who[:1], f"Dagster run {run.run_id}"])
