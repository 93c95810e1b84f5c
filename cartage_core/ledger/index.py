"""The table of a ledger's entries. For a large ledger in a local folder, it is kept in a file between runs.

That file is a copy of the log up to some line, and may be deleted at any time. What a run changes in it is rolled back
when the run ends, and comes back only by way of the log. So it never says what the log does not.
"""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from cartage_core.ledger.database import Database, as_json
from cartage_core.ledger.entries import Entry, Facts, rows_in

PREFIX = "ledger-index-"
KEPT_FROM = 3000
"""How many entries a snapshot must have to get such a file. Fewer are read in a few milliseconds."""

_LAYOUT = 2  # part of the file's name, so that a release with other tables makes its own
_TABLES = [
    """CREATE TABLE stored.entries (id TEXT PRIMARY KEY, state, run, owner, rows, closes, file, like, lacks_rows,
                                    row, part, fixed_row, fixed_like, respelt, held_by, mark, created, entry)""",
    "CREATE TABLE stored.totals (state, is_posted, entries, rows, PRIMARY KEY (state, is_posted))",
    "CREATE TABLE stored.bookmark (position, entries, facts)",
]
# Each column, with the entries for which it is indexed.
_INDEXES = {
    "owner": "owner IS NOT NULL",
    "state": "state = 'in_doubt'",
    "run": "closes IS NOT NULL",
    "file": "file IS NOT NULL",
    "like": "row IS NULL",
    "lacks_rows": "lacks_rows = 1",
    "row": "row IS NOT NULL",
    "fixed_row": "fixed_row IS NOT NULL",
    "respelt": "respelt IS NOT NULL",
    "held_by": "held_by IS NOT NULL",
    "mark": "mark IS NOT NULL",
    "created": "created IS NOT NULL",
}
_COUNT = """
    CREATE TRIGGER stored.count_{event} AFTER {event} ON entries BEGIN
        UPDATE totals SET entries = entries {sign} 1, rows = rows {sign} {entry}.rows
        WHERE state = {entry}.state AND is_posted = ({entry}.owner IS NULL);
    END"""
_TOTALS = """
    INSERT INTO totals SELECT value, is_posted, coalesce(entries, 0), coalesce(rows, 0)
    FROM json_each('["loaded", "in_doubt", "closed"]') JOIN (SELECT 0 AS is_posted UNION SELECT 1)
    LEFT JOIN (SELECT state AS value, owner IS NULL AS is_posted, count(*) AS entries, sum(rows) AS rows
               FROM entries GROUP BY 1, 2) USING (value, is_posted)"""


class Bookmark(NamedTuple):
    """How far the table has followed the log."""

    position: str
    entries: int  # that the log has up to there, also those that later ones have replaced
    facts: Facts


class Index:
    """Attaches the table to the database: from the file at `path` if that can be had, and else empty."""

    def __init__(self, database: Database, path: Path | None) -> None:
        self._database = database
        self.bookmark = self._open(path) if path else None
        if self.bookmark is None and not database.has_attached:
            database.attach("")
        if self.bookmark is None:
            self.clear()

    def clear(self) -> None:
        """Its indexes and totals wait for `complete`, as building them at once is quicker."""
        self.bookmark = None
        for name in ("entries", "totals", "bookmark"):
            self._database.execute(f"DROP TABLE IF EXISTS stored.{name}")
        for statement in _TABLES:
            self._database.execute(statement)

    def put(self, entries: Sequence[Entry]) -> None:
        rows = [_columns(entry) for entry in entries if entry["state"] != "gone"]
        self._database.execute_many("INSERT OR REPLACE INTO entries VALUES (?" + ", ?" * 17 + ")", rows)
        if len(rows) < len(entries):
            gone = [(entry["id"],) for entry in entries if entry["state"] == "gone"]
            self._database.execute_many("DELETE FROM entries WHERE id = ?", gone)

    def complete(self, bookmark: Bookmark) -> None:
        """The log has been read to its end. Nothing that is put after this outlasts the database."""
        if self.bookmark is None:
            for column, where in _INDEXES.items():
                self._database.execute(f"CREATE INDEX stored.entries_by_{column} ON entries ({column}) WHERE {where}")
            self._database.execute(_TOTALS)
            self._database.execute(_COUNT.format(event="INSERT", sign="+", entry="new"))
            self._database.execute(_COUNT.format(event="DELETE", sign="-", entry="old"))
        if bookmark != self.bookmark:
            position, entries, facts = bookmark
            self._database.execute(
                "REPLACE INTO bookmark (rowid, position, entries, facts) VALUES (1, ?, ?, ?)",
                position,
                entries,
                orjson.dumps(facts),
            )
        self._database.commit()

    def _open(self, path: Path) -> Bookmark | None:
        """One process at a time has the file. Any other reads the whole log, as does one that may not write here."""
        try:
            self._database.attach(str(path))
            if self._database.first("SELECT 1 FROM stored.sqlite_master WHERE name = 'bookmark'") is None:
                return None
            position, entries, facts = self._database.first("SELECT * FROM bookmark")
            return Bookmark(position, entries, orjson.loads(facts))
        except sqlite3.DatabaseError as error:
            self._database.detach()
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with suppress(OSError):
                    path.unlink()
            return None


def index_name(snapshot: object) -> str | None:
    """Of the file for the snapshot with that name, if it has one."""
    return f"{PREFIX}{snapshot}-{_LAYOUT}.sqlite" if re.fullmatch("[0-9a-f]{16}", str(snapshot)) else None


def created_text(created: Mapping[str, str]) -> str:
    """The keys of a document in the system, as the column `created` has them."""
    return orjson.dumps(dict(created), option=orjson.OPT_SORT_KEYS).decode()


def _columns(entry: Entry) -> tuple[Any, ...]:
    get = entry.get
    held_by = as_json(entry["held_by"]) if "held_by" in entry else None
    closes = as_json(entry["closes"]) if "closes" in entry else None
    lacks_rows = entry["state"] == "loaded" and "row" not in entry and "rows" not in entry
    about = entry["id"], entry["state"], get("run"), get("of"), rows_in(entry), closes, get("file"), get("like")
    of_row = get("row"), get("part", 0), get("fixed_row"), get("fixed_like"), get("respelt"), held_by
    claims = get("mark"), created_text(entry["created"]) if "created" in entry else None
    return *about, lacks_rows, *of_row, *claims, orjson.dumps(entry)
