"""The rows that earlier runs of a load have appended to dlt's tables."""

from __future__ import annotations

from cartage_core.ledger.database import as_json
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Trace

_COUNT_UNMET = """
    INSERT INTO unmet SELECT ?, form, part, count(*) FROM forms
    WHERE state = 'loaded' AND file IN (SELECT value FROM json_each(?)) GROUP BY 2, 3
"""


class AppendedRows:
    """Counts down the loaded rows as a run meets them again, so that two identical lines stay two."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._database.execute("CREATE TABLE unmet (file, row, part, n, PRIMARY KEY (file, row, part))")
        self._counted: dict[str, bool] = {}

    def has_rows_of(self, file: str) -> bool:
        """Whether any row of the file's load is loaded."""
        if file not in self._counted:
            files = self._ledger.files_in_load_of(file)
            self._counted[file] = bool(self._database.execute(_COUNT_UNMET, file, as_json(files)))
        return self._counted[file]

    def meet(self, trace: Trace) -> bool:
        """Whether the row is loaded. Each loaded row answers for one that is read."""
        sql = "UPDATE unmet SET n = n - 1 WHERE file = ? AND row = ? AND part = ? AND n > 0"
        return self.has_rows_of(trace.file) and bool(
            self._database.execute(sql, trace.file, trace.row, trace.part or 0)
        )
