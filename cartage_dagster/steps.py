"""What the steps of pipelines and packages share: their run config, what they run with, and how they fail."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import dagster as dg
from pydantic import Field

from cartage_core.config.project.discovery import ENV_VARIABLE
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.progress import Watcher
from cartage_dagster.deployment import ENV_TAG, launched_by, run_env, spans_machines
from cartage_dagster.project_view import ProjectView
from cartage_dagster.resources import overrides_of, services_of

_PROGRESS_SECONDS = 30
_FLAG = re.compile(r"(?<!\w)'[^'\n]*'(?!\w)|(?<!\S)--([a-z][a-z-]*)")
"""A flag, or quoted text: a command to type or a user's value, in which a flag stays as it is."""
_WITHOUT_RUN_CONFIG = {
    "debug": "Dagster needs no --debug: the traceback is in this event's metadata.",
    "env": f"In Dagster, {ENV_VARIABLE} takes the place of --env.",
}


class PipelineConfig(dg.Config):
    """The run config of a pipeline's step: the flags of `cartage run` and `cartage reconcile`."""

    full_refresh: bool = Field(default=False, description="Start from empty state, and archive the ledger.")
    replace: bool = Field(default=False, description="A full_refresh that replaces the dlt tables that append.")
    advance_state: bool = Field(default=False, description="Save the state even if records were rejected.")
    limit: int | None = Field(default=None, ge=1, description="Post only so many documents that are not loaded.")
    dry_run: bool = Field(default=False, description="Check every record, and write nothing.")
    simulate: bool = Field(default=False, description="Let SAP check every record, and commit nothing.")
    resend: bool = Field(default=False, description="Confirms a full_refresh that creates documents again.")
    confirm: str | None = Field(default=None, description="The environment's name, for resend in a protected one.")
    same_load: bool = Field(default=False, description="Rows that repeat loaded ones are those: skip them.")
    new_load: bool = Field(default=False, description="Rows that repeat loaded ones are new: send them.")
    engine: str | None = Field(default=None, description="python or dlt. Default: the pipeline's.")
    preview: int = Field(default=0, ge=0, le=100, description="How many records to keep in Dagster's event log.")
    offline: bool = Field(default=False, description="For the check 'reconciled': read nothing back.")
    accept: list[str] = Field(default=[], description="For the check 'reconciled': keys whose differences may stay.")
    reason: str | None = Field(default=None, description="Why they are accepted. It is on the report.")

    @property
    def forgets(self) -> bool:
        """Whether a second run with these flags would send again what the first one has sent."""
        return self.full_refresh or self.replace or self.new_load


class PackageConfig(dg.Config):
    """The run config of a data package's step: the flags of `dpetl`."""

    no_validate: bool = Field(default=False, description="Validate nothing.")
    no_stop: bool = Field(default=False, description="Write invalid resources too. They are not published.")
    validate_before: bool = Field(default=False, description="Validate the input before it is transformed.")
    today_email: bool = Field(default=False, description="Only mail from today.")
    add_package_name: bool = Field(default=False, description="The default subject starts with the package's name.")
    delay: int = Field(default=0, ge=0, description="Seconds to wait after each extracted resource.")
    dry_run: bool = Field(default=False, description="Show what publishing would change, and publish nothing.")


@contextmanager
def as_failure(
    context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext, config: dg.Config, retries: bool = True
) -> Iterator[None]:
    """Only a fatal error is retried: a mistake in the project, or a question to a person, would come again."""
    try:
        yield
    except CartageError as error:
        fatal = isinstance(error, FatalRunError) and error.retryable
        op, message = context.op_def.name, str(error)
        metadata = {"code": ", ".join(dict.fromkeys(problem.code for problem in error.problems))}
        # The log's row shows only the start of a long message, and its metadata whole.
        if hints := "\n".join(dict.fromkeys(problem.hint for problem in error.problems if problem.hint)):
            metadata["remedy"] = for_dagster(hints, op, config)
        if error.trace and (fatal or "debug" in _FLAG.findall(message)):
            metadata["traceback"] = error.trace
        failure = dg.Failure(for_dagster(message, op, config), metadata=metadata, allow_retries=fatal and retries)
        try:
            raise failure from None
        finally:
            failure.__context__ = None


def for_dagster(message: str, op: str, config: dg.Config) -> str:
    """The core's `message`, with keys of the step's run config where it names flags of the command line."""
    fields = type(config).model_fields

    def as_config(found: re.Match[str]) -> str:
        key = (found[1] or "").replace("-", "_")
        if key not in fields:
            return found[0]
        return f"the run config '{key}: true'" if fields[key].annotation is bool else f"the run config '{key}'"

    lines = [_FLAG.sub(as_config, message)]
    if lines != [message]:
        lines.append(f"In the Launchpad, run config goes under ops.{op}.config.")
    lines += [_WITHOUT_RUN_CONFIG[flag] for flag in _WITHOUT_RUN_CONFIG if flag in _FLAG.findall(message)]
    return "\n".join(lines)


def of_every_step(view: ProjectView, context: dg.AssetExecutionContext) -> dict[str, Any]:
    """The run config that the `cartage` resource lays over each step's own."""
    return {"dry_run": True} if getattr(context.resources, view.cartage_key).dry_run else {}


def progress_log(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> Watcher:
    """A line in the step's log now and then."""
    return Watcher(lambda status: context.log.info(status.text[0].upper() + status.text[1:]), _PROGRESS_SECONDS)


class StepRuntime:
    """What a running step works with: its environment, the services that Dagster lends, and its disk."""

    def __init__(
        self, view: ProjectView, context: dg.AssetExecutionContext, connections: Iterable[str], config: dg.Config
    ) -> None:
        self._view, self.context, self._config = view, context, config
        self.project = view.project
        lent = services_of(view, context.resources, connections)
        self.services = replace(lent, launched_by=launched_by(context.run))
        self.shared_disk = getattr(context.resources, view.cartage_key).has_shared_disk(not spans_machines(context))

    def log(self, level: int, message: str) -> None:
        """A note or a warning of the core's."""
        self.context.log.log(level, self.worded(message))

    def has_step(self, run_name: str) -> bool:
        """Whether this run has selected that route."""
        return self.context.job_def.has_node_named(self._view.name(run_name))

    def config_of(self, run_name: str) -> dict[str, Any]:
        """The run config that this run gives the step of another route."""
        ops: Any = self.context.run.run_config.get("ops", {})
        return dict(ops.get(self._view.name(run_name), {}).get("config", {})) | of_every_step(self._view, self.context)

    def overrides_of(self, pipeline: Pipeline, route: Route) -> dict[str, Any]:
        """The connection settings that this run gives the step of another route, whose resources this step lacks."""
        connections = self._view.connections_of(pipeline, route)
        definitions = {
            key: self.context.job_def.resource_defs[key] for key in map(self._view.connection_key, connections)
        }
        given: Any = self.context.run.run_config.get("resources", {})
        config = {key: given[key] for key in definitions if key in given}
        with dg.build_resources(definitions, self.context.instance, config) as resources:
            return overrides_of(self._view, resources, connections)

    def worded(self, message: str) -> str:
        """A message of the core's, naming this step's run config."""
        return for_dagster(message, self.context.op_def.name, self._config)

    @cached_property
    def env(self) -> str:
        return run_env(self._view, self.context.run.tags.get(ENV_TAG))

    @property
    def state_is_lost(self) -> bool:
        """Whether what is written to the state store ends with this step."""
        from cartage_core.pipelines.queries import state_is_local

        return not self.shared_disk and state_is_local(self.project, self.env)

    @property
    def transfers_files(self) -> bool:
        return not self.shared_disk and not self.state_is_lost
