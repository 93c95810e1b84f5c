"""The sign-off report: what the state store knows of a pipeline or a project, as data and as one HTML page."""

from __future__ import annotations

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from cartage_core.config.project.partitions import IN_A_RUN_NAME
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.ledger.account import has_reached_its_end
from cartage_core.pipelines.commands.ledger import ledger_lines
from cartage_core.pipelines.commands.pages import write_page
from cartage_core.pipelines.controls.signed import signed_totals
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.partitions import as_examples, by_state, span
from cartage_core.pipelines.standing import open_account
from cartage_core.results import commonest_warnings
from cartage_core.state.history import current_load, postings, read_history
from cartage_core.state.reconciliation import Reconciliation, read_reconciliation
from cartage_core.version import __version__

_REJECTS_LISTED = 1000
_REJECT_KEYS = ("id", "source", "message", "run", "key", "code", "gone")


def gather_report(environment: Environment, pipeline: Pipeline, routes: Sequence[Route]) -> dict[str, Any]:
    return _heading(environment) | _pipeline(environment, pipeline, routes)


def gather_project_report(environment: Environment, pipelines: Sequence[Pipeline]) -> dict[str, Any]:
    parts = [_pipeline(environment, pipeline, pipeline.routes) for pipeline in pipelines]
    complete = all(destination["complete"] for part in parts for destination in part["destinations"])
    return _heading(environment) | {"complete": complete, "pipelines": parts}


def write_report(report: dict[str, Any], path: Path) -> None:
    write_page("report.html.j2", report, path, when=_when, amount=_amount)


def _heading(environment: Environment) -> dict[str, Any]:
    return {
        "project": environment.project.settings.project,
        "env": environment.name,
        "generated_at": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
        "cartage_version": __version__,
    }


def _pipeline(environment: Environment, pipeline: Pipeline, routes: Sequence[Route]) -> dict[str, Any]:
    destinations = [one for route in routes for one in _loads(environment, pipeline.of(route), route)]
    return {"pipeline": pipeline.name, "description": pipeline.description, "destinations": destinations}


def _loads(environment: Environment, pipeline: Pipeline, route: Route) -> Iterator[dict[str, Any]]:
    """One for each partition that has been run, and one for each stretch of them that has not."""
    if pipeline.partitions is None or route.partition:
        yield _destination(environment, pipeline, route)
        return
    ran, missing = by_state(environment, pipeline.partitions, route)
    yield from (_destination(environment, pipeline, one) for one in ran)
    if not ran and not missing:  # its first partition has not ended yet
        missing = [as_examples(pipeline, [route])]
    for stretch in missing:
        count = f"{len(stretch):,} partitions have" if stretch[1:] else "This partition has"
        names = {"partition": span(stretch), "run_name": f"{route.run_name}{IN_A_RUN_NAME}{span(stretch)}"}
        yield _destination(environment, pipeline, stretch[0]) | names | {"obstacles": [f"{count} not been run."]}


def _destination(environment: Environment, pipeline: Pipeline, route: Route) -> dict[str, Any]:
    folder, causes, listed = environment.state_folder(route.run_name), Counter[str](), list[dict[str, Any]]()
    with open_account(environment, pipeline, route) as (account, ledger, unloaded):
        for reject in unloaded.open_rejects():
            causes[reject.cause] += 1
            if len(listed) < _REJECTS_LISTED:
                listed.append({name: getattr(reject, name) for name in _REJECT_KEYS})
        runs = [{"provenance": None} | run for run in read_history(folder)]  # older releases recorded none
        doubts = list(ledger_lines(ledger, "in_doubt"))
        reconciliation = read_reconciliation(folder, runs)
        return {
            "destination": route.destination.key,
            **route.place,
            "run_name": route.run_name,
            "complete": account.complete,
            "account": account.to_dict(),
            "unread": account.unread,
            "obstacles": account.obstacles,
            "not_recorded": account.not_recorded,
            "has_reached_its_end": has_reached_its_end(runs),
            "dismissed": account.dismissed,
            "scope": ledger.facts.get("scope"),
            "ledger_loaded": ledger.count("loaded") if ledger.exists else None,
            "runs": runs,
            "postings": [run["run_id"] for run in postings(runs)],
            "causes": dict(causes.most_common()),
            "warnings": _warnings(runs),
            "open_reject_count": causes.total(),
            "open_rejects": listed,
            "in_doubt": doubts,
            "reconciliation": reconciliation and _reconciliation(reconciliation, runs),
            **signed_totals(pipeline, ledger, unloaded, runs, reconciliation),
        }


def _reconciliation(found: Reconciliation, runs: list[dict[str, Any]]) -> dict[str, Any]:
    why = found.why_unchecked if found.documents["unchecked"] else None
    return found.to_dict() | {"is_stale": found.is_stale(runs), "summary": found.summary, "why_unchecked": why}


def _warnings(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those of a ledger that was forgotten belong to an earlier load."""
    return commonest_warnings(run.get("warning_causes", {}) for run in current_load(runs))


def _when(run_id: str) -> str:
    return f"{dt.datetime.strptime(run_id, '%Y%m%dT%H%M%S%fZ'):%Y-%m-%d %H:%M:%S}"


def _amount(text: str) -> str:
    return f"{Decimal(text):,f}"
