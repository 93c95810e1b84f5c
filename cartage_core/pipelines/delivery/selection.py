"""For each staged document: send it, skip it, or reject it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from cartage_core.contracts.posting import Document, PostingDestination
from cartage_core.ledger.entries import row_entry
from cartage_core.ledger.ledger import Entry, Ledger
from cartage_core.ledger.spool import Staged
from cartage_core.pipelines.counts import Tally
from cartage_core.pipelines.delivery.grouping import key_of
from cartage_core.records import Record
from cartage_core.results import Reject
from cartage_core.state.hashing import digest


@dataclass(slots=True)
class Ticket:
    rows: list[Staged]
    entry_id: str | None = None  # for a document with a key
    payload: str = ""
    follows: bool = False  # an earlier row of this run has the same key, and was skipped as loaded
    intent: list[Entry] | None = None


@dataclass
class Selection:
    ledger: Ledger
    tally: Tally
    sink: PostingDestination
    key_fields: tuple[str, ...]
    adopted_files: set[str]  # all their rows count as loaded
    split_documents: dict[str, str]  # entry id -> `OpenReject.document`, where other rows wait in unread files

    def __post_init__(self) -> None:
        self._updates = self.sink.terms().updates
        self.ledger.db.execute("CREATE TABLE met (id PRIMARY KEY, verdict, payload) WITHOUT ROWID")

    def documents(self, staged: Iterator[list[Staged]]) -> Iterator[Document]:
        for rows in staged:
            with self.tally.mutex:
                document = self._select(rows)
            if document:
                yield document
            self.tally.progress()

    def _select(self, rows: list[Staged]) -> Document | None:
        bad = next((row for row in rows if row.reject), None)
        if all(row.known for row in rows):
            self._known(rows)
        elif bad:
            where = bad.trace.source or "one of its rows"
            self.reject(rows, f"its document is held back, as {where} is rejected", "its document has a bad row")
        elif any(row.known for row in rows) and self._entry(rows) is None:
            self.reject(rows, problem := "some rows of its document were loaded before, on their own", problem)
        elif self.split_documents and self._entry_id(rows) in self.split_documents:
            problem = "its document has open rejects in other files, and goes with them by 'cartage retry'"
            self.reject(rows, problem, problem)
        elif rows[0].trace.file in self.adopted_files:
            self._adopt(rows)
        else:
            records = [row.record for row in rows if row.record is not None]
            return self._by_key(rows, records) if self.key_fields else Document(records, None, Ticket(rows))
        return None

    def _by_key(self, rows: list[Staged], records: list[Record]) -> Document | None:
        if (key := key_of(records[0], self.key_fields)) is None:
            self.reject(rows, problem := f"the key ({', '.join(self.key_fields)}) is empty", problem)
            return None
        ticket = Ticket(rows, digest(key), digest(self.sink.content(records)))
        verdict = self._compare(ticket)
        self.tally.result.skipped += len(rows) * (verdict == "skip")
        self.tally.result.in_doubt += len(rows) * (verdict == "in_doubt")
        if verdict in _REFUSALS:
            self.reject(rows, f"key {', '.join(key)} {_REFUSALS[verdict]}", f"its key {_REFUSALS[verdict]}")
        return Document(records, key, ticket) if verdict == "send" else None

    def _compare(self, ticket: Ticket) -> str:
        """Once a key has been sent in this run, its later rows are compared with that, whatever comes of it."""
        assert ticket.entry_id is not None
        met = self.ledger.query("SELECT verdict, payload FROM met WHERE id = ?", ticket.entry_id)
        earlier, payload = next(met, (None, None))
        if earlier == "send":
            verdict = "skip" if payload == ticket.payload else "send" if self._updates else "repeated"
        elif (entry := self.ledger.entry(ticket.entry_id)) is None:
            verdict = "send"
        elif entry["state"] == "in_doubt":
            verdict = "in_doubt"
        elif ticket.payload in self._standing(entry, ticket):
            verdict = "skip"
        elif (fix := ticket.rows[0].trace.fix) and fix.key is None and entry["run"] > fix.run:
            verdict = "overtaken"
        else:
            verdict = "send" if self._updates else "changed"
        if verdict == "send" or (verdict == "skip" and earlier is None and self._updates):
            self.ledger.execute("INSERT OR REPLACE INTO met VALUES (?, ?, ?)", ticket.entry_id, verdict, ticket.payload)
        ticket.follows = earlier == "skip"
        return verdict

    def _standing(self, entry: Entry, ticket: Ticket) -> list[str]:
        """The payloads that need not be sent: the current one, and earlier ones that it follows in this source too."""
        payloads = entry.get("payloads", [])
        if len(payloads) > 1 and ticket.payload in payloads[:-1] and self._is_staged(entry):
            return payloads
        return payloads[-1:]

    def _is_staged(self, entry: Entry) -> bool:
        """Whether the row that the entry was last posted from is in this run."""
        self.ledger.execute("CREATE INDEX IF NOT EXISTS staged_by_row ON staged (row)")
        return next(self.ledger.query("SELECT 1 FROM staged WHERE row = ?", entry.get("last_row")), None) is not None

    def _known(self, rows: list[Staged]) -> None:
        if any(row.known == "in_doubt" for row in rows):
            self.tally.result.in_doubt += len(rows)
        else:
            self.tally.result.skipped += len(rows)

    def _adopt(self, rows: list[Staged]) -> None:
        self.tally.result.skipped += len(rows)
        if self.key_fields:
            self.keep_by_key(rows)
        else:
            self.ledger.write(
                [row_entry(rows[0].trace, self.tally.result.run_id, rows[0].number, "loaded")], durable=False
            )

    def keep_by_key(self, rows: list[Staged]) -> None:
        records = [row.record for row in rows if row.record is not None]
        key = key_of(records[0], self.key_fields) if len(records) == len(rows) else None
        if key and self.ledger.entry(digest(key)) is None:
            entry: Entry = {"id": digest(key), "state": "loaded", "key": list(key), "run": self.tally.result.run_id}
            self.ledger.write([{**entry, "payloads": [digest(self.sink.content(records))]}], durable=False)

    def reject(
        self, rows: list[Staged], message: str, cause: str | None, details: list[dict[str, object]] | None = None
    ) -> None:
        """Rows that a step rejected keep their own reason."""
        key = self._entry_id(rows)
        together = digest([self.tally.result.run_id, rows[0].number]) if len(rows) > 1 else None
        document = self.split_documents.get(key or "", together)
        for row in rows:
            own = Reject("destination", message, row.trace.source, details or [], row.record, cause=cause)
            self.tally.reject(row.reject or own, row.trace, document, key)

    def _entry_id(self, rows: list[Staged]) -> str | None:
        key = key_of(next((row.record for row in rows if row.record is not None), None), self.key_fields)
        return digest(key) if key else None

    def _entry(self, rows: list[Staged]) -> Entry | None:
        return self.ledger.entry(self._entry_id(rows) or "")


_REFUSALS = {
    "overtaken": "was loaded again after this row was rejected, and sending the row would undo that",
    "changed": "is loaded with other values, and sending it again would create a second document",
    "repeated": "is also on an earlier row with other values, and sending both would create two documents",
}
