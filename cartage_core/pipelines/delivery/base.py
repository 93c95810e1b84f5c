"""What every way of delivering has in common."""

from __future__ import annotations

from cartage_core.contracts.engines import DltLoad
from cartage_core.contracts.steps import StepResult
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Batch


class Delivery:
    """Takes one run's records to its destination. There is one kind for each kind of destination."""

    dlt_load: DltLoad | None = None

    def __init__(self, run: Run) -> None:
        self.run = run

    def through_steps(self, batch: Batch) -> StepResult:
        return self.run.parts.chain.apply(batch)

    def accept(self, batch: Batch, passed: StepResult) -> None:
        """Take over a batch as it was read, and what the steps made of it."""
        raise NotImplementedError

    def finish(self) -> None:
        """The source has ended."""

    def abandon(self) -> None:
        """The run has failed."""
