"""A document on its way to the destination or to the rejects, and the ledger entry that it would get."""

from __future__ import annotations

from dataclasses import dataclass, field

from cartage_core.codes import RejectCode
from cartage_core.contracts.finding import Mark
from cartage_core.contracts.posting import PostingDestination
from cartage_core.ledger.entries import Entry
from cartage_core.ledger.spool import Key, Staged, nested
from cartage_core.pipelines.delivery.updates import Update
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Record
from cartage_core.state.hashing import digest
from cartage_core.state.spelling import loose_key, loose_value

REFUSALS: dict[RejectCode, str] = {
    "key_overtaken": "was loaded again after this row was rejected, and sending the row would undo that",
    "key_changed": "is loaded with other values, and sending it again would create a second document",
    "key_repeated": "is also on an earlier row with other values, and sending both would create two documents",
    "key_rounded": "has lost digits, as a long number does when a spreadsheet saves it",
}


@dataclass(slots=True)
class Ticket:
    """A document that is not loaded, on its way to the destination or to the rejects."""

    rows: list[Staged]
    key: Key | None = None
    entry_id: str | None = None
    payload: str = ""
    refusal: tuple[RejectCode, str, str | None] | None = None  # the code, message and cause of its reject
    twins: list[Staged] = field(default_factory=list)  # later lines of its file with the same key and payload
    update: Update | None = None
    is_follower: bool = False  # it is loaded, and goes again only because an earlier row of its key does
    intent: list[Entry] | None = None
    changes: Entry | None = None  # the loaded document of which it is a newer version
    mark: Mark | None = None
    first: Staged = field(init=False)  # the document's first row, also once `rows` has lost those that are loaded

    def __post_init__(self) -> None:
        self.first = self.rows[0]

    @property
    def records(self) -> list[Record]:
        """What the destination gets of a document that `is_sound`."""
        return records_of(self.rows)

    @property
    def is_sound(self) -> bool:
        return not any(row.reject for row in self.rows)

    def refuse(self, code: RejectCode) -> None:
        """For what is wrong with its key."""
        self.refusal = code, f"key {', '.join(self.key or ())} {REFUSALS[code]}", f"its key {REFUSALS[code]}"


def keyed_entry(run: Run, destination: PostingDestination, ticket: Ticket) -> Entry:
    """The intent to post a document with a key."""
    rows, first = [*ticket.rows, *ticket.twins], ticket.rows[0].trace
    entry: Entry = {
        "id": ticket.entry_id or "",
        "state": "in_doubt",
        "run": run.parts.context.run_id,
        "file": first.file,
    }
    entry["key"] = run.parts.stored_key(ticket.key or ())
    entry["payloads"] = [ticket.payload or digest(destination.content(ticket.records))]
    entry["rows"] = likes_of(run, ticket, rows)
    entry["closes"] = [row.trace.id for row in rows if row.trace.id]
    if first.source:
        entry["source"] = first.source
    if first.fix:
        entry["read"] = first.fix.run
    if not rows[0].place and any(row.trace.file != first.file for row in rows):  # all children are read together
        entry["split"], entry["files"] = True, sorted({row.trace.file for row in rows})
    if ticket.update is None:
        entry["like"] = loose_key(ticket.key or ())
        entry["payload_like"] = digest(loose_value(destination.content(ticket.records)))
    return entry


def likes_of(run: Run, ticket: Ticket, rows: list[Staged]) -> list[str]:
    """The hashes by which the ticket's entry knows rows. A row and a retry's fix of it are the same."""
    fixed = run.ledger.fixed_rows_of(ticket.entry_id or "")
    return [fixed.get(like := run.tracer.like_of(row.trace), like) for row in rows]


def records_of(rows: list[Staged]) -> list[Record]:
    return [nested(rows)] if rows[0].place else [row.record for row in rows if row.record is not None]


def why_held(rows: list[Staged]) -> tuple[RejectCode, str, str | None]:
    """For the sound rows of a document that has others. They wait with those, if nothing else is wrong."""
    rejects = [(row.trace.source or "one of its rows", row.reject) for row in rows if row.reject]
    if bad := next((source for source, reject in rejects if reject.code != "waiting"), None):
        return "held_back", f"its document is held back, as {bad} is rejected", "its document has a bad row"
    return "waiting", f"its document waits, as {rejects[0][0]} does", rejects[0][1].cause


def with_twins(tickets: list[Ticket]) -> list[Ticket]:
    """A line that repeats the one before it under its key, in the same file, shares that one's fate."""
    kept: list[Ticket] = []
    for ticket in tickets:
        last = kept[-1] if kept else None
        if last and last.payload == ticket.payload and last.rows[0].trace.file == ticket.rows[0].trace.file:
            last.twins += ticket.rows
        else:
            kept.append(ticket)
    return kept
