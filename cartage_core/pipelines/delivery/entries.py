"""Ledger entries for source rows: how they are made, and when they move or go."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

from cartage_core.pipelines.trace import Trace
from cartage_core.records import Batch, Origin
from cartage_core.state.hashing import digest, row_digest
from cartage_core.state.ledger import Entry, Ledger

LEFT_ITS_FILE = """
    entries.row IS NOT NULL AND entries.state = 'loaded' AND entries.file IN (SELECT file FROM seen_files)
    AND NOT EXISTS (SELECT 1 FROM seen WHERE seen.file = entries.file AND seen.row IN (entries.row, entries.fixed_row))
"""


class Seen:
    """The hash of every row that a run has read, whatever the steps made of it."""

    def __init__(self, ledger: Ledger) -> None:
        self._db = ledger.db
        self._last: Origin | None = None
        self._db.execute("CREATE TABLE seen (file, row, PRIMARY KEY (file, row)) WITHOUT ROWID")
        self._db.execute("CREATE TABLE seen_files (file PRIMARY KEY)")

    def add(self, batch: Batch, made: Collection[str] = ()) -> None:
        """`made` are the hashes of records whose row a step hid."""
        origin, hashes = batch.origin, [*made, *(row_digest(fault.original or {}) for fault in batch.faults)]
        if origin.file:
            hashes += [] if origin is self._last else map(row_digest, origin.rows)
            self._db.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?)", ((origin.file, row) for row in hashes))
            self._db.execute("INSERT OR IGNORE INTO seen_files VALUES (?)", (origin.file,))
        self._last = origin

    def lacking(self) -> dict[str, int]:
        """For each file, how many of its loaded rows have left it."""
        return dict(self._db.execute(f"SELECT file, count(*) FROM entries WHERE {LEFT_ITS_FILE} GROUP BY file"))


def row_entry(trace: Trace, run_id: str, number: int, state: Any) -> Entry:
    entry: Entry = {"id": f"{_short(run_id)}-{number}", "state": state, "run": run_id}
    entry["file"], entry["row"] = trace.file, trace.row
    if trace.source:
        entry["source"] = trace.source
    if trace.part:
        entry["part"] = trace.part
    if trace.fix:
        entry["fixed_row"], entry["reject"] = row_digest(trace.original or {}), trace.fix.id
    return entry


@lru_cache(maxsize=8)
def _short(run_id: str) -> str:
    return digest(run_id)[:14]


def retire(ledger: Ledger, where: str, *values: Any) -> None:
    """Take loaded rows out of the load. Those that created something are kept for `ledger export`."""
    entries = ledger.entries(f"entries.state = 'loaded' AND entries.row IS NOT NULL AND {where}", *values)
    ledger.write_many(_retired(entry) for entry in entries)


def _retired(entry: Entry) -> Entry:
    return {**entry, "state": "closed"} if entry.get("created") else {"id": entry["id"], "state": "gone"}


def follow_renames(ledger: Ledger, renamed: Mapping[str, str]) -> None:
    """Entries go with their file to its new name. Doing this twice, after a run that did not advance, is harmless."""
    done = ledger.facts.get("renamed", {})
    if new_names := {old: new for new, old in renamed.items() if done.get(new) != old}:

        def moved() -> Iterator[Entry]:
            for old, new in new_names.items():
                for entry in ledger.entries("file = ?", old):
                    yield {**entry, "file": new}

        ledger.write(list(moved()), renamed=dict(renamed))
