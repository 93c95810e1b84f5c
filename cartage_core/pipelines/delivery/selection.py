"""For each staged document: send it, skip it, or reject it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from cartage_core.codes import RejectCode
from cartage_core.contracts.posting import Document, PostingDestination
from cartage_core.ledger.entries import Entry
from cartage_core.ledger.open_rejects import documents_with_an_open_reject
from cartage_core.ledger.spool import Spool, Staged
from cartage_core.pipelines.delivery.grouping import key_of
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Record
from cartage_core.results import Reject
from cartage_core.state.hashing import digest

Verdict = Literal["send", "skip", "in_doubt", "key_repeated", "key_changed", "key_overtaken"]


@dataclass(slots=True)
class Ticket:
    """What the journal needs to know of a document that is being posted."""

    rows: list[Staged]
    entry_id: str | None = None  # for a document with a key
    payload: str = ""
    follows: bool = False  # an earlier row of this run has the same key, and was skipped as loaded
    intent: list[Entry] | None = None


class Selection:
    """Chooses what one run sends. All rows of the `adopted` files count as loaded."""

    def __init__(self, run: Run, destination: PostingDestination, spool: Spool, adopted: set[str]) -> None:
        self._run, self._ledger, self._counts = run, run.ledger, run.counts
        self._destination, self._spool, self._adopted = destination, spool, adopted
        self._key, self._updates = run.parts.key, destination.terms().updates
        self._split: dict[str, str] = {}
        if run.parts.ledger.group_by and not run.parts.context.retry:
            self._split = documents_with_an_open_reject(run.ledger, run.loads.read_and_their_loads)

    def take_over_by_key(self, staged: Iterator[list[Staged]]) -> None:
        """The destination has got a key. Rows that were loaded without it are known by it from now on."""
        for rows in staged:
            if all(row.known == "loaded" for row in rows):
                self._keep_by_key(rows)
        if unknown := self._ledger.rows_outside(self._run.loads.read):
            self._run.parts.context.caution(
                f"the new key does not cover {unknown:,} rows that were loaded before and cannot be read again"
            )
        self._ledger.write(key=list(self._key))

    def documents(self, staged: Iterator[list[Staged]]) -> Iterator[Document]:
        for rows in staged:
            with self._counts.mutex:
                document = self._select(rows)
            if document:
                yield document
            self._counts.progress()

    def _select(self, rows: list[Staged]) -> Document | None:
        bad = next((row for row in rows if row.reject), None)
        if all(row.known for row in rows):
            self._known(rows)
        elif bad:
            self.reject(rows, "held_back", held_back_by(bad), "its document has a bad row")
        elif any(row.known for row in rows) and self._entry(rows) is None:
            self.reject(rows, "held_back", "some rows of its document were loaded before, on their own")
        elif self._split and self._entry_id(rows) in self._split:
            self.reject(
                rows, "held_back", "its document has open rejects in other files, and goes with them by 'cartage retry'"
            )
        elif rows[0].trace.file in self._adopted:
            self._adopt(rows)
        else:
            records = [row.record for row in rows if row.record is not None]
            return self._by_key(rows, records) if self._key else Document(records, None, Ticket(rows))
        return None

    def _by_key(self, rows: list[Staged], records: list[Record]) -> Document | None:
        if (key := key_of(records[0], self._key)) is None:
            self.reject(rows, "empty_key", f"the key ({', '.join(self._key)}) is empty")
            return None
        ticket = Ticket(rows, digest(key), digest(self._destination.content(records)))
        verdict = self._compare(ticket)
        if verdict == "send":
            return Document(records, key, ticket)
        if verdict == "skip":
            self._counts.result.skipped += len(rows)
            self._restore_key(key)
        elif verdict == "in_doubt":
            self._counts.result.in_doubt += len(rows)
        else:
            self.reject(rows, verdict, f"key {', '.join(key)} {_REFUSALS[verdict]}", f"its key {_REFUSALS[verdict]}")
        return None

    def _restore_key(self, key: tuple[str, ...]) -> None:
        """Version 1 stored a key masked if the text of a secret occurred in it."""
        if (
            (entry := self._ledger.entry(digest(key)))
            and entry["state"] == "loaded"
            and entry["key"] != self._run.parts.stored_key(key)
        ):
            self._ledger.write([{**entry, "key": self._run.parts.stored_key(key)}], durable=False)

    def _compare(self, ticket: Ticket) -> Verdict:
        """Once a key has been sent in this run, its later rows are compared with that, whatever comes of it."""
        assert ticket.entry_id is not None
        earlier, payload = self._spool.met(ticket.entry_id)
        verdict: Verdict
        if earlier == "send":
            verdict = "skip" if payload == ticket.payload else "send" if self._updates else "key_repeated"
        elif (entry := self._ledger.entry(ticket.entry_id)) is None:
            verdict = "send"
        elif entry["state"] == "in_doubt":
            verdict = "in_doubt"
        elif ticket.payload in self._standing(entry, ticket):
            verdict = "skip"
        elif (fix := ticket.rows[0].trace.fix) and fix.key is None and entry["run"] > fix.run:
            verdict = "key_overtaken"
        else:
            verdict = "send" if self._updates else "key_changed"
        if verdict == "send" or (verdict == "skip" and earlier is None and self._updates):
            self._spool.meet(ticket.entry_id, verdict, ticket.payload)
        ticket.follows = earlier == "skip"
        return verdict

    def _standing(self, entry: Entry, ticket: Ticket) -> list[str]:
        """The payloads that need not be sent: the current one, and earlier ones that it follows in this source too."""
        payloads = entry.get("payloads", [])
        if len(payloads) > 1 and ticket.payload in payloads[:-1] and self._spool.has_row(entry.get("last_row")):
            return payloads
        return payloads[-1:]

    def _known(self, rows: list[Staged]) -> None:
        if any(row.known == "in_doubt" for row in rows):
            self._counts.result.in_doubt += len(rows)
        else:
            self._counts.result.skipped += len(rows)

    def _adopt(self, rows: list[Staged]) -> None:
        self._counts.result.skipped += len(rows)
        if self._key:
            self._keep_by_key(rows)
        else:
            self._ledger.write(
                [rows[0].trace.entry(self._counts.result.run_id, rows[0].number, "loaded")], durable=False
            )

    def _keep_by_key(self, rows: list[Staged]) -> None:
        records = [row.record for row in rows if row.record is not None]
        key = key_of(records[0], self._key) if len(records) == len(rows) else None
        if key and self._ledger.entry(digest(key)) is None:
            entry: Entry = {
                "id": digest(key),
                "state": "loaded",
                "key": self._run.parts.stored_key(key),
                "run": self._counts.result.run_id,
            }
            self._ledger.write([{**entry, "payloads": [digest(self._destination.content(records))]}], durable=False)

    def reject(
        self,
        rows: list[Staged],
        code: RejectCode,
        message: str,
        cause: str | None = None,
        details: Sequence[dict[str, object]] = (),
    ) -> None:
        """Rows that a step rejected keep their own reason."""
        key = self._entry_id(rows)
        together = digest([self._counts.result.run_id, rows[0].number]) if len(rows) > 1 else None
        document = self._split.get(key or "", together)
        for row in rows:
            own = Reject("destination", message, row.trace.source, list(details), row.record, code=code, cause=cause)
            self._counts.reject(row.reject or own, row.trace, document, key)

    def _entry_id(self, rows: list[Staged]) -> str | None:
        key = key_of(next((row.record for row in rows if row.record is not None), None), self._key)
        return digest(key) if key else None

    def _entry(self, rows: list[Staged]) -> Entry | None:
        return self._ledger.entry(self._entry_id(rows) or "")


def held_back_by(bad: Staged) -> str:
    return f"its document is held back, as {bad.trace.source or 'one of its rows'} is rejected"


_REFUSALS = {
    "key_overtaken": "was loaded again after this row was rejected, and sending the row would undo that",
    "key_changed": "is loaded with other values, and sending it again would create a second document",
    "key_repeated": "is also on an earlier row with other values, and sending both would create two documents",
}
