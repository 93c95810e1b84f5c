"""The dry run of a first load in which each record is a document by itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

from cartage_core.contracts.posting import Document, Outcome, PostingDestination
from cartage_core.contracts.steps import StepResult
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.staging import Stager
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Batch
from cartage_core.state.checkpoint import inherited_files


class FirstRehearsal(Delivery):
    """A delivery that checks each batch as it comes, and is the destination's journal too.

    No record's fate depends on another's or on the ledger, so none is staged.
    """

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._destination = cast(PostingDestination, run.parts.destination)
        self._stager = Stager(run.parts, run.ledger, run.tracer)
        self._records = Batch.of([])

    @staticmethod
    def fits(run: Run) -> bool:
        terms = run.parts.terms
        is_independent = terms is not None and not run.parts.key and not terms.find_by
        is_dry = run.options.mode == "dry_run" and not inherited_files(run.start_state)
        return is_independent and is_dry and run.is_first_rehearsal

    def accept(self, batch: Batch, passed: StepResult) -> None:
        self.note_batch(batch, passed, "append", (), self.run.parts.ledger.ledger)
        self._records = self.sift(batch, passed, ())
        self._stager.inspect(self._records)
        documents = (Document([record], None, at) for at, record in enumerate(self._records.rows))
        self._destination.post(documents, self, "dry_run")

    def finish(self) -> None:
        self._stager.check()

    def settle(self, outcomes: Sequence[Outcome]) -> None:
        for outcome in (one for one in outcomes if one.status == "rejected"):
            at = outcome.document.ticket
            reject = self._records.reject(at, "destination", outcome.code, outcome.message, cause=outcome.cause)
            reject.details = list(outcome.details)
            self.run.counts.reject(reject, self.run.tracer.of_reject(self._records.origin, reject))

    def intend(self, documents: Sequence[Document], created: Sequence[Mapping[str, str]] = ()) -> None:
        raise AssertionError("a dry run commits nothing")

    def check_brake(self) -> None:
        """Only the system's refusals set it off."""
