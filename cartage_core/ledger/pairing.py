"""What a reconciliation keeps on disk: which entries it has met in the source, and the rows that it has read back."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator

from cartage_core.ledger.entries import Entry
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Trace
from cartage_core.records import Record


class MetEntries:
    """The entries whose documents are in the source. A `+` makes SQLite take the index of rows, and no other."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._database.execute("CREATE TABLE met (id PRIMARY KEY) WITHOUT ROWID")

    def add(self, entry: Entry) -> None:
        self._database.execute("INSERT OR IGNORE INTO met VALUES (?)", entry["id"])

    def ended(self, trace: Trace) -> Entry | None:
        """An entry that is not met yet, for this very row in a load that has ended."""
        where = "row = ? AND +file = ? AND part = ? AND state = 'closed' AND +owner IS NULL AND id NOT IN met"
        return next(self._ledger.select(where, trace.row, trace.file, trace.part or 0), None)

    def others(self) -> Iterator[Entry]:
        return self._ledger.select("owner IS NULL AND id NOT IN met")

    def has_twin_of(self, entry: Entry) -> bool:
        """Whether another run has posted the same row of the same file, and that entry is met."""
        where = "row = ? AND +file = ? AND part = ? AND +run != ? AND +id IN met"
        about = entry.get("row"), entry.get("file"), entry.get("part", 0), entry.get("run")
        return any(self._ledger.select(where, *about))


class FoundRows:
    """The rows of a table that is read back, by the values that documents are matched on."""

    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.database
        self._database.execute("CREATE TABLE found (match, content)")
        self._database.execute("CREATE INDEX found_by_match ON found (match)")

    def add(self, rows: Iterable[tuple[str, Record]]) -> None:
        self._database.execute_many("INSERT INTO found VALUES (?, ?)", [(one, pickle.dumps(row)) for one, row in rows])

    def matching(self, match: str) -> dict[int, Record]:
        """By their numbers."""
        rows = self._database.query("SELECT rowid, content FROM found WHERE match = ? ORDER BY rowid", match)
        return {number: pickle.loads(content) for number, content in rows}

    def remove(self, numbers: Iterable[int]) -> None:
        self._database.execute_many("DELETE FROM found WHERE rowid = ?", [(number,) for number in numbers])
