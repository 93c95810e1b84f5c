"""Delivery without a ledger: each batch is written as it comes."""

from __future__ import annotations

from typing import cast

from cartage_core.contracts.destinations import DirectDestination
from cartage_core.contracts.engines import Keeping
from cartage_core.contracts.steps import StepResult
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Batch
from cartage_core.results import BatchResult


class DirectDelivery(Delivery):
    """The delivery to a file, or to a plugin's destination."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._destination = cast(DirectDestination, run.parts.destination)
        self._keeping: Keeping = "replace" if self._destination.replaces_output() else "keyed"
        self._written = 0
        self._finished = False

    def accept(self, batch: Batch, passed: StepResult) -> None:
        run, destination = self.run, self._destination
        self.note_batch(batch, passed, self._keeping, (), has_entries=False)
        records = self.sift(batch, passed, ())
        if not records:
            return
        if not run.is_real:
            self._count(records, destination.rehearse(records))
        elif destination.capabilities.columnar:
            self._count(records, destination.write_batch(records))
        else:
            for part in records.slices(run.parts.context.batch_size):
                run.check_lock()
                self._count(part, destination.write_batch(part))

    def finish(self) -> None:
        run, result = self.run, self.run.counts.result
        self.settle_fixes(can_ask=False)
        if not run.is_real:
            return
        run.check_lock()
        if (result.read or run.parts.context.partition) and not self._written and not run.parts.context.retry:
            self._destination.publish_empty()
        self._finished = True
        self._destination.finish(True)
        result.ok, run.has_begun = self._written, True

    def abandon(self) -> None:
        if self.run.is_real and not self._finished:
            self._destination.finish(False)

    def _count(self, part: Batch, answer: BatchResult) -> None:
        counts = self.run.counts
        for reject in answer.errors:
            counts.reject(reject, self.run.tracer.of_reject(part.origin, reject))
        self.run.units.count_loaded(part.origin.unit, answer.ok)
        counts.result.warnings += answer.warnings
        self._written += answer.ok
        if self.run.is_real:
            counts.result.sent += answer.ok + len(answer.errors)
            if not self._destination.capabilities.replaces_file:
                counts.result.ok += answer.ok
