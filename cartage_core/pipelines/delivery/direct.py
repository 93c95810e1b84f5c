"""Delivery to a record sink without a ledger: each batch is written as it comes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from cartage_core.contracts.destinations import DirectDestination
from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.lineage import trace_reject
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.records import Batch
from cartage_core.results import BatchResult


class DirectDelivery(Delivery):
    _written = 0
    _finished = False

    def accept(self, batch: Batch, passed: StepResult) -> Batch:
        records, sink = super().accept(batch, passed), self.parts.destination
        if records and not self._written:
            sink.check_fields(records.fields)
        for part, answer in self._write(records) if records else ():
            self._count(part, answer)
        return records

    def _write(self, records: Batch) -> Iterator[tuple[Batch, BatchResult]]:
        sink = cast(DirectDestination, self.parts.destination)
        if not self.commits:
            yield records, sink.rehearse(records)
        elif sink.capabilities.columnar:
            yield records, sink.write_batch(records)
        else:
            for part in records.slices(self.parts.context.batch_size):
                self.check_lock()
                yield part, sink.write_batch(part)

    def _count(self, part: Batch, answer: BatchResult) -> None:
        result = self.tally.result
        for reject in answer.errors:
            self.tally.reject(reject, trace_reject(part.origin, reject))
        result.warnings += answer.warnings
        self._written += answer.ok
        if self.commits:
            result.sent += answer.ok + len(answer.errors)
            result.ok += 0 if self.parts.destination.capabilities.replaces_file else answer.ok
        self.tally.progress()

    def finish(self) -> None:
        sink, result = cast(DirectDestination, self.parts.destination), self.tally.result
        if not self.commits:
            return
        self.check_lock()
        if result.read and not self._written and not self.parts.context.retry:
            sink.publish_empty()
        self._finished = True
        sink.finish(True)
        result.ok, self.has_begun = self._written, True

    def abandon(self) -> None:
        if self.commits and not self._finished:
            self.parts.destination.finish(False)
