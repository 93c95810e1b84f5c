"""Which files hold which loaded rows.

An entry is held by the file that it was sent from. A fixed copy of that file is the same load and holds it too, and a
file from which the row has gone lets go of it. Once state advances, an entry that no file holds is retired.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from typing import Any

import orjson

from cartage_core.ledger.database import as_json
from cartage_core.ledger.entries import Entry, Facts, as_retired, rows_in, was_read_since
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Tracer
from cartage_core.records import Batch, Origin, Record, line_of
from cartage_core.state.spelling import has_lost_digits

_TABLES = [
    "CREATE TABLE seen (file, row, like, line, PRIMARY KEY (file, row)) WITHOUT ROWID",
    "CREATE TABLE seen_files (file PRIMARY KEY)",
    "CREATE TABLE of_interest (file PRIMARY KEY)",  # those, and others that a query is about
    """CREATE TEMP VIEW held AS
       SELECT file, id, state, run, row, like, fixed_row, fixed_like, respelt, entry FROM entries
       WHERE file IN of_interest AND held_by IS NULL AND +row IS NOT NULL AND state != 'closed'
       UNION ALL SELECT holder.value, entries.id, state, run, row, like, fixed_row, fixed_like, respelt, entry
       FROM entries INDEXED BY entries_by_held_by, json_each(held_by) AS holder
       WHERE held_by IS NOT NULL AND holder.value IN of_interest AND row IS NOT NULL AND state != 'closed'""",
    """CREATE TEMP VIEW missing AS SELECT * FROM held WHERE file IN seen_files AND NOT EXISTS (
           SELECT 1 FROM seen WHERE seen.file = held.file AND seen.row IN (held.row, held.fixed_row, held.respelt))""",
    "CREATE TEMP VIEW lacking AS SELECT * FROM missing WHERE state = 'loaded'",
]

# Pairs each entry that a file lacks with a row of it that no entry has, and that is alike but for its spelling.
_RESPELT = """
    WITH theirs AS MATERIALIZED (
        SELECT * FROM entries WHERE row IS NOT NULL AND state != 'closed' AND file IN (SELECT value FROM json_each(?2))
    ), missing AS MATERIALIZED (
        SELECT id, like, fixed_like FROM theirs WHERE NOT EXISTS (
            SELECT 1 FROM seen WHERE seen.file = ?1 AND seen.row IN (theirs.row, fixed_row, respelt))
    ), wanted AS MATERIALIZED (
        SELECT *, row_number() OVER (PARTITION BY like ORDER BY id) - 1 AS nth
        FROM (SELECT id, like FROM missing UNION ALL SELECT id, fixed_like FROM missing WHERE fixed_like != like)
    ), unknown AS MATERIALIZED (
        SELECT row, like, row_number() OVER (PARTITION BY like ORDER BY line) - 1 AS nth,
               count(*) OVER (PARTITION BY like) AS n
        FROM seen WHERE file = ?1 AND EXISTS (SELECT 1 FROM missing) AND row NOT IN (
            SELECT row FROM theirs UNION ALL SELECT fixed_row FROM theirs WHERE fixed_row IS NOT NULL
            UNION ALL SELECT respelt FROM theirs WHERE respelt IS NOT NULL)
    )
    SELECT id, row FROM wanted JOIN unknown USING (like) WHERE wanted.nth % n = unknown.nth GROUP BY id
"""


class Loads:
    """The files that one run reads, set against the rows that the ledger has from earlier runs."""

    def __init__(self, ledger: Ledger, tracer: Tracer) -> None:
        self.read: set[str] = set()  # "" stands for a source without files
        self.replaced: set[str] = set()  # files whose content is a new load, and not a fixed one
        self.rounded: set[str] = set()  # files with a long number that has lost digits
        self._ledger, self._database, self._tracer = ledger, ledger.database, tracer
        self._last: Origin | None = None
        for statement in _TABLES:
            self._database.execute(statement)

    @property
    def read_and_their_loads(self) -> set[str]:
        """A fixed copy of a file stands for that file as well."""
        loads = self._ledger.facts["loads"]
        return self.read | {loads[file] for file in self.read if file in loads}

    def add(self, batch: Batch, made: Collection[str] = ()) -> None:
        """Note every row as read, whatever the steps made of it. `made` are hashes of records whose row they hid."""
        origin, is_repeated = batch.origin, batch.origin is self._last
        self._last = origin
        if not origin.file:
            return
        rows = [(fault.original or {}, line_of(fault.source)) for fault in batch.faults]
        if not is_repeated:
            rows += zip(origin.rows, origin.lines or [0] * len(origin), strict=True)
        seen = [(origin.file, self._tracer.row(row), self._tracer.like(row), line) for row, line in rows]
        seen += [(origin.file, hashed, hashed, 0) for hashed in made]
        self._database.execute_many("INSERT OR IGNORE INTO seen VALUES (?, ?, ?, ?)", seen)
        self._database.execute("INSERT OR IGNORE INTO seen_files VALUES (?)", origin.file)
        self._take_interest([origin.file])
        if any(_is_rounded(row) for row, _ in rows[:100]):
            self.rounded.add(origin.file)

    def follow_readings(self, unchanged_since: Callable[[str], str | None]) -> None:
        """A file whose bytes have not changed keeps its entries, by their lines, however it is now read."""
        for file in self.missing():
            if since := unchanged_since(file):
                self._database.execute("CREATE INDEX IF NOT EXISTS seen_by_line ON seen (file, line)")
                found = self._database.query("SELECT entry FROM missing WHERE file = ?", file)
                entries = (orjson.loads(entry) for (entry,) in found)
                self._ledger.write_many(self._by_line(file, (one for one in entries if was_read_since(one, since))))

    def respelt(self, file: str) -> int:
        """How many loaded rows of its load the file has in another spelling."""
        return sum(1 for _ in self._database.query(_RESPELT, file, as_json(self._ledger.files_in_load_of(file))))

    def respell(self, file: str) -> None:
        """Take those rows for the loaded ones."""
        pairs = self._database.query(_RESPELT, file, as_json(self._ledger.files_in_load_of(file)))
        entries = ((self._ledger.entry(entry_id), row) for entry_id, row in pairs)
        self._ledger.write_many({**entry, "respelt": row} for entry, row in entries if entry)

    def missing(self) -> set[str]:
        """The files that no longer have all their rows that are loaded or in doubt."""
        return {file for (file,) in self._database.query("SELECT DISTINCT file FROM missing")}

    def noted(self) -> list[str]:
        """The files whose rows were added."""
        return [file for (file,) in self._database.query("SELECT file FROM seen_files ORDER BY file")]

    def held(self, others: Collection[str]) -> dict[str, int]:
        """For each file that was read, and each of the `others`, how many loaded rows it holds."""
        self._take_interest(others)
        return dict(self._database.query("SELECT file, count(*) FROM held GROUP BY file"))

    def lacking(self) -> dict[str, int]:
        """For each file that was read, how many of its loaded rows have left it."""
        return dict(self._database.query("SELECT file, count(*) FROM lacking GROUP BY file"))

    def repeats(self, new: Collection[str], old: Collection[str]) -> dict[str, tuple[str, int]]:
        """For each of the `new` files, the `old` one whose loaded rows it repeats most, and how many."""
        if not new or not old:
            return {}
        self._database.execute("CREATE INDEX IF NOT EXISTS seen_by_like ON seen (file, like)")
        sql = """
            WITH theirs AS MATERIALIZED (SELECT * FROM held WHERE file IN (SELECT value FROM json_each(?2)))
            SELECT new.value, theirs.file, count(*) AS n FROM theirs CROSS JOIN json_each(?1) AS new
            WHERE EXISTS (SELECT 1 FROM seen WHERE file = new.value AND row IN (theirs.row, fixed_row, respelt))
               OR EXISTS (SELECT 1 FROM seen WHERE file = new.value AND like IN (theirs.like, fixed_like))
            GROUP BY 1, 2 ORDER BY n
        """
        found = self._database.query(sql, as_json(new), as_json(old))
        return {file: (other, repeated) for file, other, repeated in found}

    def join(self, copy: str, file: str) -> None:
        """Make a fixed copy part of the load of `file`."""
        self._ledger.write(loads=self._ledger.facts["loads"] | {copy: self._ledger.load_of(file)})

    def start_anew(self, file: str) -> None:
        """The file's content is a new load, whatever rows it repeats."""
        self._retire("file = ?", file)
        self._let_go(file, "held")
        self._ledger.write(loads=self._ledger.facts["loads"] | {file: file})  # so that a rerun does not ask again
        self.replaced.add(file)

    def take_hold(self) -> None:
        """Files take hold of the rows of their load that they have: a fixed copy's, or those that have come back."""
        shared = {file for (file,) in self._database.query("SELECT file FROM entries WHERE held_by IS NOT NULL")}
        for file in self.noted():
            members = self._ledger.files_in_load_of(file)
            if len(members) > 1 or file in shared:
                where = """state = 'loaded' AND file IN (SELECT value FROM json_each(?1))
                    AND EXISTS (SELECT 1 FROM seen WHERE seen.file = ?2
                                AND seen.row IN (entries.row, fixed_row, respelt))
                """
                entries = self._ledger.select(where, as_json(members), file)
                self._ledger.write_many(_held_by(e, {*_holders(e), file}) for e in entries if file not in _holders(e))

    def let_go(self, file: str) -> None:
        """Of the loaded rows that have left the file."""
        self._let_go(file, "lacking")

    def mark_unfinished(self) -> None:
        self._ledger.write(unfinished=sorted({*self._ledger.facts["unfinished"], *self.read} - {""}))

    def end(self, remembered: Collection[str]) -> None:
        """State has advanced. The entries of the files that it has `remembered` stay while those have the rows.

        Only the loads of files that were read end: one that is away for a moment may come back unfinished.
        """
        facts, done = self._ledger.facts, self.read_and_their_loads
        loads = facts["loads"]
        kept = {name for file in remembered for name in (file, loads.get(file))}
        for file in self.lacking():
            self.let_go(file)
        self._retire("held_by = '[]'")
        rows = "fixed_row IS NULL" if facts["key"] else "true"
        self._retire(f"{rows} AND file IN (SELECT value FROM json_each(?))", as_json(done - kept))
        lasting = {file: load for file, load in loads.items() if file != load and (file in kept or file not in done)}
        after: Facts = {"loads": lasting, "unfinished": sorted({*facts["unfinished"]} - done)}
        if facts | after != facts:
            self._ledger.write(**after)

    def rename(self, new_names: Mapping[str, str]) -> None:
        """The ledger notes which names it has taken, so that a crash renames nothing twice."""
        facts = self._ledger.facts
        if not self._ledger.exists or facts.get("renamed") == new_names:
            return
        where = "held_by IS NOT NULL OR file IN (SELECT value FROM json_each(?))"
        moved = list(self._ledger.select(where, as_json(new_names)))
        for entry in moved:
            entry["file"] = new_names.get(entry["file"], entry["file"])
            if "held_by" in entry:
                entry["held_by"] = [new_names.get(file, file) for file in entry["held_by"]]
        loads = {new_names.get(a, a): new_names.get(b, b) for a, b in facts["loads"].items()}
        unfinished = [new_names.get(file, file) for file in facts["unfinished"]]
        self._ledger.write(moved, renamed=dict(new_names), loads=loads, unfinished=unfinished)

    def _take_interest(self, files: Collection[str]) -> None:
        """`held` has only these files, so that it costs nothing for the others."""
        self._database.execute("INSERT OR IGNORE INTO of_interest SELECT value FROM json_each(?)", as_json(files))

    def _let_go(self, file: str, view: str) -> None:
        entries = (orjson.loads(e) for (e,) in self._database.query(f"SELECT entry FROM {view} WHERE file = ?", file))
        self._ledger.write_many(_held_by(entry, {*_holders(entry)} - {file}) for entry in entries)

    def _retire(self, where: str, *values: Any) -> None:
        """The count of dropped entries is written along with them, so the account holds after a crash."""
        where = f"state = 'loaded' AND +row IS NOT NULL AND {where}"
        while entries := list(islice(self._ledger.select(where, *values), 20_000)):
            dropped = sum(rows_in(entry) for entry in entries if as_retired(entry)["state"] == "gone")
            self._ledger.write([*map(as_retired, entries)], retired=self._ledger.facts.get("retired", 0) + dropped)

    def _by_line(self, file: str, entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            line = line_of(entry.get("source"))
            found = self._database.first("SELECT row, like FROM seen WHERE file = ? AND line = ?", file, line)
            if line and found and "fixed_row" not in entry:
                yield {**entry, "row": found[0], "like": found[1]}
            elif line and found:
                yield {**entry, "respelt": found[0]}


def _is_rounded(row: Record) -> bool:
    return any(isinstance(cell, str) and "E+" in cell and has_lost_digits(cell) for cell in row.values())


def _holders(entry: Entry) -> list[str]:
    return entry.get("held_by", [entry["file"]])


def _held_by(entry: Entry, files: set[str]) -> Entry:
    return {**entry, "held_by": sorted(files)}
