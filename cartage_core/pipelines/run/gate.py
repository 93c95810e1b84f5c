"""The pass that adds up the whole source ahead of a run, so that its controls hold before the first call."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.context import RunContext
from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.unloaded import KeptFix
from cartage_core.pipelines.assembly import assemble, run_context
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.run.start import Run, open_corrections
from cartage_core.progress import Phase
from cartage_core.results import FileRole, RunResult
from cartage_core.sources.files import changed_while_read

if TYPE_CHECKING:
    from cartage_core.pipelines.run.survey import Survey


class Gate:
    """Checks the controls ahead of a run that reads only part of its source, or delivers as it reads.

    Any other run tallies its rows as they come, and its delivery checks the totals.
    """

    def __init__(self, environment: Environment, pipeline: Pipeline, route: Route, context: RunContext) -> None:
        self._environment, self._pipeline, self._route, self._note_file = environment, pipeline, route, context.has_read
        self._checked: set[tuple[str, str]] | None = None
        self.context = replace(context, has_read=self._has_read)  # for the run

    def check_ahead(self, run: Run, fixes: dict[str, KeptFix]) -> None:
        """`fixes` are those that a retry is about to send."""
        if not run.tally.controls or _tallies_in_time(run):
            return
        from cartage_core.pipelines.run.survey import open_survey

        environment, pipeline, files = self._environment, self._pipeline, set[tuple[str, str]]()

        def has_read(role: FileRole, name: str, content: str) -> None:
            self._note_file(role, name, content)
            files.add((name, content))

        result = RunResult(run_id=self.context.run_id)
        services = replace(environment.services, on_progress=None)  # a host would take its counts for the run's
        context = replace(run_context(environment, pipeline, self._route, result), has_read=has_read, services=services)
        run.counts.begin(Phase("adding up", lambda: result.read))
        parts = assemble(environment, pipeline, self._route, context, run.options.engine)
        with open_survey(environment, pipeline, parts, result) as survey:
            survey.run.unloaded.fixes = run.unloaded.fixes | fixes
            survey.run.corrections = open_corrections(environment, parts, survey.run.unloaded, run.tracer)
            survey.run.tally = run.tally
            survey.read()
            try:
                run.tally.check(survey.stager.spool)
            except DecisionNeeded:
                _hand_over_rejects(survey, run)
                raise
        self._checked = files

    def _has_read(self, role: FileRole, name: str, content: str) -> None:
        """The run must not load other bytes than those that were added up."""
        if role == "source" and self._checked is not None and (name, content) not in self._checked:
            raise changed_while_read(name)
        self._note_file(role, name, content)


def _tallies_in_time(run: Run) -> bool:
    """Whether the run itself reads every row, and delivers none before the source has ended."""
    parts, can = run.parts, run.parts.destination.capabilities
    is_first = parts.source.capabilities.rereads and not run.start_state.get("files")
    writes_at_once = can.delivery == "direct" and not can.replaces_file and not parts.context.children
    return not parts.context.retry and (is_first or not run.resumes) and not writes_at_once


def _hand_over_rejects(survey: Survey, run: Run) -> None:
    result, surveyed = run.counts.result, survey.run.counts.result
    if run.parts.context.retry:  # its rejects are open already, and stay as they are
        return
    result.read, result.added, result.filtered = surveyed.read, surveyed.added, surveyed.filtered
    run.counts.corrections = survey.run.corrections.applied
    for row in survey.stager.spool.rejected():
        assert row.reject is not None
        run.counts.reject(row.reject, row.trace)
