"""Delivery of documents from several tables to a file, where each becomes one nested record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from cartage_core.contracts.steps import StepResult
from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.spool import Staged, nested
from cartage_core.pipelines.delivery.direct import DirectDelivery
from cartage_core.pipelines.delivery.linking import TableStager
from cartage_core.pipelines.delivery.ticket import why_held
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Batch, in_chunks
from cartage_core.results import Reject

_DOCUMENTS_AT_A_TIME = 500


class NestedDelivery(DirectDelivery):
    """The delivery of `children` to a file. It stages every table first, since a document's rows may lie anywhere."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._stager = TableStager(run.parts, run.ledger, run.tracer)
        self._documents = 0
        run.counts.result.count_documents()

    def through_steps(self, batch: Batch) -> StepResult:
        return self._stager.through_steps(batch)

    def accept(self, batch: Batch, passed: StepResult) -> None:
        self.note_batch(batch, passed, self._keeping, self._stager.document_fields(batch), has_entries=False)
        self._stager.add(batch, passed)

    def check_controls(self) -> None:
        try:
            self.run.tally.check(self._stager.spool)
        except DecisionNeeded:
            for row in self._stager.spool.rejected():
                assert row.reject is not None
                self.run.counts.reject(row.reject, row.trace)
            raise

    def finish(self) -> None:
        for documents in in_chunks(self._sound_documents(), _DOCUMENTS_AT_A_TIME):
            self._write(documents)
        super().finish()
        if self.run.is_real and (counted := self.run.counts.result.documents):
            counted["ok"] = self._documents

    def _sound_documents(self) -> Iterator[list[Staged]]:
        for rows in self._stager.spool.documents():
            self.run.counts.document(rows[0], "read")
            if self._is_dismissed(rows):
                self.run.counts.document(rows[0], "skipped")
            elif any(row.reject for row in rows):
                code, message, cause = why_held(rows)
                self._reject(rows, Reject("destination", message, code=code, cause=cause))
            else:
                yield rows

    def _is_dismissed(self, rows: list[Staged]) -> bool:
        """If not, its rows take the place of what earlier runs left of them."""
        run = self.run
        if run.parts.context.retry or not run.fixes.expected:
            return False
        earlier = [run.fixes.claim(row.trace) for row in rows]
        if all(one and one.state == "dismissed" for one in earlier):
            for _ in rows:
                run.counts.skip_dismissed()
            return True
        for row, one in zip(rows, earlier, strict=True):
            if one:
                run.unloaded.drop(one.id)
            else:
                run.fixes.offer(row.trace, row.document_keys(run.tracer), is_new=False)
        return False

    def _write(self, documents: list[list[Staged]]) -> None:
        run, batch = self.run, Batch.of([nested(rows, with_sources=False) for rows in documents])
        answer = self._destination.write_batch(batch) if run.is_real else self._destination.rehearse(batch)
        refused = {reject.position: reject for reject in answer.errors}
        for at, rows in enumerate(documents):
            run.counts.result.sent += len(rows) if run.is_real else 0
            if at in refused:
                self._reject(rows, refused[at])
                continue
            self._written += len(rows)
            self._documents += 1
            for row in rows:
                run.units.count_loaded(row.trace.unit, 1, joined=row is not rows[0])

    def _reject(self, rows: list[Staged], reason: Reject) -> None:
        """Rows that a step rejected keep their own reason."""
        run = self.run
        run.counts.document(rows[0], "rejected")
        for row in rows:
            reject = row.reject or replace(reason, source=row.trace.source, record=row.record)
            run.counts.reject(reject, row.trace, keys=row.document_keys(run.tracer), document=row.document(run.tracer))
