"""The rows that earlier runs of an unfinished load have appended to dlt's tables."""

from __future__ import annotations

from collections.abc import Collection

from cartage_core.ledger.database import as_json
from cartage_core.ledger.entries import Entry
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Trace
from cartage_core.state.hashing import digest

_COUNT_UNMET = """
    INSERT INTO unmet SELECT file, row, part, count(*) FROM (
        SELECT file, row, part FROM entries WHERE state = 'loaded'
        UNION ALL SELECT file, fixed_row, part FROM entries WHERE state = 'loaded' AND fixed_row != row
    ) WHERE row IS NOT NULL AND coalesce(file = ?, true) GROUP BY 1, 2, 3
"""


class AppendedRows:
    """Counts down the loaded rows as a run meets them again, so that two identical lines stay two."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._database.execute("CREATE TABLE unmet (file, row, part, n, PRIMARY KEY (file, row, part))")
        self._database.execute(_COUNT_UNMET, None)
        self.files = {file for (file,) in self._database.query("SELECT DISTINCT file FROM unmet")}

    def meet(self, trace: Trace) -> bool:
        """Whether the row is loaded. Each loaded row answers for one that is read."""
        sql = "UPDATE unmet SET n = n - 1 WHERE file = ? AND row = ? AND part = ? AND n > 0"
        return bool(self._database.execute(sql, trace.file, trace.row, trace.part or 0))

    def most_repeated(self, files: Collection[str], rows: Collection[str]) -> tuple[str, int] | None:
        """The one of `files` that has loaded most of `rows`, and how many."""
        sql = """SELECT file, count(*) FROM unmet
                 WHERE file IN (SELECT value FROM json_each(?)) AND row IN (SELECT value FROM json_each(?))
                 GROUP BY file ORDER BY 2 DESC"""
        found: tuple[str, int] | None = self._database.first(sql, as_json(files), as_json(rows))
        return found

    def copy(self, old: str, new: str) -> None:
        """The file `new` is a fixed copy of `old`."""
        entries = self._ledger.select("file = ?", old)
        copies: list[Entry] = [{**entry, "id": digest([entry["id"], new]), "file": new} for entry in entries]
        self._ledger.write(copies, loads=self._ledger.facts["loads"] | {new: old})
        self._database.execute(_COUNT_UNMET, new)
        self.files.add(new)
