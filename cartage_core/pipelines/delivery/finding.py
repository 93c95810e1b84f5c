"""Posting with `find_by`: look before creating, prove that looking works, and look again for what is in doubt."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from cartage_core.codes import RejectCode
from cartage_core.config.secrets.masking import MASK
from cartage_core.contracts.finding import Finding, Sought
from cartage_core.contracts.posting import Document, Journal, Outcome, PostingDestination
from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.claims import Claims
from cartage_core.pipelines.delivery.ticket import Ticket
from cartage_core.pipelines.run.doubts import count_of_documents, named, still_running
from cartage_core.pipelines.run.start import Run
from cartage_core.records import SOURCE, in_chunks
from cartage_core.state.hashing import digest

_DIFFERENCES_TOLD = 5
_LOOKED_AHEAD = 100


class Finder:
    """Posts the documents that the system does not have yet. It is the destination's journal, and passes all on."""

    def __init__(self, run: Run, destination: PostingDestination, journal: Journal, tickets: Iterable[Ticket]) -> None:
        self._run, self._destination, self._journal = run, destination, journal
        self._find_by = ", ".join(destination.terms().find_by)
        self._claims = Claims(run.ledger, self._planned(tickets))
        self._released = set(map(digest, run.ledger.released_numbers()))
        self._in_doubt: set[Document] = set()
        self._first: Outcome | None = None  # of the documents that this run has created
        self._adopted = 0

    def post(self, documents: Iterable[Document]) -> None:
        findable, mode = self._findable(documents), self._run.options.mode
        if mode != "post":  # a rehearsal opens no connection
            self._destination.post(findable, self._journal, mode)
            return
        new = self._not_there(findable)
        try:
            while self._first is None and (following := next(new, None)):
                before = set(self._in_doubt)
                self._destination.post(_up_to_a_create(chain([following], new)), self, mode)
                self._settle_doubts(self._in_doubt - before)
            if self._first:
                self._prove(self._first)
                self._destination.post(new, self, mode)
                self._settle_doubts(self._in_doubt)
        finally:
            if self._adopted:
                self._run.parts.context.note(f"adopted {count_of_documents(self._adopted)} that the system had already")
        if self._in_doubt:
            until = time.time() + self._destination.terms().find_after.total_seconds()
            self._run.parts.context.caution(still_running(len(self._in_doubt), until))

    def intend(self, documents: Sequence[Document], created: Sequence[Mapping[str, str]] = ()) -> None:
        self._journal.intend(documents, created)
        self._in_doubt.update(documents)

    def check_brake(self) -> None:
        self._journal.check_brake()

    def settle(self, outcomes: Sequence[Outcome]) -> None:
        self._journal.settle(outcomes)
        for outcome in outcomes:
            self._in_doubt.discard(outcome.document)
            if self._first is None and outcome.status == "loaded" and not outcome.document.loaded:
                self._first = outcome

    def _planned(self, tickets: Iterable[Ticket]) -> Iterator[tuple[str, str, str]]:
        for ticket in (ticket for ticket in tickets if not ticket.refusal):
            if mark := self._destination.mark(ticket.records):
                name = ", ".join(ticket.key or ()) or ticket.rows[0].trace.source or "another row"
                yield mark.identity, _owner(ticket), name

    def _findable(self, documents: Iterable[Document]) -> Iterator[Document]:
        """One whose mark does not fit goes on, for the destination to reject with all its faults."""
        for document in documents:
            mark = document.ticket.mark = self._destination.mark(document.records)
            if mark and (empty := [name for name, value in mark.values.items() if not value]):
                self._reject(document, "not_findable", f"{', '.join(empty)} of 'find_by' is empty")
            elif mark and (rival := self._claims.rival(mark.identity, _owner(document.ticket))):
                self._reject(document, "not_findable", f"another document has the same {self._find_by}", rival)
            else:
                yield document

    def _not_there(self, documents: Iterable[Document]) -> Iterator[Document]:
        for some in in_chunks(documents, _LOOKED_AHEAD):
            findings = self._look([one for one in some if not one.loaded])
            for document in some:
                if document.loaded or not findings[document].matches:
                    yield document
                else:
                    self._adopt(document, findings[document])

    def _look(self, documents: list[Document]) -> dict[Document, Finding]:
        """Where a released document turns up, it looks again past that one."""
        first = list(
            self._destination.read_back(Sought(one.records, ticket=one, mark=one.ticket.mark) for one in documents)
        )
        for finding in first:
            finding.sought.ignored = [keys for keys in finding.matches if digest(keys) in self._released]
        again = self._destination.read_back(finding.sought for finding in first if finding.sought.ignored)
        return {finding.sought.ticket: finding for finding in chain(first, again)}

    def _adopt(self, document: Document, finding: Finding) -> None:
        matches, differences = list(finding.matches), finding.differences
        if len(matches) > 1:
            cause = f"the system has several documents with its {self._find_by}"
            self._reject(document, "found_several", cause, named(matches))
        elif creator := self._claims.creator(matches[0], _owner(document.ticket)):
            self._reject(document, "not_findable", f"another document has the same {self._find_by}", creator)
        elif differences:
            if self._run.parts.chain.withheld:  # the system may hold in clear what this pipeline anonymizes
                differences = [replace(one, found=one.found and MASK) for one in differences]
            told = [
                f"{one.field} is {_shown(one.found)} there and {_shown(one.sent)} here"
                for one in differences[:_DIFFERENCES_TOLD]
            ]
            cause = f"the system has a document with its {self._find_by} and other values"
            details = [
                {"field": one.field, "sent": one.sent, "found": one.found, SOURCE: one.source} for one in differences
            ]
            message = f"{cause} ({named(matches)}): {'; '.join(told)}"
            self._journal.settle([Outcome(document, "rejected", message, cause, details, code="found_different")])
        else:
            self._journal.settle([Outcome(document, "adopted", created=matches[0])])
            self._adopted += 1

    def _reject(self, document: Document, code: RejectCode, cause: str, other: str | None = None) -> None:
        message = f"{cause}: {other}" if other else cause
        self._journal.settle([Outcome(document, "rejected", message, cause, code=code)])

    def _prove(self, first: Outcome) -> None:
        if first.created not in self._destination.find([first.document.ticket.mark.values])[0]:
            ledger = self._run.ledger  # that a document in doubt is not found now says nothing
            ledger.write([entry | {"sought": {}} for entry in ledger.posted("in_doubt")])
            problem = f"{named([first.created])} was created, but 'find_by' ({self._find_by}) does not find it"
            hint = (
                "The system changes or drops that value, so a lost run could double documents. Name another property."
            )
            raise DecisionNeeded(problem, hint)

    def _settle_doubts(self, documents: set[Document]) -> None:
        """What has arrived is loaded. What has not may be on its way, and is left to a later run."""
        creates = [one for one in documents if not one.loaded]
        outcomes = [
            Outcome(one, "loaded", created=one.loaded.created)
            for one in documents
            if one.loaded and self._destination.is_updated(one.loaded, one.ticket.intent[0]["hashes"])
        ]
        found = self._destination.find([one.ticket.mark.values for one in creates]) if creates else []
        for document, matches in zip(creates, found, strict=True):
            if len(current := [keys for keys in matches if digest(keys) not in self._released]) == 1:
                outcomes.append(Outcome(document, "loaded", created=current[0]))
        if outcomes:
            self.settle(outcomes)
            self._run.parts.context.note("documents whose request was not confirmed were found in the system")


def _up_to_a_create(documents: Iterator[Document]) -> Iterator[Document]:
    for document in documents:
        yield document
        if not document.loaded:
            return


def _owner(ticket: Ticket) -> str:
    return ticket.entry_id or f"row {ticket.rows[0].number}"


def _shown(value: str | None) -> str:
    return "missing" if value is None else f"'{value}'" if value else "empty"
