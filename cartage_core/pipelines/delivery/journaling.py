"""What a posting sink reports, turned into ledger entries, counts and rejects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cartage_core.contracts.posting import Document, Outcome
from cartage_core.ledger.entries import row_entry
from cartage_core.ledger.ledger import Entry
from cartage_core.pipelines.delivery.selection import Selection, Ticket
from cartage_core.state.lock import Check


class LedgerJournal:
    def __init__(self, selection: Selection, check_lock: Check, reaches_sink: bool) -> None:
        self._selection, self._ledger, self._tally = selection, selection.ledger, selection.tally
        self._check_lock = check_lock
        self._reaches_sink = reaches_sink
        self._run_id = self._tally.result.run_id

    def intend(self, documents: Sequence[Document], created: Sequence[Mapping[str, str]] = ()) -> None:
        self._check_lock()
        intents = [self._intent(document, created[at] if created else {}) for at, document in enumerate(documents)]
        self._ledger.write([entry for intent in intents for entry in intent])
        with self._tally.mutex:
            for document, intent in zip(documents, intents, strict=True):
                self._count_doubt(document, 0 if document.ticket.intent else 1)
                document.ticket.intent = intent

    def settle(self, outcomes: Sequence[Outcome]) -> None:
        # If the outcome does not reach the disk, the next intent takes it there; if the machine dies first, the
        # document is in doubt, which is safe.
        if entries := [entry for outcome in outcomes for entry in self._settled(outcome)]:
            self._ledger.write(entries, durable=False)
        with self._tally.mutex:
            for outcome in outcomes:
                self._count(outcome)
            self._tally.progress()

    def _intent(self, document: Document, created: Mapping[str, str]) -> list[Entry]:
        ticket: Ticket = document.ticket
        if ticket.intent:
            entries = ticket.intent
        elif ticket.entry_id is None:
            entries = [row_entry(row.trace, self._run_id, row.number, "in_doubt") for row in ticket.rows]
        else:
            # A retried row is recorded as well as its key, for the source still holds it as it was before the fix.
            fixed = [row_entry(row.trace, self._run_id, row.number, "in_doubt") for row in ticket.rows if row.trace.fix]
            for entry in fixed:
                entry["of"] = ticket.entry_id
            entries = [self._keyed(document, ticket.entry_id), *fixed]
        return [{**entries[0], "created": dict(created)}, *entries[1:]] if created else entries

    def _keyed(self, document: Document, entry_id: str) -> Entry:
        ticket: Ticket = document.ticket
        entry: Entry = {
            "id": entry_id,
            "state": "in_doubt",
            "run": self._run_id,
            "key": self._tally.redactor.key(document.key or ()),
        }
        entry["payloads"] = [ticket.payload]
        if source := ticket.rows[0].trace.source:
            entry["source"] = source
        if before := self._ledger.entry(entry_id):
            entry["before"] = before
            if "created" in before:
                entry["created"] = before["created"]
            if before["run"] == self._run_id or ticket.follows:
                entry["payloads"] = [*before.get("payloads", []), ticket.payload]
                entry["last_row"] = ticket.rows[0].trace.row
        return entry

    def _settled(self, outcome: Outcome) -> list[Entry]:
        if outcome.status == "loaded":
            return [as_loaded(entry) for entry in self._intent(outcome.document, outcome.created)]
        return [as_not_loaded(entry) for entry in outcome.document.ticket.intent or ()]

    def _count(self, outcome: Outcome) -> None:
        result, ticket = self._tally.result, outcome.document.ticket
        self._count_doubt(outcome.document, -1 if ticket.intent else 0)
        ticket.intent, rows = None, len(ticket.rows)
        if outcome.status == "rejected":
            self._selection.reject(ticket.rows, outcome.message, outcome.cause, outcome.details)
        result.ok += rows * (outcome.status == "loaded")
        result.warnings += rows * (outcome.warned and outcome.status in ("loaded", "rehearsed"))
        result.sent += rows * (self._reaches_sink and outcome.status != "withdrawn")

    def _count_doubt(self, document: Document, sign: int) -> None:
        """A document is in doubt from its intent to its outcome, so the counts hold wherever the run stops."""
        self._tally.result.in_doubt += sign * len(document.ticket.rows)
        self._tally.result.sent += sign * len(document.ticket.rows)


def as_loaded(entry: Entry) -> Entry:
    loaded: Entry = {**entry, "state": "loaded"}
    loaded.pop("before", None)
    return loaded


def as_not_loaded(entry: Entry) -> Entry:
    return entry.get("before") or {"id": entry["id"], "state": "gone"}
