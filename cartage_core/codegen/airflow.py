"""Airflow DAGs."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

from cartage_core.codegen.generate import TemplateOrchestrator
from cartage_core.config.project.dependencies import Task
from cartage_core.config.project.names import identifier
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.project.project import Project
from cartage_core.config.schedule.scheduled import Scheduled, checked_settings, label
from cartage_core.config.schedule.settings import AirflowSchedule
from cartage_core.config.secrets.references import airflow_variable, referenced
from cartage_core.errors import CartageError, located


class AirflowOrchestrator(TemplateOrchestrator[AirflowSchedule]):
    """The generator of Airflow DAG files."""

    model = AirflowSchedule
    base_template = "airflow_dag.py.j2"
    override = "dag.py.j2"
    folder_key = "dags_dir"

    def file(self, context: dict[str, Any]) -> Path:
        return Path(context["dags_dir"], f"{context['dag_id']}.py")

    def own_context(self, project: Project, scheduled: Scheduled, settings: AirflowSchedule) -> dict[str, Any]:
        context = self.file_context(settings, settings.dag_id or identifier(label(scheduled)))
        context["task_env"] = _task_env(project, scheduled, settings)
        if isinstance(scheduled, Pipeline):
            context["run_args"] = _run_args(scheduled, [project.relative(scheduled.path)], settings.env)
        return context

    def file_context(self, settings: AirflowSchedule, name: str) -> dict[str, Any]:
        module, _, operator = settings.operator.partition(":")
        return {
            "dag_id": name,
            "tags": list(settings.tags),
            "operator_module": module,
            "operator_class": operator,
            **settings.model_dump(include={"catchup", "default_args", "operator_args", "image"}),
        }

    def task_context(self, project: Project, task: Task, settings: AirflowSchedule) -> dict[str, Any]:
        """What belongs to a task comes from its pipeline's own block, over the project's."""
        own = checked_settings(AirflowSchedule, project.settings, task.pipeline)
        context = super().task_context(project, task, settings)
        return context | {
            "run_args": _run_args(task.pipeline, context["arguments"], settings.env),
            "task_env": _task_env(project, task.pipeline, own),
            **own.model_dump(include={"operator_args", "image"}),
        }


def _task_env(project: Project, scheduled: Scheduled, settings: AirflowSchedule) -> dict[str, str]:
    with located(scheduled.at()):
        return _connection_fields(_used_blocks(project, scheduled)) | settings.task_env


def _run_args(pipeline: Pipeline, words: list[str], env: str) -> str:
    """Airflow renders the command and then hands it to a shell, so text is protected from both."""
    quoted = shlex.join(words).replace("{", "{{ '{' }}")
    if pipeline.partitions:  # a run by hand has no interval in Airflow 3
        quoted += " --at '{{ data_interval_end | default(dag_run.run_after, true) }}'"
    variable = f"""var.value.get('cartage_env', {env!r}) | replace("'", "'\\\\''")"""
    return f"{quoted} --env '{{{{ {variable} }}}}'"


def _used_blocks(project: Project, scheduled: Scheduled) -> list[Any]:
    """All YAML that a run reads, in any environment."""
    if not isinstance(scheduled, Pipeline):
        return [scheduled.block]
    names = [name for table in scheduled.expanded for name in project.connections_used(table, table.routes)]
    return [scheduled.block.without("schedule"), *(project.connection(name).block for name in names)]


def _connection_fields(blocks: list[Any]) -> dict[str, str]:
    """For each `${airflow:...}`, its variable and the template by which Airflow fills it in."""
    keys: dict[str, str] = {}
    for key in sorted(referenced(blocks, "airflow")):
        if (other := keys.setdefault(airflow_variable(key), key)) != key:
            problem = f"${{airflow:{key}}} and ${{airflow:{other}}} would share one environment variable"
            raise CartageError(problem, "Rename one of the connections or keys.")
    return {variable: _field_template(key) for variable, key in keys.items()}


def _field_template(key: str) -> str:
    connection, field, *path = key.split(".")
    if field != "extra":
        return f"{{{{ conn.get({connection!r}).{field} or '' }}}}"
    value = f"conn.get({connection!r}).extra_dejson{''.join(f'[{part!r}]' for part in path)}"
    # Not "or ''": that would also blank out 0 and false.
    return f"{{{{ '' if {value} is none else {value} }}}}"
