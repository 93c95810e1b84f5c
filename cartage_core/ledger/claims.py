"""Which documents lay claim to a `find_by` value, or to a document in the system."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from cartage_core.ledger.ledger import Ledger
from cartage_core.records import in_chunks
from cartage_core.state.hashing import digest


class Claims:
    """Those of the ledger's entries, and of the documents that a run is about to send.

    Each is what is claimed, the id of who claims it, and a name for that which a person knows.
    """

    def __init__(self, ledger: Ledger, planned: Iterable[tuple[str, str, str]]) -> None:
        self._database = ledger.database
        self._database.execute("CREATE TABLE claims (what, owner, name, PRIMARY KEY (what, owner)) WITHOUT ROWID")
        if self._add(planned):  # a run with nothing to send need not go through the ledger
            self._add(_of_entries(ledger))

    def rival(self, identity: str, owner: str) -> str | None:
        """The name of another document with that mark."""
        found = self._database.first("SELECT name FROM claims WHERE what = ? AND owner != ?", identity, owner)
        return found[0] if found else None

    def creator(self, created: Mapping[str, str], owner: str) -> str | None:
        """The name of another document that is loaded as the one with these keys."""
        return self.rival(digest(["created", created]), owner)

    def _add(self, claims: Iterable[tuple[str, str, str]]) -> int:
        sql = "INSERT OR IGNORE INTO claims VALUES (?, ?, ?)"
        return sum(self._database.execute_many(sql, some) for some in in_chunks(claims, 1000))


def _of_entries(ledger: Ledger) -> Iterator[tuple[str, str, str]]:
    for entry in ledger.posted("loaded", "in_doubt"):
        name = ", ".join(entry.get("key", ())) or entry.get("source", "another row")
        if "mark" in entry:
            yield entry["mark"], entry["id"], name
        if "created" in entry:
            yield digest(["created", entry["created"]]), entry["id"], name
