"""Which documents lay claim to a `find_by` value, or to a document in the system."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from cartage_core.ledger.index import created_text
from cartage_core.ledger.ledger import Ledger
from cartage_core.records import in_chunks


class Claims:
    """Those of the ledger's entries, and of the documents that a run is about to send.

    Each that is `planned` is a mark, the id of who claims it, and a name for that which a person knows.
    """

    def __init__(self, ledger: Ledger, planned: Iterable[tuple[str, str, str]]) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._database.execute("CREATE TABLE claims (what, owner, name, PRIMARY KEY (what, owner)) WITHOUT ROWID")
        for some in in_chunks(planned, 1000):
            self._database.execute_many("INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", some)

    def rival(self, identity: str, owner: str) -> str | None:
        """The name of another document with that mark."""
        found = self._database.first("SELECT name FROM claims WHERE what = ? AND owner != ?", identity, owner)
        return found[0] if found else self._posted_with("mark", identity, owner)

    def creator(self, created: Mapping[str, str], owner: str) -> str | None:
        """The name of another document that is loaded as the one with these keys."""
        return self._posted_with("created", created_text(created), owner)

    def _posted_with(self, column: str, value: str, owner: str) -> str | None:
        where = f"{column} = ? AND id != ? AND +owner IS NULL AND +state IN ('loaded', 'in_doubt')"
        entry = next(self._ledger.select(where, value, owner), None)
        return None if entry is None else ", ".join(entry.get("key", ())) or entry.get("source", "another row")
