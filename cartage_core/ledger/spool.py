"""A run's records on disk, where they can be grouped and set against the ledger."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from cartage_core.ledger.database import as_json
from cartage_core.ledger.entries import Entry, was_read_since
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Trace, Tracer
from cartage_core.records import Record, without_source
from cartage_core.results import Reject
from cartage_core.state.hashing import digest
from cartage_core.state.spelling import loose_key

Key = tuple[str, ...]


class Place(NamedTuple):
    """Where a row stands in a document from several tables. A node numbers a row that can have children."""

    node: int
    parent: int
    children: tuple[str, ...]  # the tables that hang from its own


@dataclass(slots=True)
class Staged:
    """A record, or a row that a step rejected."""

    trace: Trace
    record: Record | None
    reject: Reject | None
    key: Key | None  # of a rejected row, as far as the steps had got
    group: str | None = None
    place: Place | None = None
    number: int = 0
    known: str | None = None  # what the ledger says of the row
    known_as: str | None = None  # the entry that says so

    def __reduce__(self) -> tuple[Any, ...]:
        """Several times quicker to pickle than a class with slots is by itself."""
        return Staged, _STAGED_FIELDS(self)

    def document(self, tracer: Tracer) -> str | None:
        """A hash that is equal for the rows of one document."""
        return tracer.seal(digest(self.group)) if self.group else None

    def document_keys(self, tracer: Tracer) -> list[str]:
        """Of a row that has a `place`: the hash by which its fix is found."""
        return [tracer.seal(_loose_group(self.group))] if self.group else []


_STAGED_FIELDS = attrgetter(*Staged.__slots__)


@dataclass(frozen=True)
class Respelling:
    """A new key that differs only in spelling from one that is loaded, or that another file of the run has."""

    row: Staged
    entry_id: str
    key: Key
    is_loaded: bool


class Spool:
    """The staged rows of one run, in the order of the source."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self.complete: Callable[[list[Staged]], list[Staged]] = lambda rows: rows  # is given each document
        columns = "file, row, part, rejected, grp, key, like, source, content"
        self._database.execute(f"CREATE TABLE staged (number INTEGER PRIMARY KEY, {columns})")
        self._database.execute("CREATE TABLE known (number INTEGER PRIMARY KEY, state, id)")
        self._database.execute("CREATE TABLE kept (number INTEGER PRIMARY KEY, content)")
        self._database.execute("CREATE TABLE groups (grp PRIMARY KEY, first, head, has_record) WITHOUT ROWID")

    def add(self, rows: list[Staged]) -> None:
        self._database.execute_many("INSERT INTO staged VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(_columns, rows))

    def regroup(self, number: int, group: str) -> None:
        self._database.execute("UPDATE staged SET grp = ? WHERE number = ?", group, number)

    def match_rows(self, refixed: Collection[str] = (), *, sends_changes: bool = False) -> None:
        """Pair the n-th of a file's identical rows with the n-th entry for that row in the file's load.

        A load is one file, or several that a person has declared the same. Of a row that two files of one load both
        hold and that is not loaded yet, the first is sent and the second is a `repeat`.

        Where a key is updated, only a row that lacks a retry's fix is paired. Any other is compared by its payload
        instead: it may have to be sent again.
        """
        facts = self._ledger.facts
        if facts["loads"] or self._ledger.knows_rows:
            # With a key, the entries for rows are those of retries, and hold in any file.
            self._database.define("load_of", lambda file: "" if facts["key"] else self._ledger.load_of(file))
            updates = bool(facts["key"]) and (sends_changes or not facts.get("creates"))
            self._database.execute(_STAGED_ROWS, as_json(refixed if updates else ()))
            self._database.execute(_RANKED)
            self._database.execute(_RANK, updates)
            self._database.execute(_MATCH, not facts["key"])

    def keys_read_anew(self, unchanged_since: Callable[[str], str | None]) -> list[Respelling]:
        """New keys on the very lines that loaded keys came from, in files whose bytes have not changed since."""
        found = []
        for entry in self._absent_keys():
            if (since := unchanged_since(entry["file"])) and was_read_since(entry, since):
                found += self._new_key_at(entry.get("source"), entry)
        return found

    def keys_corrected_anew(self, corrected: Mapping[str, str | None]) -> list[Respelling]:
        """New keys of rows that are loaded under quite another. `corrected` has the `_source` of rows, by `like`."""
        found = []
        for entry in self._absent_keys():
            for like in corrected.keys() & entry.get("rows", ()):
                found += self._new_key_at(corrected[like], entry)
        unlike = (one for one in found if loose_key(one.row.key or ()) != loose_key(one.key))
        return list({one.row.key: one for one in sorted(unlike, key=lambda one: one.row.number)}.values())

    def respellings(self) -> list[Respelling]:
        """Two spellings that stand together in one file are two keys, and are not among them."""
        self._index()
        found = []
        for number, entry_id, entry, other in self._database.query(_RESPELLINGS):
            stored: Entry | None = entry and orjson.loads(entry)
            key = tuple(stored["key"]) if stored else self._row(other).key or ()
            found.append(Respelling(self._row(number), entry_id, key, stored is not None))
        return found

    def in_two_spellings(self, *, keys: bool) -> Iterator[Staged]:
        """The rows of new documents whose group another row has in another spelling, or with `keys` whose key."""
        self._database.define("loose_group", lambda label: label and _loose_group(label))
        for exact, loose in [("grp", "loose_group(grp)"), *([("key", "like")] if keys else [])]:
            several = f"SELECT {loose} FROM staged GROUP BY 1 HAVING min({exact}) != max({exact})"
            where = f"WHERE {loose} IN ({several}) AND coalesce(key, '') NOT IN (SELECT id FROM entries)"
            yield from (row for row, _ in self._select("NULL", "", where))

    def respell(self, key: Key, entry_id: str) -> None:
        """Rows with that key belong to this entry."""
        self._database.execute("UPDATE staged SET key = ? WHERE key = ?", entry_id, digest(key))

    def loose_keys(self) -> set[str]:
        """All keys, less their spelling."""
        return {like for (like,) in self._database.query("SELECT DISTINCT like FROM staged WHERE like IS NOT NULL")}

    def has_row(self, row: str | None) -> bool:
        self._database.execute("CREATE INDEX IF NOT EXISTS staged_by_row ON staged (row)")
        return self._database.first("SELECT 1 FROM staged WHERE row = ?", row) is not None

    def rows_with_key(self, key: Key, file: str) -> int:
        """A child row has the key of its document."""
        self._index()
        self._database.execute("CREATE INDEX IF NOT EXISTS staged_by_group ON staged (grp) WHERE key IS NULL")
        return int(self._database.first(_ROWS_WITH_KEY, loose_key(key), file)[0])

    def later_records(self, key: Key, number: int, most: int) -> list[Staged]:
        """Those with the same key that come after a row."""
        self._index()
        where = f"WHERE key = ? AND number > ? AND NOT rejected ORDER BY number LIMIT {most}"
        return [row for row, _ in self._select("NULL", "", where, digest(key), number)]

    def rejected(self) -> Iterator[Staged]:
        return (row for row, _ in self._select("NULL", "", "WHERE rejected ORDER BY number"))

    def documents(self) -> Iterator[list[Staged]]:
        """In the order of the source; a group comes where its first row stood."""
        self._note_groups()
        rows = (row for row, _ in self._select("NULL", _WITH_GROUPS, "ORDER BY coalesce(first, number), number"))
        return self._as_documents(rows)

    def documents_by_key(self) -> Iterator[tuple[str | None, list[list[Staged]]]]:
        """Each entry's id with its documents, in their order. A document without a key comes alone."""
        key = "CASE WHEN grp IS NULL THEN key ELSE head END"
        self._note_groups()
        rows = self._select(key, _WITH_GROUPS, f"ORDER BY {key}, coalesce(first, number), number")
        for entry_id, found in groupby(rows, lambda both: both[1]):
            documents = self._as_documents(row for row, _ in found)
            if entry_id is None:
                yield from ((None, [document]) for document in documents)
            else:
                yield entry_id, list(documents)

    def keep(self, number: int, value: Any) -> None:
        self._database.execute("INSERT INTO kept VALUES (?, ?)", number, pickle.dumps(value))

    def kept(self) -> Iterator[Any]:
        """By their numbers."""
        return (
            pickle.loads(content) for (content,) in self._database.query("SELECT content FROM kept ORDER BY number")
        )

    def _as_documents(self, rows: Iterator[Staged]) -> Iterator[list[Staged]]:
        return (self.complete(list(group)) for _, group in groupby(rows, lambda row: row.group or row.number))

    def _absent_keys(self) -> Iterator[Entry]:
        """The entries that came from files of this run, and whose key no row has now."""
        self._index()
        self._database.execute(_KNOWN_SPELLINGS)
        return self._ledger.select(_ABSENT_KEYS)

    def _new_key_at(self, source: str | None, entry: Entry) -> list[Respelling]:
        """The first record from that line whose key the ledger lacks, if there is one."""
        self._database.execute("CREATE INDEX IF NOT EXISTS staged_by_source ON staged (source)")
        sql = "SELECT number FROM staged WHERE source = ? AND NOT rejected AND key NOT IN (SELECT id FROM entries)"
        staged = self._database.first(sql, source)
        return [Respelling(self._row(staged[0]), entry["id"], tuple(entry["key"]), is_loaded=True)] if staged else []

    def _note_groups(self) -> None:
        """Each group's first row, and the key of its first record. A subquery would get too small a cache for that."""
        self._database.execute("DELETE FROM groups")
        self._database.execute(_NOTE_GROUPS)

    def _index(self) -> None:
        self._database.execute("CREATE INDEX IF NOT EXISTS staged_by_key ON staged (key)")
        self._database.execute("CREATE INDEX IF NOT EXISTS staged_by_like ON staged (like, file)")

    def _row(self, number: int) -> Staged:
        return next(self._select("NULL", "", "WHERE number = ?", number))[0]

    def _select(self, more: str, join: str, rest: str, *values: Any) -> Iterator[tuple[Staged, Any]]:
        sql = f"SELECT grp, number, state, id, content, {more} FROM staged LEFT JOIN known USING (number) {join} {rest}"
        for group, number, known, known_as, content, extra in self._database.query(sql, *values):
            trace, record, reject, key, place = pickle.loads(content)
            place = place and Place(*place)
            yield Staged(Trace(*trace), record, reject, key, group, place, number, known, known_as), extra


def group_label(values: Key | None) -> str | None:
    return None if values is None else orjson.dumps(values).decode()


def group_values(label: str) -> Key:
    return tuple(orjson.loads(label))


def nested(rows: list[Staged], *, with_sources: bool = True) -> Record:
    """The rows of a document from several tables, as the one record that `Children` describes."""
    nodes: dict[int, Record] = {}
    for row in rows:
        assert row.place is not None and row.record is not None
        record = dict(row.record) if with_sources else without_source(row.record)
        if row.trace.table:
            nodes[row.place.parent][row.trace.table].append(record)
        if row.place.children:
            nodes[row.place.node] = record
            record.update((child, []) for child in row.place.children)
    return next(iter(nodes.values()))


@lru_cache(maxsize=16)
def _loose_group(label: str) -> str:
    return loose_key(part.strip() for part in group_values(label))


def _columns(row: Staged) -> tuple[Any, ...]:
    t = row.trace
    trace = t.file, t.source, t.resource, t.original, t.row, t.part, t.fix, t.id, t.was_loaded, t.table
    place = row.place and tuple(row.place)
    keys = (digest(row.key), loose_key(row.key)) if row.key else (None, None)
    content = pickle.dumps((trace, row.record, row.reject, row.key, place))
    return t.file, t.row, t.part or 0, row.reject is not None, row.group, *keys, t.source, content


_ROWS_WITH_KEY = """
    SELECT (SELECT count(*) FROM staged WHERE like = ?1 AND file = ?2)
         + (SELECT count(*) FROM staged WHERE key IS NULL AND file = ?2 AND grp IN (
                SELECT grp FROM staged WHERE like = ?1))
"""
_NOTE_GROUPS = """
    INSERT INTO groups
    SELECT grp, number, CASE WHEN NOT rejected THEN key END, NOT rejected FROM staged WHERE grp IS NOT NULL
    ORDER BY number
    ON CONFLICT (grp) DO UPDATE SET head = excluded.head, has_record = 1 WHERE excluded.has_record AND NOT has_record
"""
_WITH_GROUPS = "LEFT JOIN groups USING (grp)"

_RANKED = "CREATE TABLE ranked (load, row, part, nth, state, id, PRIMARY KEY (load, row, part, nth)) WITHOUT ROWID"
_STAGED_ROWS = "CREATE TABLE staged_rows AS SELECT row FROM staged EXCEPT SELECT value FROM json_each(?)"
_RANK = """
    INSERT INTO ranked
    SELECT load, form, part, row_number() OVER (PARTITION BY load, form, part ORDER BY state), state, id
    FROM (SELECT load_of(file) AS load, * FROM forms
          WHERE form IN staged_rows AND (NOT ? OR (form = row AND row IS NOT fixed_row)))
"""
_MATCH = """
    INSERT INTO known
    SELECT number, coalesce(state, 'repeat'), id FROM (
        SELECT *, row_number() OVER (PARTITION BY load, row, part, nth ORDER BY number) AS copy FROM (
            SELECT number, load_of(file) AS load, row, part,
                   row_number() OVER (PARTITION BY file, row, part ORDER BY rejected, number) AS nth
            FROM staged
        )
    ) LEFT JOIN ranked USING (load, row, part, nth) WHERE state IS NOT NULL OR (copy > 1 AND ?)
"""
_KNOWN_SPELLINGS = """
    UPDATE staged SET key = (SELECT owner FROM entries WHERE id = staged.key)
    WHERE (SELECT owner FROM entries WHERE id = staged.key) IS NOT NULL
"""
_ABSENT_KEYS = """
    row IS NULL AND owner IS NULL AND file IN (SELECT file FROM staged)
    AND id NOT IN (SELECT key FROM staged WHERE key IS NOT NULL)
"""
_RESPELLINGS = """
    WITH new AS (
        SELECT min(number) AS number, key, like FROM staged
        WHERE key IS NOT NULL AND NOT rejected AND key NOT IN (SELECT id FROM entries)
        AND number NOT IN (SELECT number FROM known) GROUP BY key
    ), others AS (
        SELECT new.number, new.key, id, entry, NULL AS other FROM new CROSS JOIN entries USING (like) WHERE row IS NULL
        UNION ALL
        SELECT new.number, new.key, staged.key, NULL, staged.number FROM new JOIN staged USING (like)
        WHERE staged.key != new.key AND staged.number < new.number AND NOT rejected
    )
    SELECT number, id, max(entry), other FROM others
    WHERE NOT EXISTS (SELECT 1 FROM staged AS one JOIN staged AS two USING (like, file)
                      WHERE one.key = others.key AND two.key = others.id)
    GROUP BY number ORDER BY number
"""
