"""What is checked for all destinations before the first of them runs."""

from __future__ import annotations

from pathlib import Path

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.errors import CartageError, Collector, ResendUnconfirmed
from cartage_core.ledger.ledger import open_ledger
from cartage_core.pipelines.assembly import Parts, assemble, run_context
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.starting_over import resend_meaning
from cartage_core.results import RunResult


class OutputFiles:
    """No two destinations may write one file."""

    def __init__(self, project: Project) -> None:
        self._project, self._writers = project, dict[Path, Route]()

    def claim(self, parts: Parts, route: Route) -> None:
        if parts.destination.capabilities.replaces_file:
            path = parts.destination.output_path().resolve()
            if (first := self._writers.setdefault(path, route)).run_name != route.run_name:
                file = self._project.relative(path)
                problem = f"{file} is also written by the destination at {first.destination.at()}"
                raise CartageError(problem, "Give each its own 'file'.", location=route.destination.at())


def check_before_running(project: Project, pipeline: Pipeline, routes: list[Route], options: RunOptions) -> None:
    """With several destinations, a mistake in the last must not show only after the first has loaded."""
    found, outputs, meanings = Collector(), OutputFiles(project), list[str | None]()
    with open_environment(project, options.env) as environment:
        for route in routes:
            with found.attempt():
                parts = assemble(
                    environment, pipeline, route, run_context(environment, pipeline, route, RunResult()), options.engine
                )
                outputs.claim(parts, route)
                if options.full_refresh and options.mode == "post" and not options.resend:
                    meanings.append(_documents_at_stake(environment, parts))
        found.raise_any()
    if any(meanings):
        raise ResendUnconfirmed("; ".join(filter(None, meanings)))


def _documents_at_stake(environment: Environment, parts: Parts) -> str | None:
    terms = parts.terms
    if terms is None or terms.updates or not terms.commits or not parts.ledger.ledger:
        return None
    with open_ledger(environment.state_folder(parts.context.run_name)) as ledger:
        ledger.describe({"creates": True})
        return resend_meaning(ledger)
