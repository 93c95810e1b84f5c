"""Hands the chosen documents to the destination, unless rejects of earlier runs stand in their way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from cartage_core.codes import RejectCode
from cartage_core.contracts.posting import Document, LoadedDocument, PostingDestination
from cartage_core.ledger.spool import Spool, Staged
from cartage_core.ledger.unloaded import UnloadedRow
from cartage_core.pipelines.delivery.selection import Selection
from cartage_core.pipelines.delivery.ticket import Ticket
from cartage_core.pipelines.delivery.updates import (
    MOST_FOLLOWERS,
    Update,
    as_follower,
    as_staged,
    in_source_order,
    place_of,
)
from cartage_core.pipelines.run.start import Run
from cartage_core.records import SOURCE
from cartage_core.results import Reject
from cartage_core.state.hashing import digest

_WAITS = "its document has open rejects in other files, and goes with them by 'cartage retry'"
_LOST_A_ROW = (
    "its document has an open reject that has left the source: send both by 'cartage retry', "
    "or pass --same-load to send the document as it now is"
)


class Dispatch:
    """Turns tickets into documents, or into rejects."""

    def __init__(self, run: Run, destination: PostingDestination, spool: Spool, selection: Selection) -> None:
        self._run, self._destination, self._spool, self._selection = run, destination, spool, selection
        self._unloaded, self._updates = run.unloaded, destination.terms().updates
        self._followers: dict[str, list[Staged]] = {}
        if self._updates:
            self._owe_followers()

    def documents(self) -> Iterator[Document]:
        """Beyond the run's `limit`, those that could be sent are left as not sent."""
        limit, handed = self._run.options.limit, 0
        for ticket in self._selection.tickets():
            if handed == limit and not ticket.refusal:
                continue
            with self._run.counts.mutex:
                tickets = self._released(ticket)
            handed += 1 if tickets else 0
            yield from map(_as_document, tickets)
        if limit is None:
            for rows in self._followers.values():  # their fix was one that is there already
                for row in rows:
                    self._unloaded.drop(row.trace.id)

    def reject(
        self, ticket: Ticket, code: RejectCode, message: str, cause: str | None, details: Sequence[dict[str, Any]] = ()
    ) -> None:
        """Rows that a step rejected keep their own reason."""
        waiting = self._rest_of_document(ticket)
        document = next((row.document for row in waiting if row.document), ticket.rows[0].document(self._run.tracer))
        at_fault = {str(one.get(SOURCE)) for one in details} & {row.trace.source for row in ticket.rows if row.place}
        self._run.counts.document(ticket.first, "rejected")
        for earlier in waiting:
            earlier.document = document
            self._unloaded.put(earlier, met=False)
        for row in [*ticket.rows, *ticket.twins]:
            own = Reject("destination", message, row.trace.source, list(details), row.record, code=code, cause=cause)
            if at_fault and row.trace.source not in at_fault:
                own.message = f"its document is held back, as {min(at_fault)} is rejected"
                own.code, own.cause, own.details = "held_back", "its document has a bad row", []
            about: dict[str, Any] = {"keys": self._selection.keys_of(row), "document": document}
            if ticket.key:
                about["key"] = dict(zip(self._run.parts.key, ticket.key, strict=True))
                about["beside"] = self._spool.rows_with_key(ticket.key, row.trace.file) - 1
                about["followers"] = self._later_updates(ticket, row) if self._updates else ()
            self._run.counts.reject(row.reject or own, row.trace, **about)

    def _released(self, ticket: Ticket) -> list[Ticket]:
        """The ticket and its followers, or none."""
        may_have_followers = self._updates and self._run.parts.key and self._run.fixes.expected
        earlier = self._unloaded.get(ticket.rows[0].trace.id) if may_have_followers else None
        followers = self._followers.pop(earlier.id, []) if earlier else []
        if not ticket.refusal:
            self._hold_back(ticket)
        if not ticket.refusal and earlier and self._is_overtaken(ticket, earlier):
            ticket.refuse("key_overtaken")
        if ticket.refusal:
            self.reject(ticket, *ticket.refusal)
            for row in followers:
                self._unloaded.drop(row.trace.id)
            return []
        if self._updates and ticket.key and ticket.rows[0].trace.fix:
            self._follow_earlier_rejects(ticket.rows[0])
        return [ticket, *self._as_tickets(followers, ticket)]

    def _rest_of_document(self, ticket: Ticket) -> list[UnloadedRow]:
        """Its rows that earlier runs left unloaded, and that this run has not come by."""
        if not (self._run.fixes.expected and ticket.rows[0].group):
            return []
        return self._unloaded.with_key(self._selection.keys_of(ticket.rows[0]), unmet=True)

    def _hold_back(self, ticket: Ticket) -> None:
        """A document with an open reject is not posted. A new row of a dismissed document opens that again."""
        waiting = [row for row in self._rest_of_document(ticket) if not (row.gone and row.state == "dismissed")]
        if waiting and self._run.options.same_load and all(row.gone for row in waiting):
            for row in waiting:
                row.state, row.document = "dismissed", None
                self._unloaded.put(row)
        elif waiting:
            for row in waiting:
                row.state = "open" if row.state == "dismissed" else row.state
                self._unloaded.put(row, met=False)
            ticket.refusal = "held_back", _LOST_A_ROW if all(row.gone for row in waiting) else _WAITS, None

    def _is_overtaken(self, ticket: Ticket, earlier: UnloadedRow) -> bool:
        """Whether a newer row of its key is loaded, which this run cannot send again after it."""
        run = self._run
        entry = run.ledger.entry(ticket.entry_id) if ticket.entry_id else None
        if entry is None or earlier.state != "open" or run.options.new_load:
            return False
        if not run.parts.context.retry and not run.is_elsewhere(entry.get("file", "")):
            return False
        is_newer = earlier.run < entry["run"] != run.parts.context.run_id and not entry.get("is_late")
        return earlier.followers is None or earlier.code == "key_overtaken" or is_newer

    def _later_updates(self, ticket: Ticket, row: Staged) -> Sequence[dict[str, Any]] | None:
        earlier = self._unloaded.get(row.trace.id)
        kept = earlier.followers if earlier else ()
        if self._run.parts.context.retry:
            return kept
        later = self._spool.later_records(ticket.key or (), ticket.rows[-1].number, MOST_FOLLOWERS + 1)
        if len(later) > MOST_FOLLOWERS or (later and (row.group or self._run.parts.chain.secrets)):
            return None
        # A row that a retry has fixed is kept as it was sent, and not as the source has it.
        kept = [one for one in kept or () if self._run.is_elsewhere(one["file"]) or self._spool.has_row(one["row"])]
        return in_source_order([*kept, *(self._as_follower(one) for one in later if not one.known)])

    def _follow_earlier_rejects(self, fixed: Staged) -> None:
        place = place_of(fixed.trace.file, fixed.trace.source)
        for row in self._unloaded.with_key(self._selection.keys_of(fixed)):
            if row.state == "open" and row.followers is not None and place_of(row.file, row.source) < place:
                row.followers = in_source_order([*row.followers, self._as_follower(fixed)])
                self._unloaded.put(row, met=False)

    def _as_follower(self, row: Staged) -> dict[str, Any]:
        return as_follower(row, self._run.tracer.like_of(row.trace))

    def _owe_followers(self) -> None:
        """Enter them in the account before the first call, so that a crash cannot leave the older row standing.

        A row that follows several rejects goes after each of them, since any of those may be the last to load.
        """
        run = self._run
        read = () if run.parts.context.retry else run.loads.read
        pairs = [(reject, one) for reject in run.unloaded.with_followers() for one in reject.followers or ()]
        pairs = [
            (reject, one) for reject, one in pairs if one["file"] not in read and not run.unloaded.has_row(one["row"])
        ]
        for reject, follower in pairs:
            row, owed = as_staged(follower, reject, run.parts.context.run_id)
            run.unloaded.put(owed)
            self._followers.setdefault(reject.id, []).append(row)

    def _as_tickets(self, followers: list[Staged], fixed: Ticket) -> Iterator[Ticket]:
        for row in followers:
            ticket = Ticket([row], fixed.key, fixed.entry_id, is_follower=True)
            ticket.payload = digest(self._destination.content(ticket.records))
            ticket.update = Update(ticket.payload, row.trace.file, is_owed=True)
            self._run.counts.result.added += 1
            self._run.parts.context.note("later rows of a fixed row's key were sent again, so that the last one stands")
            yield ticket


def _as_document(ticket: Ticket) -> Document:
    loaded = LoadedDocument(ticket.changes.get("created", {}), ticket.changes["hashes"]) if ticket.changes else None
    return Document(ticket.records, (ticket.entry_id,) if ticket.entry_id else None, ticket, loaded)
