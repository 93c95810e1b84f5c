"""The rows of a run that child rows can hang from. They are kept on disk, so memory does not grow with the tables."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import orjson

from cartage_core.codes import RejectCode
from cartage_core.ledger.database import as_json
from cartage_core.ledger.ledger import Ledger
from cartage_core.state.spelling import loose_key

SEPARATOR = "\x1f"
"""Stands between the parts of a link: the values of the fields that a child is linked `on`."""


class Parent(NamedTuple):
    """A row as its children see it."""

    node: int  # numbers the row within the run
    group: str  # names its document
    is_filtered: bool
    source: str | None


Objection = tuple[RejectCode, str, str]
"""The code, message and cause of a reject that shows only once later rows have been read."""


class Parents:
    """For each child table, the rows of its parent table by their link."""

    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.database
        self._has_objections = False
        columns = "child, link, node, grp, filtered, source"
        self._database.execute(f"CREATE TABLE parents ({columns}, PRIMARY KEY (child, link)) WITHOUT ROWID")
        self._database.execute("CREATE TABLE objections (node INTEGER PRIMARY KEY, code, message, cause)")

    def add(self, child: str, rows: Sequence[tuple[str, Parent]]) -> list[tuple[str, Parent, Parent]]:
        """Returns each link that two rows have, with the earlier and the later. A filtered row gives way."""
        # In the order of the table, each of its pages is fetched once. Of two equal links, the earlier stays ahead.
        values = [(child, link, *parent) for link, parent in sorted(rows, key=itemgetter(0))]
        if self._database.execute_many("INSERT OR IGNORE INTO parents VALUES (?, ?, ?, ?, ?, ?)", values) == len(rows):
            return []
        stored, twice = self.find(child, [link for link, _ in rows]), []
        for link, parent in rows:
            if stored[link].node == parent.node or parent.is_filtered:
                continue
            if stored[link].is_filtered:
                self._database.execute("REPLACE INTO parents VALUES (?, ?, ?, ?, ?, ?)", child, link, *parent)
                stored[link] = parent
            else:
                twice.append((link, stored[link], parent))
        return twice

    def find(self, child: str, links: Collection[str]) -> dict[str, Parent]:
        sql = """SELECT link, node, grp, filtered, source FROM json_each(?) CROSS JOIN parents
                 WHERE child = ? AND link = value"""
        return {row[0]: Parent._make(row[1:]) for row in self._database.query(sql, as_json(set(links)), child)}

    def alike(self, child: str, link: str) -> list[Parent]:
        """Those whose link differs only in spelling. The parent table must be whole by now."""
        if not self._database.first("SELECT 1 FROM sqlite_master WHERE name = 'parents_by_like'"):
            self._database.define("loosely", _loosely)
            self._database.execute("CREATE INDEX parents_by_like ON parents (loosely(link), child)")
        sql = """SELECT node, grp, filtered, source FROM parents INDEXED BY parents_by_like
                 WHERE loosely(link) = ? AND child = ? AND NOT filtered ORDER BY node"""
        return [Parent._make(row) for row in self._database.query(sql, _loosely(link), child)]

    def object_to(self, node: int, objection: Objection) -> None:
        self._has_objections = True
        self._database.execute("INSERT OR IGNORE INTO objections VALUES (?, ?, ?, ?)", node, *objection)

    def objections(self, nodes: Iterator[int]) -> dict[int, Objection]:
        if not self._has_objections:
            return {}
        sql = "SELECT * FROM objections WHERE node IN (SELECT value FROM json_each(?))"
        found = self._database.query(sql, orjson.dumps(list(nodes)).decode())
        return {node: (code, message, cause) for node, code, message, cause in found}


def _loosely(link: str) -> str:
    return loose_key("".join(part.split()) for part in link.split(SEPARATOR))
