"""Delivery under the ledger: stage everything, settle what is ambiguous, then post what is not loaded."""

from __future__ import annotations

from typing import cast

from cartage_core.contracts.posting import PostingDestination
from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.repeats import settle_respellings
from cartage_core.ledger.respelt_fixes import refuse_respelling_fixes
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.dispatch import Dispatch
from cartage_core.pipelines.delivery.finding import Finder
from cartage_core.pipelines.delivery.journal import LedgerJournal
from cartage_core.pipelines.delivery.linking import stager_for
from cartage_core.pipelines.delivery.selection import Selection
from cartage_core.pipelines.run.start import Run
from cartage_core.progress import Phase
from cartage_core.records import Batch
from cartage_core.state.checkpoint import clear_checkpoint, inherited_files
from cartage_core.state.history import record_run


class PostingDelivery(Delivery):
    """The delivery to SAP, or to any other destination that posts documents."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._destination = cast(PostingDestination, run.parts.destination)
        self._stager = stager_for(run.parts, run.ledger, run.tracer)
        if run.parts.ledger.group_by or run.parts.context.children:
            run.counts.result.count_documents()
        self._has_ledger, self._is_retry = run.parts.ledger.ledger, run.parts.context.retry
        # Without entries for rows, and without files of Cartage 0.5, no question can arise.
        self._may_repeat = not self._is_retry and bool(run.ledger.knows_rows or inherited_files(run.start_state))
        self._finished = False
        run.fixes.use_key(run.parts.ledger.group_by or run.parts.key)

    def through_steps(self, batch: Batch) -> StepResult:
        return self._stager.through_steps(batch)

    def accept(self, batch: Batch, passed: StepResult) -> None:
        run, fields = self.run, self._stager.document_fields(batch)
        self.note_batch(batch, passed, "keyed" if run.parts.key else "append", fields, self._has_ledger)
        hidden = self._stager.add(batch, passed)
        if self._may_repeat:
            run.loads.add(batch, hidden)

    def check_controls(self) -> None:
        self.run.tally.check(self._stager.spool)

    def finish(self) -> None:
        run, spool, creates = self.run, self._stager.spool, not self._destination.terms().updates
        run.counts.begin(Phase("checking", total=run.counts.left))
        self._stager.check()
        adopted = self.settle_repeats(asks=creates) if self._may_repeat and self._has_ledger else set()
        if not self._is_retry:
            spool.match_rows(run.corrections.refixed, sends_changes=self._destination.terms().sends_changes)
        self._stager.place_rejects()
        if run.tracer.corrected or self._is_retry:
            self._check_fixed_rows(creates)
        if creates and run.parts.key and self._has_ledger:
            self._settle_respellings()
        selection = Selection(run, self._destination, spool, adopted)
        selection.choose()
        self.settle_fixes(lambda row: spool.rows_with_key(tuple(row.key or ()), row.file), can_ask=self._has_ledger)
        dispatch = Dispatch(run, self._destination, spool, selection)
        self._begin(selection)
        run.counts.begin(self._sending())
        journal = LedgerJournal(run, self._destination, dispatch)
        if self._destination.terms().find_by:
            Finder(run, self._destination, journal, selection.tickets()).post(dispatch.documents())
        else:
            self._destination.post(dispatch.documents(), journal, run.options.mode)
        run.ledger.flush()
        self._finish_destination(ok=True)

    def abandon(self) -> None:
        if not self.run.has_begun and not self._finished:
            for row in self._stager.spool.rejected():
                result = self.run.counts.result
                if row.reject and not row.known and result.accounted < result.read + result.added:
                    self.run.counts.reject(row.reject, row.trace)
        self._finish_destination(ok=False)
        self.run.ledger.flush()

    def _sending(self) -> Phase:
        """A `limit` counts documents, so it does not tell how many rows will be sent."""
        options, counts = self.run.options, self.run.counts
        names = {"post": "retrying" if self._is_retry else "posting", "simulate": "simulating", "dry_run": "rehearsing"}
        before, total = counts.result.accounted, counts.left if options.limit is None else None
        return Phase(names[options.mode], lambda: counts.result.accounted + counts.rehearsed - before, total)

    def _check_fixed_rows(self, creates: bool) -> None:
        run, spool, corrected = self.run, self._stager.spool, self.run.tracer.corrected
        if not run.parts.key:  # the entry of a corrected row must not stand for another line that is just like it
            for place in [place for place, (_, fixed) in corrected.items() if spool.has_row(run.tracer.row(fixed))]:
                del corrected[place]
        elif run.answer != "new_load":
            refuse_respelling_fixes(spool, run.tracer, creates=creates)

    def _settle_respellings(self) -> None:
        run, spool = self.run, self._stager.spool
        if count := settle_respellings(run.ledger, spool, run.tracer, run.answer, run.units.unchanged_since):
            run.parts.context.caution(f"{count:,} keys are now spelt differently, and count as those that are loaded")

    def _begin(self, selection: Selection) -> None:
        """Store what is about to be sent, so that the account holds wherever the run stops."""
        run = self.run
        if run.options.full_refresh and run.is_real:  # or a run that dies halfway leaves the rest marked as loaded
            clear_checkpoint(run.ledger.folder)
        if run.loads.read or run.options.full_refresh:
            run.loads.mark_unfinished()
        selection.write_changes()
        if selection.takes_over and not self._is_retry:
            if unknown := run.ledger.rows_outside(run.loads.read):
                problem = (
                    f"the new key does not cover {unknown:,} rows that were loaded before and cannot be read again"
                )
                run.parts.context.caution(problem)
            run.ledger.write(key=list(run.parts.key))
        run.has_begun = True
        if run.is_real:  # so that a run which is killed still tells which files it posted from
            record_run(run.ledger.folder, run.counts.result, run.kind, ended=False)
        if run.is_real and self._has_ledger:
            run.check_lock()
            run.ledger.flush()
            run.units.store()
            run.unloaded.save()

    def _finish_destination(self, ok: bool) -> None:
        finished, self._finished = self._finished, True
        if not finished and self.run.options.mode == "post":
            self._destination.finish(ok)
