"""What has been posted, and what may have been.

The journal is the truth. It is read into a nameless SQLite database, so that its size costs disk and not memory,
and so that a run can join its own rows against it.
"""

from __future__ import annotations

import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import IO, Any, Literal, NotRequired, TypedDict

import orjson

from cartage_core.errors import CartageError
from cartage_core.ledger.log import LEDGER, FileJournal, JournalFile, SegmentJournal
from cartage_core.records import in_chunks
from cartage_core.state.folder import VERSION, StateFolder
from cartage_core.state.lock import Check

_ENTRIES_PER_LINE = 1000


class Entry(TypedDict):
    """A document with a `key`, or one source row. Beside hashes it holds keys only.

    `closed` is a row of a finished load, kept for its created keys. `gone` deletes the entry.
    """

    id: str
    state: Literal["loaded", "in_doubt", "closed", "gone"]
    run: NotRequired[str]
    source: NotRequired[str]  # file:line when it was sent
    created: NotRequired[dict[str, str]]
    key: NotRequired[list[str]]
    payloads: NotRequired[list[str]]  # hashes of what was posted under the key in one run; the last is current
    last_row: NotRequired[str]  # hash of the row that the last of several payloads came from
    before: NotRequired[Entry]  # what an update in doubt replaces
    file: NotRequired[str]
    held_by: NotRequired[list[str]]  # the files that have the row now, where that is not just `file`
    row: NotRequired[str]  # hash of the row as read
    part: NotRequired[int]  # which record, where steps made several of the row
    fixed_row: NotRequired[str]  # hash of the row as it was retried
    reject: NotRequired[str]  # the id that the retry closed
    of: NotRequired[str]  # the keyed document that a retried row went into


class Ledger:
    """`facts` are about the ledger as a whole: its scope, its key fields, and which files belong to one load."""

    def __init__(self, folder: StateFolder) -> None:
        self.folder = folder
        self.facts: dict[str, Any] = {}
        self.exists = False
        self.db = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self.db.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA cache_size = -100000; BEGIN;
            CREATE TABLE entries (id TEXT PRIMARY KEY, state, file, row, part, fixed_row, held_by, run, entry);
        """)
        self._journal: JournalFile | None = None
        self._mutex = threading.RLock()
        self._claimed = self._emptied = False
        self._unwritten: dict[str, Any] = {}

    def query(self, sql: str, *values: Any) -> Iterator[Any]:
        """Rows of a query, safe beside the threads that write."""
        with self._mutex:
            cursor = self.db.execute(sql, values)
        while True:
            with self._mutex:
                rows = cursor.fetchmany(500)
            if not rows:
                return
            yield from rows

    def execute(self, sql: str, *values: Any) -> None:
        with self._mutex:
            self.db.execute(sql, values)

    def entries(self, where: str = "true", *values: Any) -> Iterator[Entry]:
        rows = self.query(f"SELECT entry FROM entries WHERE {where} ORDER BY rowid", *values)
        return (orjson.loads(entry) for (entry,) in rows)

    def entry(self, entry_id: str) -> Entry | None:
        return next(self.entries("id = ?", entry_id), None)

    def count(self, where: str = "true", *values: Any) -> int:
        return int(next(self.query(f"SELECT count(*) FROM entries WHERE {where}", *values))[0])

    def records(self, state: str) -> int:
        """Entries in `state`, less those that only mark the rows of a retried document."""
        return self.count(
            "state = ? AND (fixed_row IS NULL OR json_extract(CAST(entry AS TEXT), '$.of') IS NULL)", state
        )

    def posted_since(self, row: str, run: str) -> Entry | None:
        """An entry for a source row with this hash, made by a later run than `run`."""
        self.execute("CREATE INDEX IF NOT EXISTS entries_by_row ON entries (row)")
        return next(self.entries("row = ? AND run > ? AND fixed_row IS NULL", row, run), None)

    def write(self, entries: Sequence[Entry] = (), *, durable: bool = True, **facts: Any) -> None:
        """Record entries and facts, all or none of them."""
        if self._journal is not None:
            self.claim()
            line = {"entries": entries, "facts": facts} if facts else {"entries": entries}
            self._journal.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE), durable)
        self._apply(entries, facts)

    def describe(self, facts: dict[str, Any]) -> None:
        """Facts that are stored along with the first write, so that a run with nothing to record writes nothing."""
        self._unwritten = {name: value for name, value in facts.items() if self.facts.get(name) != value}
        self.facts |= facts

    def write_many(self, entries: Iterable[Entry]) -> None:
        """For more than fit in memory. `entries` may come from a query of this ledger."""
        with tempfile.TemporaryFile() as spool:
            spool.writelines(orjson.dumps(some) + b"\n" for some in in_chunks(entries, 20 * _ENTRIES_PER_LINE))
            spool.seek(0)
            for line in spool:
                self.write(orjson.loads(line))

    def claim(self) -> None:
        """Become the journal's only writer, and create it if need be."""
        with self._mutex:
            if self._journal is not None and not self._claimed:
                if not self.exists:
                    self._journal.compact(self._snapshot)
                self._journal.claim()
                self.exists = self._claimed = True
                if self._emptied:
                    self._journal.compact(self._snapshot)
                if self._unwritten:
                    self.write(**self._unwritten)

    def archive(self, name: str) -> str:
        """Copy the ledger aside, and keep only the entries in doubt. Returns where the copy is.

        The journal follows at `claim`, so that a run which stops before it sends anything has changed nothing.
        """
        key = self.folder.key(f"ledger-archive/{name}.jsonl")
        if self._journal is not None:
            with tempfile.TemporaryFile() as copy:
                self._snapshot(copy, {})
                copy.seek(0)
                self.folder.store.put(key, copy)
        self.db.execute("DELETE FROM entries WHERE state != 'in_doubt'")
        self._apply([_without_before(entry) for entry in self.entries()], {"loads": {}, "unfinished": []})
        self._emptied = True
        return self.folder.store.url(key)

    def compact(self) -> None:
        if self._journal is not None:
            self.claim()
            self._journal.compact(self._snapshot)

    def _apply(self, entries: Sequence[Entry], facts: dict[str, Any]) -> None:
        rows = [_columns(entry) for entry in entries if entry["state"] != "gone"]
        with self._mutex:
            self.facts |= facts
            self.db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            if len(rows) < len(entries):
                gone = [(entry["id"],) for entry in entries if entry["state"] == "gone"]
                self.db.executemany("DELETE FROM entries WHERE id = ?", gone)

    def _snapshot(self, file: IO[bytes], more: dict[str, Any]) -> None:
        file.write(orjson.dumps({"version": VERSION, "count": self.count(), "facts": self.facts, **more}) + b"\n")
        for rows in in_chunks(self.query("SELECT entry FROM entries ORDER BY rowid"), _ENTRIES_PER_LINE):
            file.write(b'{"entries":[' + b",".join(entry for (entry,) in rows) + b"]}\n")

    def _read(self, journal: JournalFile) -> None:
        expected = seen = 0
        for name, data in journal.lines():
            line = self.folder.parse(name, data)
            try:
                if not self.exists and name != LEDGER:
                    raise self.folder.damaged(LEDGER, "it is missing")
                expected, self.exists = expected if self.exists else line["count"], True
                self._apply(entries := line.get("entries", ()), line.get("facts", {}))
            except (KeyError, TypeError, sqlite3.ProgrammingError):
                raise self.folder.damaged(name, "a line is not part of a ledger") from None
            seen += len(entries)
        if seen < expected:
            raise self.folder.damaged(LEDGER, f"it holds {seen:,} of its {expected:,} entries")


@contextmanager
def open_ledger(folder: StateFolder, check: Check | None = None, *, stored: bool = True) -> Iterator[Ledger]:
    """With the lock's `check` the ledger can be written; without, writes last only as long as it is open.

    One that is not `stored` also starts empty.
    """
    ledger = Ledger(folder)
    with closing(ledger.db), closing(_journal_of(folder, check or (lambda: None))) as journal:
        if stored:
            ledger._read(journal)
        ledger._journal = journal if check and stored else None
        try:
            yield ledger
        finally:
            if ledger._claimed:
                with suppress(CartageError, OSError):  # the journal is whole without it, and the next run compacts
                    ledger.compact()


def _columns(entry: Entry) -> tuple[Any, ...]:
    get = entry.get
    held_by = orjson.dumps(entry["held_by"]).decode() if "held_by" in entry else None
    of_row = get("file"), get("row"), get("part", 0), get("fixed_row"), held_by
    return entry["id"], entry["state"], *of_row, get("run"), orjson.dumps(entry)


def _without_before(entry: Entry) -> Entry:
    entry.pop("before", None)
    return entry


def _journal_of(folder: StateFolder, check: Check) -> JournalFile:
    return FileJournal(folder) if folder.store.capabilities.local else SegmentJournal(folder, check)
