"""Delivery under the ledger: stage everything, settle what is ambiguous, then post what is not loaded."""

from __future__ import annotations

from typing import cast

from cartage_core.contracts.posting import PostingDestination
from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.open_rejects import unfinished_files
from cartage_core.ledger.repeats import find_questions, settle
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.journal import LedgerJournal
from cartage_core.pipelines.delivery.selection import Selection
from cartage_core.pipelines.delivery.staging import Stager
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Batch
from cartage_core.state.checkpoint import clear_checkpoint, inherited_files


class PostingDelivery(Delivery):
    """To SAP, or any other destination that posts documents."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._destination = cast(PostingDestination, run.parts.destination)
        self._staging = Stager(run.parts, run.ledger)
        # Without entries for rows, and without files of Cartage 0.5, no question can arise.
        self._may_repeat = not run.parts.context.retry and (run.ledger.knows_rows or inherited_files(run.start_state))
        self._finished = False

    def through_steps(self, batch: Batch) -> StepResult:
        return self._staging.through_steps(batch)

    def accept(self, batch: Batch, passed: StepResult) -> None:
        staged = self._staging.add(batch, passed)
        if self._may_repeat:
            self.run.loads.add(batch, [trace.row for trace in staged if trace.original is None])

    def finish(self) -> None:
        run, staging = self.run, self._staging
        staging.check()
        adopted = self._settle_questions() if self._may_repeat and run.parts.ledger.ledger else set()
        if not run.parts.context.retry:
            staging.spool.match_rows()
        staging.place_rejects()
        selection = Selection(run, self._destination, staging.spool, adopted)
        if run.options.full_refresh and run.is_real:  # or a run that dies halfway leaves the rest marked as loaded
            clear_checkpoint(run.ledger.folder)
        if run.loads.read or run.options.full_refresh:
            run.loads.mark_unfinished()
        if run.parts.key and not run.ledger.facts["key"] and run.parts.ledger.ledger and not run.parts.context.retry:
            selection.take_over_by_key(staging.documents())
        run.has_begun = True
        documents = selection.documents(staging.documents())
        self._destination.post(documents, LedgerJournal(run, selection), run.options.mode)
        self._finish_destination(ok=True)

    def abandon(self) -> None:
        if not self.run.has_begun and not self._finished:
            for row in self._staging.spool.rejected():
                if row.reject and not row.known:
                    self.run.counts.reject(row.reject, row.trace)
        self._finish_destination(ok=False)

    def _finish_destination(self, ok: bool) -> None:
        finished, self._finished = self._finished, True
        if not finished and self.run.options.mode == "post":
            self._destination.finish(ok)

    def _settle_questions(self) -> set[str]:
        """Returns the files whose rows are all to be recorded as loaded."""
        run, loads = self.run, self.run.loads
        lacking = loads.lacking()
        loads.replaced |= {file for file, count in loads.held().items() if lacking.get(file) == count}
        if self._destination.terms().updates:
            return set()
        inherited = inherited_files(run.start_state)
        questions = list(find_questions(run.ledger, loads, inherited, unfinished_files(run.ledger)))
        if run.ledger.facts["key"]:
            questions = [question for question in questions if question.inherited]
        settle(loads, questions, run.answer)
        adopted = {question.file for question in questions if question.inherited and run.answer == "same_load"}
        for file in adopted:
            run.parts.context.caution(f"every row of {file} counts as loaded by Cartage 0.5, and none was sent")
        return adopted
