"""What a posting destination reports, turned into ledger entries, counts and rejects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cartage_core.contracts.posting import Document, Outcome
from cartage_core.ledger.entries import Entry, as_loaded, as_not_loaded
from cartage_core.pipelines.delivery.selection import Selection, Ticket
from cartage_core.pipelines.run.start import Run


class LedgerJournal:
    """The journal of one run. It writes to the ledger first, and counts afterwards."""

    def __init__(self, run: Run, selection: Selection) -> None:
        self._selection, self._ledger, self._counts = selection, run.ledger, run.counts
        self._check_lock, self._run_id = run.check_lock, run.parts.context.run_id
        self._parts = run.parts
        self._sends = run.options.mode != "dry_run"

    def intend(self, documents: Sequence[Document], created: Sequence[Mapping[str, str]] = ()) -> None:
        self._check_lock()
        intents = [self._intent(document, created[at] if created else {}) for at, document in enumerate(documents)]
        self._ledger.write([entry for intent in intents for entry in intent])
        with self._counts.mutex:
            for document, intent in zip(documents, intents, strict=True):
                if not document.ticket.intent:
                    self._count_doubt(len(document.ticket.rows))
                document.ticket.intent = intent

    def settle(self, outcomes: Sequence[Outcome]) -> None:
        # If the outcome does not reach the disk, the next intent takes it there; if the machine dies first, the
        # document is in doubt, which is safe.
        if entries := [entry for outcome in outcomes for entry in self._settled(outcome)]:
            self._ledger.write(entries, durable=False)
        with self._counts.mutex:
            for outcome in outcomes:
                self._count(outcome)
            self._counts.progress()

    def _intent(self, document: Document, created: Mapping[str, str]) -> list[Entry]:
        ticket: Ticket = document.ticket
        if ticket.intent:
            entries = ticket.intent
        elif ticket.entry_id is None:
            entries = [row.trace.entry(self._run_id, row.number, "in_doubt") for row in ticket.rows]
        else:
            # A retried row is recorded as well as its key, for the source still holds it as it was before the fix.
            fixed = [row.trace.entry(self._run_id, row.number, "in_doubt") for row in ticket.rows if row.trace.fix]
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
            "key": self._parts.stored_key(document.key or ()),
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
        result, ticket = self._counts.result, outcome.document.ticket
        rows = len(ticket.rows)
        if ticket.intent:
            self._count_doubt(-rows)
        ticket.intent = None
        if outcome.status == "withdrawn":
            return
        if outcome.status == "rejected":
            self._selection.reject(ticket.rows, outcome.code, outcome.message, outcome.cause, outcome.details)
        elif outcome.warned:
            result.warnings += rows
        if outcome.status == "loaded":
            result.ok += rows
        if self._sends:
            result.sent += rows

    def _count_doubt(self, rows: int) -> None:
        """A document is in doubt from its intent to its outcome, so the counts hold wherever the run stops."""
        self._counts.result.in_doubt += rows
        self._counts.result.sent += rows
