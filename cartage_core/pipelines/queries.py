"""What an orchestrator asks about a route, without moving data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.contracts.context import Services
from cartage_core.ledger.account import Account, count_documents
from cartage_core.ledger.unloaded import UnloadedRow
from cartage_core.pipelines.assembly import build_source, run_context
from cartage_core.pipelines.commands.ledger import ledger_lines
from cartage_core.pipelines.connections import adapter_class, destination_capabilities
from cartage_core.pipelines.environment import open_environment
from cartage_core.pipelines.on_rejects import too_many_rejects
from cartage_core.pipelines.standing import open_account
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import load_checkpoint

_LISTED = 100


@dataclass(frozen=True)
class Standing:
    """A load's account, its first open rejects, and its ledger entries in doubt: how many, and the first of them."""

    account: Account
    rejects: list[UnloadedRow]
    unresolved: int
    doubts: list[dict[str, Any]]
    too_many_rejects: str | None  # why those that are open are more than `on_rejects` tolerates


def pending_files(
    project: Project, pipeline: Pipeline, route: Route, env: str | None, services: Services | None = None
) -> list[tuple[str, str]]:
    """The files that a run would read, each with a mark that changes with its content."""
    with open_environment(project, env, services) as environment:
        source = build_source(environment, pipeline, run_context(environment, pipeline, route, RunResult()))
        return source.pending(load_checkpoint(environment.state_folder(route.run_name)))


def standing(
    project: Project, pipeline: Pipeline, route: Route, env: str | None, services: Services | None = None
) -> Standing:
    with (
        open_environment(project, env, services) as environment,
        open_account(environment, pipeline, route) as (account, ledger, unloaded),
    ):
        rejects = list(islice(unloaded.open_rejects(), _LISTED))
        doubts = list(islice(ledger_lines(ledger, "in_doubt"), _LISTED))
        too_many = too_many_rejects(
            project.on_rejects(pipeline), account.open, partial(count_documents, ledger, unloaded)
        )
        return Standing(account, rejects, ledger.count("in_doubt"), doubts, too_many)


def needs_state(project: Project, pipeline: Pipeline, route: Route) -> bool:
    """Whether a run would send something twice if the last one's state were lost."""
    options, delivery = route.destination.options, destination_capabilities(project, route).delivery
    how = options.get("write_disposition") or "append"
    disposition = how.get("disposition", "append") if isinstance(how, dict) else how
    appends = delivery == "dlt_load" and disposition == "append"
    goes_on = (pipeline.source.incremental or appends) and pipeline.partitions is None
    return goes_on or bool(options.get("ledger", delivery == "posting"))


def state_is_local(project: Project, env: str) -> bool:
    connection = project.state_settings(env).connection
    return connection is None or adapter_class(project, connection).capabilities.holds_state == "local"
