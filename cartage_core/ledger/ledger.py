"""What has been posted, and what may have been."""

from __future__ import annotations

import secrets
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import IO, Any, Unpack, cast

import orjson

from cartage_core.errors import CartageError, ResendUnconfirmed
from cartage_core.ledger import index
from cartage_core.ledger.database import Database, as_json
from cartage_core.ledger.entries import RELEASED, Entry, Facts, State, as_replaced, rows_in, was_read_since
from cartage_core.ledger.index import Bookmark, Index, index_name
from cartage_core.ledger.log import LEDGER, LEDGER_VERSION, FileLog, Log, NoLog, open_log
from cartage_core.ledger.version_1 import upgraded
from cartage_core.records import in_chunks
from cartage_core.state.checkpoint import STATE
from cartage_core.state.folder import StateFolder
from cartage_core.state.lock import LockCheck, locked

_ENTRIES_PER_LINE = 1000
_FORMS = """
    CREATE TEMP VIEW forms AS
    SELECT row AS form, * FROM entries WHERE row IS NOT NULL AND state != 'closed'
    UNION ALL SELECT fixed_row, * FROM entries WHERE fixed_row != row AND state != 'closed'
    UNION ALL SELECT respelt, * FROM entries
    WHERE respelt IS NOT NULL AND respelt NOT IN (row, coalesce(fixed_row, '')) AND state != 'closed'
"""
"""Each spelling under which a row of a load is known."""


class Ledger:
    """The entries and facts of one route in one environment.

    Its log in the state store is the truth. That is read into a database, which only this package queries.
    """

    def __init__(self, folder: StateFolder) -> None:
        self.folder = folder
        self.facts: Facts = {"key": [], "loads": {}, "unfinished": []}
        self.exists = self.is_version_1 = False
        self.is_stored = True  # if not, the account has its loaded rows among the counts of their files
        self.database = Database()
        self._index: Index
        self._index_file: str | None = None  # the name that the snapshot gives it, even if another process has it
        self._in_snapshot = self._in_log = 0  # entries
        self._log: Log | None = None
        self._claimed = self._is_rewritten = False
        self._unwritten: Facts = {}

    def entry(self, entry_id: str) -> Entry | None:
        found = self.database.first("SELECT entry FROM entries WHERE id = ?", entry_id)
        return orjson.loads(found[0]) if found else None

    def entries(self, state: State | None = None) -> Iterator[Entry]:
        """In the order in which they were written."""
        return self.select(f"state = '{state}'" if state else "true")

    def posted(self, *states: State) -> Iterator[Entry]:
        """An entry for each document or row that was posted, less those that only mark a retried row."""
        return self.select("owner IS NULL AND (" + " OR ".join(f"state = '{state}'" for state in states) + ")")

    def count(self, state: State) -> int:
        """How many documents or rows `posted` gives."""
        return self._total("entries", "is_posted AND state = ?", state)

    def rows_loaded(self) -> int:
        """Also those whose entries have been dropped, and those whose update is in doubt."""
        rows = self._total("rows", "state != 'in_doubt'")
        replaced = sum(rows_in(one["before"]) for one in self.entries("in_doubt") if "before" in one and "nth" in one)
        return rows + replaced + self.facts.get("retired", 0)

    def rows_in_doubt(self) -> int:
        return sum(map(rows_in, self.entries("in_doubt")))

    def closed_rows(self, since: str) -> Iterator[tuple[str, str, State]]:
        """The id of each unloaded row that an entry has taken over, with that entry's run and state."""
        sql = "SELECT value, run, state FROM entries, json_each(closes) WHERE run >= ? AND closes IS NOT NULL"
        yield from self.database.query(sql, since)
        for before in [entry["before"] for entry in self.entries("in_doubt") if "before" in entry]:
            yield from ((row_id, before["run"], before["state"]) for row_id in before.get("closes", ()))

    def settled_before(self) -> str:
        """A run id below which `closed_rows` will never give anything new."""
        (newest,) = self.database.first("SELECT max(run) FROM entries WHERE closes IS NOT NULL")
        doubts = [one["run"] for entry in self.entries("in_doubt") for one in (entry, entry.get("before", entry))]
        return min([f"{newest}~" if newest else "", *doubts])

    def keys_without_rows(self) -> Iterator[Entry]:
        """Loaded keys as version 1 wrote them."""
        return self.select("lacks_rows = 1")

    def updates_of(self, entry_id: str) -> list[Entry]:
        """All that is loaded under a key, oldest first, each as it stands once a later one has replaced it."""
        current = self.entry(entry_id)
        if current and current["state"] == "in_doubt":
            current = current.get("before")
        if current is None:
            return []
        earlier = self.select("owner = ? AND row IS NULL", entry_id) if current.get("nth") else ()
        return [*sorted(earlier, key=lambda update: update.get("nth", 0)), as_replaced(current)]

    def fixed_rows_of(self, entry_id: str) -> dict[str, str]:
        """For each row that a retry has changed under a key: its `like` in the source, by its `like` as fixed."""
        return dict(
            self.database.query(
                "SELECT fixed_like, like FROM entries WHERE owner = ? AND fixed_like IS NOT NULL", entry_id
            )
        )

    def loaded_fixes(self, file: str, row: str) -> set[str]:
        """The hash of each fixed row that was loaded in place of this row of the file."""
        files, where = self.files_in_load_of(file), "row = ? AND state = 'loaded' AND fixed_row IS NOT NULL"
        return {entry["fixed_row"] for entry in self.select(where, row) if entry["file"] in files}

    @property
    def size(self) -> int:
        return self._total("entries", "true")

    @property
    def knows_rows(self) -> bool:
        """Whether any entry stands for a source row, and not for a key."""
        return self.database.first("SELECT 1 FROM entries WHERE row IS NOT NULL") is not None

    def created_keys(self) -> dict[tuple[str, ...], dict[str, str]]:
        """What was created for each key. Only confirmed documents count."""
        entries = self.select("state = 'loaded' AND row IS NULL")
        return {tuple(entry["key"]): entry.get("created", {}) for entry in entries}

    def released(self) -> Iterator[Entry]:
        """What remains of each released document: its `key`, and what it had `created`."""
        return self.select("owner = ?", RELEASED)

    def released_numbers(self) -> list[dict[str, str]]:
        """The created keys of the documents that a person has released. A search is not to find those."""
        return [entry["created"] for entry in self.released()]

    def load_of(self, file: str) -> str:
        """The file that a fixed copy is a copy of. Any other file is a load of its own."""
        return self.facts["loads"].get(file, file)

    def files_in_load_of(self, file: str) -> set[str]:
        load = self.load_of(file)
        return {load, file, *(member for member, its_load in self.facts["loads"].items() if its_load == load)}

    def files_with_loaded_rows(self) -> list[str]:
        sql = "SELECT DISTINCT file FROM entries WHERE state = 'loaded' AND row IS NOT NULL"
        return [file for (file,) in self.database.query(sql)]

    def rows_outside(self, files: Collection[str]) -> int:
        """How many loaded rows are in none of `files` any more."""
        where = (
            "row IS NOT NULL AND owner IS NULL AND (state = 'closed' OR file NOT IN (SELECT value FROM json_each(?)))"
        )
        return int(self.database.first(f"SELECT count(*) FROM entries WHERE {where}", as_json(files))[0])

    def posted_since(self, row: str, run: str) -> Entry | None:
        """An entry for a source row with this hash, made by a later run than `run`, and not by a retry."""
        later = self.select("row = ? AND +run > ?", row, run)
        return next((entry for entry in later if was_read_since(entry, entry["run"])), None)

    def resend_warning(self, *, confirmed: bool = True) -> str | None:
        """What starting over would send again. Raises if that creates documents and is not `confirmed`."""
        folder, known, creates = self.folder, self.count("loaded") + self.count("closed"), self.facts.get("creates")
        # The ledger may know nothing of loads that have ended, or that Cartage 0.5 made, so state counts as well.
        if not known and not (creates and folder.store.get(folder.key(STATE)) is not None):
            return None
        what = f"{known:,} loaded records" if known else "all loaded records"
        warning = f"{what} of {folder.run_name} would be sent again"
        warning += ", each creating a second document" if creates else ""
        if creates and not confirmed:
            raise ResendUnconfirmed(warning)
        return warning

    def select(self, where: str, *values: Any) -> Iterator[Entry]:
        """For the queries of this package."""
        rows = self.database.query(f"SELECT entry FROM entries WHERE {where} ORDER BY rowid", *values)
        return (orjson.loads(entry) for (entry,) in rows)

    def write(self, entries: Sequence[Entry] = (), *, durable: bool = True, **facts: Unpack[Facts]) -> None:
        """Record entries and facts, all or none of them."""
        if self._log is not None:
            self.claim()
            line = {"entries": entries, "facts": facts} if facts else {"entries": entries}
            self._in_log += len(entries)
            self._log.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE), durable)
        self._apply(entries, facts)

    def flush(self) -> None:
        """Make every write durable, before anything else is stored that relies on it."""
        if self._log is not None:
            self._log.flush()

    def write_many(self, entries: Iterable[Entry]) -> None:
        """For more than fit in memory. `entries` may come from a query of this ledger."""
        with tempfile.TemporaryFile() as waiting:
            waiting.writelines(orjson.dumps(some) + b"\n" for some in in_chunks(entries, 20 * _ENTRIES_PER_LINE))
            waiting.seek(0)
            for line in waiting:
                self.write(orjson.loads(line))

    def rewrite(self, change: Callable[[Entry], list[Entry]], **facts: Unpack[Facts]) -> None:
        """Put what `change` makes of each entry in its place. The log follows all at once, at `claim`."""
        self.database.execute("CREATE TABLE former AS SELECT entry FROM entries ORDER BY rowid")
        self.database.execute("DELETE FROM entries")
        for rows in in_chunks(self.database.query("SELECT entry FROM former"), _ENTRIES_PER_LINE):
            self._apply([new for (entry,) in rows for new in change(orjson.loads(entry))], {})
        self.database.execute("DROP TABLE former")
        self.facts |= facts
        self._is_rewritten = self.exists

    def describe(self, facts: Facts) -> None:
        """Facts that are stored along with the first write, so that a run with nothing to record writes nothing."""
        self._unwritten = cast(Facts, {name: fact for name, fact in facts.items() if self.facts.get(name) != fact})
        self.facts |= facts

    def claim(self) -> None:
        """Become the log's only writer, and create it if need be."""
        with self.database.mutex:
            if self._log is None or self._claimed:
                return
            if not self.exists:
                self._log.compact(self._snapshot)
            self._log.claim()
            self.exists = self._claimed = True
            if self._is_rewritten:
                self._log.compact(self._snapshot)
            if self._unwritten:
                self.write(**self._unwritten)

    @contextmanager
    def diverted(self, folder: StateFolder) -> Iterator[None]:
        """Inside, this is the ledger of another, empty `folder`. After that it stores nothing more.

        Its own log stays as it was, for `replace_log` to bring up to date.
        """
        own, self.folder = self.folder, folder
        self._log, self._claimed = NoLog(), False
        try:
            yield
            if self.exists:
                self._store_copy(folder.key(LEDGER))
        finally:
            self.folder, self._log, self._claimed = own, None, False

    def archive(self, name: str) -> str:
        """Copy the ledger aside, and keep only the entries in doubt. Returns where the copy is.

        The log follows at `claim`, so that a run which stops before it sends anything has changed nothing.
        """
        key = self.folder.key(f"ledger-archive/{name}.jsonl")
        if self._log is not None:
            self._store_copy(key)
        self.database.execute("DELETE FROM entries WHERE state != 'in_doubt'")
        doubts = list(self.entries())
        for entry in doubts:
            entry.pop("before", None)
            entry.pop("resends", None)
        self._apply(doubts, {"loads": {}, "unfinished": [], "retired": 0})
        self.is_version_1 = False
        self._is_rewritten = True
        return self.folder.store.url(key)

    def _total(self, column: str, where: str, *values: Any) -> int:
        return int(self.database.first(f"SELECT sum({column}) FROM totals WHERE {where}", *values)[0])

    def _apply(self, entries: Sequence[Entry], facts: Facts) -> None:
        with self.database.mutex:
            self.facts |= facts
            self._index.put(entries)

    def _snapshot(self, file: IO[bytes], more: dict[str, Any]) -> None:
        header = {"version": LEDGER_VERSION, "count": self.size, "facts": self.facts, **more}
        name = {"snapshot": secrets.token_hex(8)} if self.size >= index.KEPT_FROM else {}
        file.write(orjson.dumps(header | name) + b"\n")
        for rows in in_chunks(self.database.query("SELECT entry FROM entries ORDER BY rowid"), _ENTRIES_PER_LINE):
            file.write(b'{"entries":[' + b",".join(entry for (entry,) in rows) + b"]}\n")

    def _store_copy(self, key: str) -> None:
        with tempfile.TemporaryFile() as copy:
            self._snapshot(copy, {})
            copy.seek(0)
            self.folder.store.put(key, copy)

    def _read(self, log: Log) -> None:
        lines = log.lines()
        if first := next(lines, None):
            self._read_header(*first, log)
        else:
            self._index = Index(self.database, None)
        for name, data in lines:
            line = self.folder.parse(name, data, LEDGER_VERSION)
            try:
                self._apply(entries := line.get("entries", ()), line.get("facts", {}))
            except (KeyError, TypeError, sqlite3.ProgrammingError):
                raise self.folder.damaged(name, "a line is not part of a ledger") from None
            self._in_log += len(entries)
        if self._in_log < self._in_snapshot:
            raise self.folder.damaged(LEDGER, f"it holds {self._in_log:,} of its {self._in_snapshot:,} entries")
        self._index.complete(Bookmark(log.position if isinstance(log, FileLog) else "", self._in_log, self.facts))
        self.database.execute(_FORMS)
        if self.is_version_1:
            self.rewrite(upgraded)

    def _read_header(self, name: str, data: bytes, log: Log) -> None:
        """Where the index has followed this log before, the log skips what that has."""
        header = self.folder.parse(name, data, LEDGER_VERSION)
        if name != LEDGER:
            raise self.folder.damaged(LEDGER, "it is missing")
        if not isinstance(header.get("count"), int) or not isinstance(header.get("facts", {}), dict):
            raise self.folder.damaged(name, "a line is not part of a ledger")
        self.exists, self.is_version_1, self._in_snapshot = True, header.get("version") == 1, header["count"]
        self.facts |= header.get("facts", {})
        self._index_file = index_name(header.get("snapshot")) if isinstance(log, FileLog) else None
        path = self.folder.store.path(self.folder.key(self._index_file)) if self._index_file else None
        self._index = Index(self.database, path)
        if (bookmark := self._index.bookmark) and cast(FileLog, log).skip_to(bookmark.position):
            self._in_log, self.facts = bookmark.entries, bookmark.facts.copy()
        elif bookmark:
            self._index.clear()

    def _needs_compacting(self) -> bool:
        """With an index, only once the log has doubled: writing it anew would cost more than the run."""
        return not self._index_file or self._is_rewritten or self._in_log >= 2 * self._in_snapshot


@contextmanager
def open_ledger(folder: StateFolder, check: LockCheck | None = None, *, stored: bool = True) -> Iterator[Ledger]:
    """With the lock's `check` the ledger can be written; without, writes last only as long as it is open.

    One that is not `stored` also starts empty.
    """
    ledger = Ledger(folder)
    ledger.is_stored = stored
    log = open_log(folder, check or (lambda: None)) if stored else NoLog()
    is_large = False
    try:
        with closing(ledger.database), closing(log):
            ledger._read(log)
            ledger._log = log if check and stored else None
            try:
                yield ledger
            finally:
                is_large = ledger._claimed and (bool(ledger._index_file) or ledger.size >= index.KEPT_FROM)
                if ledger._claimed and ledger._needs_compacting():
                    with suppress(CartageError, OSError):  # the log is whole without it, and the next run compacts
                        log.compact(ledger._snapshot)
    finally:
        if is_large and isinstance(log, FileLog):
            with suppress(CartageError, OSError, sqlite3.Error):
                _renew_index(folder)


def _renew_index(folder: StateFolder) -> None:
    """Whoever has written brings the index up to date, so that the next `status` is quick, and removes older ones."""
    with open_ledger(folder) as ledger:
        current = ledger._index_file
    for path in folder.store.path(folder.key(LEDGER)).parent.glob(f"{index.PREFIX}*"):
        if not (current and path.name.startswith(current)):
            path.unlink()


@contextmanager
def locked_ledger(folder: StateFolder, purpose: str) -> Iterator[Ledger]:
    """For a person's change between runs."""
    with locked(folder, purpose) as check, open_ledger(folder, check) as ledger:
        yield ledger
