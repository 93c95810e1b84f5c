"""One run as its engine sees it: batches come in, and are counted, transformed and handed on."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

from cartage_core.contracts.sources import Source
from cartage_core.contracts.steps import StepResult
from cartage_core.interrupts import hear_interrupts
from cartage_core.ledger.lineage import RetryOrigin
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.run.retry import RetrySource
from cartage_core.pipelines.run.start import Run
from cartage_core.progress import Phase
from cartage_core.records import Batch, line_of, without_source
from cartage_core.tables.share import ReadShare
from cartage_core.transforms.chain import StepFailed


class RunFlow:
    """What the engine drives in a run or a retry."""

    def __init__(self, run: Run, source: Source, delivery: Delivery) -> None:
        self.context, self.source, self.state = run.parts.context, source, run.state
        self.destination: Any = run.parts.destination
        self.has_steps = bool(run.parts.chain.steps or run.corrections or run.parts.controls)
        self.dlt_load = delivery.dlt_load
        self._run, self._delivery = run, delivery
        self._counts, self._result = run.counts, run.counts.result
        run.counts.corrections = run.corrections.applied
        is_watched = self.context.services.on_progress is not None and not self.context.retry
        self._share = ReadShare(run.parts.source.paths_to_read(run.state.data) if is_watched else {})
        name = "staging" if run.parts.terms else "retrying" if self.context.retry else "reading"
        total = source.size if isinstance(source, RetrySource) else None
        before = self._result.read
        run.counts.begin(Phase(name, lambda: self._result.read - before, total, share=self._share.share))
        self._resources: list[str] = []

    def feed(self, batch: Batch) -> None:
        self.deliver(batch, self.apply(batch))

    def apply(self, batch: Batch) -> StepResult:
        hear_interrupts()  # a step or a destination may hang
        self._run.check_lock()
        self._run.loads.read.add(batch.origin.file or "")
        self._result.read += len(batch) + len(batch.faults)
        try:
            passed = self._delivery.through_steps(self._run.corrections.apply(batch))
        except StepFailed as failure:
            self._counts.reject(failure.reject, trace := self._run.tracer.of_reject(batch.origin, failure.reject))
            reason = self._counts.redactor.reject(failure.reject, trace.original).message
            failure.message += f" at {trace.source or 'a record'}: {reason}"
            raise
        self._result.filtered += passed.filtered
        self._result.added += passed.added
        passed = whole_rows(passed)
        passed.errors = sorted(batch.faults + passed.errors, key=lambda reject: line_of(reject.source))
        if isinstance(batch.origin, RetryOrigin):
            passed = self._only_the_rejected_parts(passed)
        self._run.tally.add(passed)
        if batch.origin.table is None:
            self._describe(passed.records)
        self._share.see(batch)
        return passed

    def deliver(self, batch: Batch, passed: StepResult) -> None:
        self._warn_of_mixing(batch)
        self._delivery.accept(batch, passed)

    def _warn_of_mixing(self, batch: Batch) -> None:
        """Only dlt gives each resource a table of its own."""
        name, is_one_output = batch.origin.resource, self.destination.capabilities.delivery != "dlt_load"
        if name and is_one_output and not self.context.children and name not in self._resources:
            self._resources.append(name)
            if len(self._resources) == 2:
                self.context.warn(
                    f"the source has several tables, such as '{self._resources[0]}' and '{name}', and their rows are "
                    "mixed in one output; list them under 'tables' to load each on its own"
                )

    def _only_the_rejected_parts(self, passed: StepResult) -> StepResult:
        """A retried row gives all its records again, but only the one that was rejected is wanted."""
        records, made, wanted = passed.records, Counter[int](), []
        assert isinstance(records.origin, RetryOrigin)
        for index, position in enumerate(records.positions):
            if position is None or records.origin.fixes[position].part in (None, made[position]):
                wanted.append(index)
            if position is not None:
                made[position] += 1
        kept = records.take(wanted)
        hidden = range(len(records.origin)) if None in kept.positions else ()
        self._counts.retried |= {records.origin.fixes[at].id for at in [*kept.positions, *hidden] if at is not None}
        self._result.skipped += len(records) - len(kept)
        return StepResult(kept, errors=passed.errors)

    def _describe(self, records: Batch) -> None:
        result = self._result
        if records and not result.columns:
            result.columns = next(records.slices(100)).types
        for index in range(min(self._run.options.sample - len(result.sample), len(records))):
            result.sample.append(self._counts.redactor.record(without_source(records[index])))


def whole_rows(passed: StepResult) -> StepResult:
    """Where steps made several records of a row and rejected one, hold back the others: a fix brings them all again."""
    failed = {reject.position for reject in passed.errors} - {None}
    records = passed.records
    if not failed or failed.isdisjoint(records.positions):
        return passed
    problem = "another record made from the same row is rejected"
    held = [
        records.reject(at, "transform", "held_back", problem)
        for at, position in enumerate(records.positions)
        if position in failed
    ]
    kept = records.take([at for at, position in enumerate(records.positions) if position not in failed])
    return replace(passed, records=kept, errors=passed.errors + held)
