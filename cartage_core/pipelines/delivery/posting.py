"""Delivery under the ledger: stage everything, settle what is ambiguous, then post what is not loaded."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import cached_property
from typing import cast

from cartage_core.contracts.posting import PostingDestination
from cartage_core.contracts.steps import StepResult
from cartage_core.errors import CartageError, Collector, suggest
from cartage_core.ledger.lineage import Trace, trace_reject, traces
from cartage_core.ledger.loads import as_json
from cartage_core.ledger.open_rejects import still_open
from cartage_core.ledger.repeats import find_questions, settle
from cartage_core.ledger.spool import Stage, ToStage
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.grouping import Grouping, untold_group
from cartage_core.pipelines.delivery.journaling import LedgerJournal
from cartage_core.pipelines.delivery.selection import Selection
from cartage_core.records import Batch, line_of
from cartage_core.results import Reject
from cartage_core.state.checkpoint import clear_checkpoint, inherited_files


class PostingDelivery(Delivery):
    _ungrouped: Trace | None = None
    _finished = False

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.ledger)

    @cached_property
    def _grouping(self) -> Grouping | None:
        return Grouping(self.parts.ledger.group_by) if self.parts.ledger.group_by else None

    @cached_property
    def _fields(self) -> dict[str, None]:
        return {}

    @cached_property
    def _has_rows(self) -> bool:
        """Without entries for rows, and without files of Cartage 0.5, no question can arise."""
        return bool(self.ledger.count("row IS NOT NULL") or inherited_files(self.start_state))

    @property
    def _sink(self) -> PostingDestination:
        return cast(PostingDestination, self.parts.destination)

    @property
    def _key(self) -> tuple[str, ...]:
        return self.parts.ledger.key or self.parts.ledger.group_by

    @property
    def commits(self) -> bool:
        return super().commits and self._sink.terms().commits

    def through_steps(self, batch: Batch) -> StepResult:
        if self._grouping is None:
            return super().through_steps(batch)
        self._grouping.start(batch)
        return self.parts.chain.apply(batch, self._grouping.watch)

    def accept(self, batch: Batch, passed: StepResult) -> Batch:
        both = self._records(passed.records), self._rejects(batch, passed.errors)
        rows = list(heapq.merge(*both, key=lambda row: line_of(row[0].source)) if passed.errors else both[0])
        self._stage.add(rows)
        self._fields.update(dict.fromkeys(passed.records.fields if passed.records else ()))
        if self._has_rows and not self.parts.context.retry:
            self.holdings.add(batch, [trace.row for trace, *_ in rows if trace.original is None])
        return passed.records

    def _records(self, records: Batch) -> Iterator[ToStage]:
        for record, trace in zip(records.rows, traces(records), strict=True):
            if trace.original is None and not self._key and not self._sink.terms().updates and self.parts.ledger.ledger:
                problem = "a step returned records without their '_source', so the ledger cannot tell them apart"
                raise CartageError(problem, "Keep '_source' in each record, or set 'key' on the destination.")
            group = self._grouping.of_record(record, trace) if self._grouping else None
            if self._grouping and group is None:
                self._ungrouped = self._ungrouped or trace
            yield trace, record, None, group

    def _rejects(self, batch: Batch, rejects: list[Reject]) -> Iterator[ToStage]:
        for reject in rejects:
            if self._grouping:
                self._grouping.note_reject(reject)
            yield trace_reject(batch.origin, reject), None, reject, None

    def finish(self) -> None:
        retry = self.parts.context.retry
        if self._fields and not retry:
            self._check_fields()
        if self._ungrouped:
            raise untold_group(self._ungrouped, self.parts.ledger.group_by)
        adopted = set() if retry else self._settle_questions()
        if not retry:
            self._stage.match_rows()
        if self._grouping:
            self._grouping.place_rejects(self._stage)
        self._post(adopted)

    def abandon(self) -> None:
        if not self.has_begun and not self._finished:
            for row in self._stage.rejected():
                if row.reject and not row.known:
                    self.tally.reject(row.reject, row.trace)
        self._finish_sink(ok=False)

    def _post(self, adopted: set[str]) -> None:
        selection = Selection(self.ledger, self.tally, self._sink, self._key, adopted, self._split_documents())
        if self.options.full_refresh and self.commits:  # or a run that dies halfway leaves the rest marked as loaded
            clear_checkpoint(self.ledger.folder)
        if self.files or self.options.full_refresh:
            self.mark_unfinished()
        if self._key and self.ledger.facts.get("key") == [] and not self.parts.context.retry:
            self._take_over_by_key(selection)
        self.has_begun = True
        journal = LedgerJournal(selection, self.check_lock, reaches_sink=self.options.mode != "dry_run")
        self._sink.post(selection.documents(self._stage.documents(bool(self._grouping))), journal, self.options.mode)
        self._finish_sink(ok=True)

    def _take_over_by_key(self, selection: Selection) -> None:
        """The destination has got a key. Rows that were loaded without it are known by it from now on."""
        for rows in self._stage.documents(bool(self._grouping)):
            if all(row.known == "loaded" for row in rows):
                selection.keep_by_key(rows)
        elsewhere = "row IS NOT NULL AND (state = 'closed' OR file NOT IN (SELECT value FROM json_each(?)))"
        if unknown := self.ledger.count(elsewhere, as_json(self.files)):
            self.parts.context.caution(
                f"the new key does not cover {unknown:,} rows that were loaded before and cannot be read again"
            )
        self.ledger.write(key=list(self._key))

    def _split_documents(self) -> dict[str, str]:
        """Rejected documents that lie partly in files which this run has not read: by key, what ties their rejects."""
        read, unread = set[str](), dict[str, str]()
        for reject in still_open(self.ledger) if self._grouping and not self.parts.context.retry else ():
            if reject.key and reject.document and reject.file in self.files_and_their_loads():
                read.add(reject.document)
            elif reject.key and reject.document:
                unread[reject.key] = reject.document
        return {key: document for key, document in unread.items() if document in read}

    def _finish_sink(self, ok: bool) -> None:
        finished, self._finished = self._finished, True
        if not finished and self.options.mode == "post":
            self.parts.destination.finish(ok)

    def _check_fields(self) -> None:
        found, options = Collector(), self.parts.ledger
        with found.attempt():
            self.parts.destination.check_fields(self._fields.keys())
        for option, names in {"key": options.key, "group_by": options.group_by}.items():
            for name in [name for name in names if name not in self._fields]:
                problem = f"no record has the field '{name}' of '{option}'"
                found.add(CartageError(problem, suggest(name, self._fields), location=options.at(option)))
        found.raise_any()

    def _settle_questions(self) -> set[str]:
        """Returns the files whose rows are all to be recorded as loaded."""
        if not self._has_rows or not self.parts.ledger.ledger:
            return set()
        holdings, lacking = self.holdings, self.holdings.lacking()
        self.replaced_files |= {file for file, count in holdings.held().items() if lacking.get(file) == count}
        if self._sink.terms().updates:
            return set()
        questions = list(find_questions(self.ledger, holdings, inherited_files(self.start_state), self.open_files()))
        if self.ledger.facts.get("key"):
            questions = [question for question in questions if question.inherited]
        answer = self.answer()
        settle(self.ledger, holdings, questions, answer)
        holdings.take_hold()
        if answer == "new_load":
            self.replaced_files |= {question.file for question in questions}
        adopted = {question.file for question in questions if question.inherited and answer == "same_load"}
        for file in adopted:
            self.parts.context.caution(f"every row of {file} counts as loaded by Cartage 0.5, and none was sent")
        return adopted
