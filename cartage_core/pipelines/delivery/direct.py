"""Delivery to a record sink without a ledger: each batch is written as it comes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from cartage_core.contracts.adapters import ColumnarSink, Finishes, NeedsFields, Rehearses, WritesFile
from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.lineage import trace_reject
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.records import SOURCE, Batch
from cartage_core.results import BatchResult, Reject


class DirectDelivery(Delivery):
    _written = 0
    _finished = False

    def accept(self, batch: Batch, passed: StepResult) -> Batch:
        records, sink = super().accept(batch, passed), self.parts.destination
        if records and isinstance(sink, NeedsFields) and not self._written:
            sink.check_fields(records.fields)
        for part, answer in self._write(records) if records else ():
            self._count(part, answer)
        return records

    def _write(self, records: Batch) -> Iterator[tuple[Batch, BatchResult]]:
        sink = self.parts.destination
        if not self.commits:
            yield records, sink.rehearse(records) if isinstance(sink, Rehearses) else BatchResult()
        elif isinstance(sink, ColumnarSink):
            yield records, sink.write_batch(records)
        else:
            for part in records.slices(self.parts.context.batch_size):
                self.check_lock()
                yield part, sink.write(part.rows)

    def _count(self, part: Batch, answer: BatchResult) -> None:
        result = self.tally.result
        for reject in answer.errors:
            placed = _placed(part, reject)
            self.tally.reject(placed, trace_reject(part.origin, placed))
        result.warnings += answer.warnings
        self._written += answer.ok
        if self.commits:
            result.sent += answer.ok + len(answer.errors)
            result.ok += 0 if isinstance(self.parts.destination, WritesFile) else answer.ok
        self.tally.progress()

    def finish(self) -> None:
        sink, result = self.parts.destination, self.tally.result
        if not self.commits:
            return
        self.check_lock()
        if isinstance(sink, WritesFile) and result.read and not self._written and not self.parts.context.retry:
            sink.publish_empty()
        self._finished = True
        if isinstance(sink, Finishes):
            sink.finish(True)
        result.ok, self.has_begun = self._written, True

    def abandon(self) -> None:
        if self.commits and not self._finished and isinstance(self.parts.destination, Finishes):
            self.parts.destination.finish(False)


def _placed(batch: Batch, reject: Reject) -> Reject:
    """A plugin's reject names its record, or at least the record's `_source`; find its place in the batch."""
    if reject.position is not None:
        return reject
    for row, position in zip(batch.rows, batch.positions, strict=True):
        if row is reject.record or (row.get(SOURCE) == reject.source if reject.source else row == reject.record):
            return replace(reject, position=position)
    return reject
