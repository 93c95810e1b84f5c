"""A run's records on disk, where they can be grouped and set against the ledger."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Trace
from cartage_core.records import Record
from cartage_core.results import Reject

ToStage = tuple[Trace, Record | None, Reject | None, str | None]
"""A record or a reject, and its group."""


@dataclass(slots=True)
class Staged:
    """A record, or a row that a step rejected. `known` is what the ledger says of the row."""

    number: int
    trace: Trace
    record: Record | None
    reject: Reject | None
    group: str | None
    known: str | None


class Spool:
    """The staged rows of one run, in the order of the source."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._database.execute(
            "CREATE TABLE staged (number INTEGER PRIMARY KEY, file, row, part, rejected, grp, content)"
        )
        self._database.execute("CREATE TABLE known (number INTEGER PRIMARY KEY, state)")
        self._database.execute("CREATE TABLE met (id PRIMARY KEY, verdict, payload) WITHOUT ROWID")

    def add(self, rows: list[ToStage]) -> None:
        self._database.execute_many(
            "INSERT INTO staged VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (
                (t.file, t.row, t.part or 0, reject is not None, group, pickle.dumps((_fields(t), record, reject)))
                for t, record, reject, group in rows
            ),
        )

    def regroup(self, number: int, group: str) -> None:
        self._database.execute("UPDATE staged SET grp = ? WHERE number = ?", group, number)

    def match_rows(self) -> None:
        """Pair the n-th of a file's identical rows with the n-th entry for that row in the file's load.

        A load is one file, or several that a person has declared the same. Of a row that two files of one load both
        hold and that is not loaded yet, the first is sent and the second is a `repeat`.
        """
        loads = self._ledger.facts["loads"]
        if loads or self._ledger.knows_rows:
            self._database.define("load_of", lambda file: loads.get(file, file))
            for statement in _MATCHING:
                self._database.execute(statement)

    def has_row(self, row: str | None) -> bool:
        self._database.execute("CREATE INDEX IF NOT EXISTS staged_by_row ON staged (row)")
        return self._database.first("SELECT 1 FROM staged WHERE row = ?", row) is not None

    def met(self, entry_id: str) -> tuple[str | None, str | None]:
        """What the run last decided for a key, and about which payload."""
        return self._database.first("SELECT verdict, payload FROM met WHERE id = ?", entry_id) or (None, None)

    def meet(self, entry_id: str, verdict: str, payload: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO met VALUES (?, ?, ?)", entry_id, verdict, payload)

    def rejected(self) -> Iterator[Staged]:
        return self._select("", "WHERE rejected ORDER BY number")

    def documents(self, grouped: bool) -> Iterator[list[Staged]]:
        """In the order of the source; a group comes where its first row stood."""
        if not grouped:
            return ([row] for row in self._select("", "ORDER BY number"))
        firsts = "LEFT JOIN (SELECT grp, min(number) AS first FROM staged GROUP BY grp) USING (grp)"
        rows = self._select(firsts, "ORDER BY coalesce(first, number), number")
        return (list(group) for _, group in groupby(rows, lambda row: row.group or row.number))

    def _select(self, join: str, rest: str) -> Iterator[Staged]:
        sql = f"SELECT number, grp, state, content FROM staged LEFT JOIN known USING (number) {join} {rest}"
        for number, group, known, content in self._database.query(sql):
            trace, record, reject = pickle.loads(content)
            yield Staged(number, Trace(*trace), record, reject, group, known)


def group_label(values: tuple[str, ...] | None) -> str | None:
    return None if values is None else orjson.dumps(values).decode()


def _fields(trace: Trace) -> tuple[Any, ...]:
    return trace.file, trace.source, trace.resource, trace.original, trace.row, trace.part, trace.fix


_MATCHING = [
    """CREATE TABLE ranked (load, row, part, nth, state, PRIMARY KEY (load, row, part, nth)) WITHOUT ROWID""",
    """INSERT INTO ranked
       SELECT load, row, part, row_number() OVER (PARTITION BY load, row, part ORDER BY state), state FROM (
           SELECT load_of(file) AS load, row, part, state FROM entries WHERE row IS NOT NULL AND state != 'closed'
           UNION ALL
           SELECT load_of(file), fixed_row, part, state FROM entries WHERE fixed_row != row AND state != 'closed'
       )""",
    """INSERT INTO known
       SELECT number, coalesce(state, 'repeat') FROM (
           SELECT *, row_number() OVER (PARTITION BY load, row, part, nth ORDER BY number) AS copy FROM (
               SELECT number, load_of(file) AS load, row, part,
                      row_number() OVER (PARTITION BY file, row, part ORDER BY rejected, number) AS nth
               FROM staged
           )
       ) LEFT JOIN ranked USING (load, row, part, nth) WHERE state IS NOT NULL OR copy > 1""",
]
