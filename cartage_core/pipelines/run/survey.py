"""A pass that stages the whole source, whatever state says. Nothing is sent, and nothing stored."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from cartage_core.config.project.pipeline import Pipeline
from cartage_core.contracts.context import PipelineState
from cartage_core.contracts.steps import StepResult
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.corrections import mended
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.linking import stager_for
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.run.flow import RunFlow
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.start import Run, open_run
from cartage_core.records import Batch
from cartage_core.results import RunResult


class Survey(Delivery):
    """A rehearsal that only stages. Controls take their totals from it, and `reconcile` its documents."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.stager = stager_for(run.parts, run.ledger, run.tracer)

    def read(self) -> None:
        run = self.run
        run.state = PipelineState()
        source = mended(run.parts.source, run.corrections)
        run.parts.previewing_engine.drive(RunFlow(run, source, self))

    def through_steps(self, batch: Batch) -> StepResult:
        return self.stager.through_steps(batch)

    def accept(self, batch: Batch, passed: StepResult) -> None:
        self.stager.add(batch, passed)


@contextmanager
def open_survey(environment: Environment, pipeline: Pipeline, parts: Parts, result: RunResult) -> Iterator[Survey]:
    """`parts` must not have run yet, since steps remember the rows that they have seen."""
    options = RunOptions(env=environment.name, dry_run=True, new_load=True)
    with open_run(environment, pipeline, parts, options, result) as run:
        yield Survey(run)
