"""The sign-off report: what the state store knows of a pipeline, as data and as one HTML page."""

from __future__ import annotations

import datetime as dt
from collections import Counter
from pathlib import Path
from typing import Any

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.ledger.ledger import open_ledger
from cartage_core.ledger.open_rejects import still_open
from cartage_core.pipelines.commands.ledger import ledger_lines
from cartage_core.pipelines.environment import Environment
from cartage_core.state.history import read_history
from cartage_core.storage.atomic import Replacement
from cartage_core.version import __version__

_REJECTS_LISTED = 1000


def gather_report(environment: Environment, pipeline: Pipeline) -> dict[str, Any]:
    return {
        "project": environment.project.settings.project,
        "pipeline": pipeline.name,
        "description": pipeline.description,
        "env": environment.name,
        "generated_at": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
        "cartage_version": __version__,
        "destinations": [_destination(environment, route) for route in pipeline.routes],
    }


def write_report(report: dict[str, Any], path: Path) -> None:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"n": "{:,}".format, "when": _when}
    with Replacement(path) as file:
        file.write(pages.get_template("report.html.j2").render(report).encode(errors="replace"))


def _destination(environment: Environment, route: Route) -> dict[str, Any]:
    folder, causes, listed = environment.state_folder(route.run_name), Counter[str](), list[dict[str, Any]]()
    with open_ledger(folder) as ledger:
        for reject in still_open(ledger):
            causes[reject.cause] += 1
            if len(listed) < _REJECTS_LISTED:
                listed.append({"id": reject.id, "source": reject.source, "message": reject.message, "run": reject.run})
        runs, doubts = read_history(folder), list(ledger_lines(ledger, "in_doubt"))
        return {
            "destination": route.destination.key,
            "run_name": route.run_name,
            "complete": _has_reached_its_end(runs) and not causes and not doubts,
            "has_reached_its_end": _has_reached_its_end(runs),
            "dismissed": sum(run["filtered"] for run in runs if run["kind"] == "dismiss"),
            "scope": ledger.facts.get("scope"),
            "ledger_loaded": ledger.count("loaded") if ledger.exists else None,
            "runs": runs,
            "causes": dict(causes.most_common()),
            "open_reject_count": causes.total(),
            "open_rejects": listed,
            "in_doubt": doubts,
        }


def _has_reached_its_end(runs: list[dict[str, Any]]) -> bool:
    """Whether a run has gone through the whole source, and nothing since has left rows waiting for another."""
    for run in reversed(runs):
        if run["kind"] == "run":
            return run["status"] in ("ok", "rejects") and not run["not_sent"]
        if run["kind"] in ("reset", "forget") or (run["kind"] == "resolve" and run["not_sent"]):
            return False
    return False


def _when(run_id: str) -> str:
    return f"{dt.datetime.strptime(run_id, '%Y%m%dT%H%M%S%fZ'):%Y-%m-%d %H:%M:%S}"
