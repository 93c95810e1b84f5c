"""Which files hold which loaded rows: what a run has read, set against the ledger.

An entry is held by the file that it was sent from. A fixed copy of that file holds it too, and a file from which the
row has gone lets go of it. Once state advances, an entry that no file holds is retired.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

import orjson

from cartage_core.ledger.entries import retire
from cartage_core.ledger.ledger import Entry, Ledger
from cartage_core.records import Batch, Origin
from cartage_core.state.hashing import row_digest

_TABLES = [
    "CREATE TABLE seen (file, row, PRIMARY KEY (file, row)) WITHOUT ROWID",
    "CREATE TABLE seen_files (file PRIMARY KEY)",
    """CREATE VIEW held AS SELECT holder.value AS file, state, row, fixed_row, entry
       FROM entries, json_each(coalesce(held_by, json_array(entries.file))) AS holder
       WHERE row IS NOT NULL AND state != 'closed'""",
    """CREATE VIEW lacking AS SELECT * FROM held
       WHERE state = 'loaded' AND file IN seen_files
       AND NOT EXISTS (SELECT 1 FROM seen WHERE seen.file = held.file AND seen.row IN (held.row, held.fixed_row))""",
]


class Holdings:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._last: Origin | None = None
        for statement in _TABLES:
            ledger.execute(statement)

    def add(self, batch: Batch, made: Collection[str] = ()) -> None:
        """Note every row as read, whatever the steps made of it. `made` are hashes of records whose row they hid."""
        origin, hashes = batch.origin, [*made, *(row_digest(fault.original or {}) for fault in batch.faults)]
        if origin.file:
            hashes += [] if origin is self._last else map(row_digest, origin.rows)
            self._ledger.db.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?)", ((origin.file, h) for h in hashes))
            self._ledger.execute("INSERT OR IGNORE INTO seen_files VALUES (?)", origin.file)
        self._last = origin

    def files(self) -> list[str]:
        return [file for (file,) in self._ledger.query("SELECT file FROM seen_files ORDER BY file")]

    def held(self) -> dict[str, int]:
        return dict(self._ledger.query("SELECT file, count(*) FROM held GROUP BY file"))

    def lacking(self) -> dict[str, int]:
        """For each file that was read, how many of its loaded rows have left it."""
        return dict(self._ledger.query("SELECT file, count(*) FROM lacking GROUP BY file"))

    def repeats(self, new: Collection[str], old: Collection[str]) -> dict[str, tuple[str, int]]:
        """For each of the `new` files, the `old` one whose loaded rows it repeats most, and how many."""
        if not new or not old:
            return {}
        sql = """
            WITH theirs AS MATERIALIZED (SELECT * FROM held WHERE file IN (SELECT value FROM json_each(?2))),
            forms AS (SELECT file, row FROM theirs UNION ALL SELECT file, fixed_row FROM theirs WHERE fixed_row != row)
            SELECT seen.file, forms.file, count(*) AS n
            FROM forms CROSS JOIN json_each(?1) AS new CROSS JOIN seen ON seen.file = new.value AND seen.row = forms.row
            GROUP BY 1, 2 ORDER BY n
        """
        found = self._ledger.query(sql, as_json(new), as_json(old))
        return {file: (other, repeated) for file, other, repeated in found}

    def take_hold(self) -> None:
        """Files take hold of the rows of their load that they have: a fixed copy's, or those that have come back."""
        loads = self._ledger.facts.get("loads", {})
        shared = {file for (file,) in self._ledger.query("SELECT DISTINCT file FROM entries WHERE held_by IS NOT NULL")}
        for file in self.files():
            load = loads.get(file, file)
            members = {load, file, *(member for member, its_load in loads.items() if its_load == load)}
            if len(members) > 1 or file in shared:
                where = """state = 'loaded' AND file IN (SELECT value FROM json_each(?1))
                    AND EXISTS (SELECT 1 FROM seen WHERE seen.file = ?2 AND seen.row IN (entries.row, fixed_row))"""
                entries = self._ledger.entries(where, as_json(members), file)
                self._ledger.write_many(_held_by(e, {*_holders(e), file}) for e in entries if file not in _holders(e))

    def let_go(self, file: str, *, of_everything: bool = False) -> None:
        rows = self._ledger.query(f"SELECT entry FROM {'held' if of_everything else 'lacking'} WHERE file = ?", file)
        entries: Iterator[Entry] = (orjson.loads(entry) for (entry,) in rows)
        self._ledger.write_many(_held_by(entry, {*_holders(entry)} - {file}) for entry in entries)

    def retire_what_has_left(self) -> None:
        for file in self.lacking():
            self.let_go(file)
        retire(self._ledger, "held_by = '[]'")


def as_json(names: Collection[str]) -> str:
    return orjson.dumps(sorted(names)).decode()


def _holders(entry: Entry) -> list[str]:
    return entry.get("held_by", [entry["file"]])


def _held_by(entry: Entry, files: set[str]) -> Entry:
    return {**entry, "held_by": sorted(files)}
