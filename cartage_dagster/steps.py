"""What the steps of pipelines and packages share: their run config, what they run with, and how they fail."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

import dagster as dg
from pydantic import Field

from cartage_core.errors import CartageError, FatalRunError
from cartage_dagster.deployment import ENV_TAG, run_env, spans_machines
from cartage_dagster.project_view import ProjectView
from cartage_dagster.resources import services_of


class PipelineConfig(dg.Config):
    """The run config of a pipeline's step: the flags of `cartage run`."""

    full_refresh: bool = Field(default=False, description="Start from empty state, and archive the ledger.")
    advance_state: bool = Field(default=False, description="Save the state even if records were rejected.")
    dry_run: bool = Field(default=False, description="Check every record, and write nothing.")
    simulate: bool = Field(default=False, description="Let SAP check every record, and commit nothing.")
    resend: bool = Field(default=False, description="Confirms a full_refresh that creates documents again.")
    same_load: bool = Field(default=False, description="Rows that repeat loaded ones are those: skip them.")
    new_load: bool = Field(default=False, description="Rows that repeat loaded ones are new: send them.")
    engine: str | None = Field(default=None, description="python or dlt. Default: the pipeline's.")
    preview: int = Field(default=0, ge=0, le=100, description="How many records to keep in Dagster's event log.")

    @property
    def forgets(self) -> bool:
        """Whether a second run with these flags would send again what the first one has sent."""
        return self.full_refresh or self.new_load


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
def as_failure(retries: bool = True) -> Iterator[None]:
    """Only a fatal error is retried: a mistake in the project, or a question to a person, would come again."""
    try:
        yield
    except CartageError as error:
        fatal = isinstance(error, FatalRunError) and error.retryable
        metadata = {"code": ", ".join(dict.fromkeys(problem.code for problem in error.problems))}
        metadata |= {"traceback": error.trace} if error.trace and fatal else {}
        failure = dg.Failure(_for_dagster(str(error)), metadata=metadata, allow_retries=fatal and retries)
        try:
            raise failure from None
        finally:
            failure.__context__ = None


def _for_dagster(message: str) -> str:
    """The core's remedies name flags of the command line."""
    flags = dict.fromkeys(flag.replace("-", "_") for flag in re.findall(r"(?<!\S)--([a-z-]+)", message))
    known = [f"'{flag}: true'" for flag in flags if flag in PipelineConfig.model_fields | PackageConfig.model_fields]
    if known:
        message += f"\nIn Dagster, that is the step's run config {' or '.join(known)}."
    if "debug" in flags:
        message += "\nIn Dagster, the traceback is in this event's metadata."
    return message


class StepRuntime:
    """What a running step works with: its environment, the services that Dagster lends, and its disk."""

    def __init__(self, view: ProjectView, context: dg.AssetExecutionContext, connections: Iterable[str]) -> None:
        self._view, self.context = view, context
        self.project = view.project
        self.services = services_of(view, context.resources, connections)
        self.shared_disk = getattr(context.resources, view.cartage_key).has_shared_disk(not spans_machines(context))

    @cached_property
    def env(self) -> str:
        return run_env(self._view, self.context.run.tags.get(ENV_TAG))

    @property
    def state_is_lost(self) -> bool:
        """Whether what is written to the state store ends with this step."""
        from cartage_core.pipelines.commands.state import state_is_local

        return not self.shared_disk and state_is_local(self.project, self.env)

    @property
    def transfers_files(self) -> bool:
        return not self.shared_disk and not self.state_is_lost
