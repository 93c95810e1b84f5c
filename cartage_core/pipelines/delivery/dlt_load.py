"""Delivery through dlt.

A table that is appended to would take the good rows again when a load with rejects is repeated. So the rows of such
a load go into the ledger, and later loads leave them out. Until there is a reject, no row is even hashed.
"""

from __future__ import annotations

import copy
import pickle
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import IO

from cartage_core.contracts.steps import StepResult
from cartage_core.errors import DecisionNeeded, FatalRunError
from cartage_core.ledger.entries import row_entry
from cartage_core.ledger.ledger import Entry
from cartage_core.ledger.lineage import Trace, trace_reject, traces
from cartage_core.ledger.loads import as_json
from cartage_core.ledger.repeats import copied
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.records import Batch
from cartage_core.state.hashing import digest, row_digest

_COUNT_UNMET = """
    INSERT INTO unmet SELECT file, row, part, count(*) FROM (
        SELECT file, row, part FROM entries WHERE state = 'loaded'
        UNION ALL SELECT file, fixed_row, part FROM entries WHERE state = 'loaded' AND fixed_row != row
    ) WHERE row IS NOT NULL {} GROUP BY 1, 2, 3
"""


class NativeDelivery(Delivery):
    appends = False
    _handed = 0
    _spool: IO[bytes] | None = None

    @cached_property
    def _known_files(self) -> set[str]:
        """Also sets up the count of each known row that this run has yet to meet."""
        self.ledger.execute("CREATE TABLE unmet (file, row, part, n, PRIMARY KEY (file, row, part))")
        self.ledger.execute(_COUNT_UNMET.format(""))
        return {file for (file,) in self.ledger.query("SELECT DISTINCT file FROM unmet")}

    @cached_property
    def _unfinished(self) -> set[str]:
        return self.open_files() & self._known_files if self._known_files else set()

    @cached_property
    def _to_reread(self) -> list[tuple[int, Sequence[int | None]]]:
        """For each batch of a file source: its length, and the positions that went to dlt."""
        return []

    def accept(self, batch: Batch, passed: StepResult) -> Batch:
        records, file = passed.records, batch.origin.file or ""
        self.appends = self.appends if self.commits else bool(self._known_files)  # a rehearsal never reaches dlt
        remembers = self.appends and not self.parts.context.retry
        if remembers and file and file not in self._known_files and self._unfinished:
            self._ask_if_a_copy(batch, file)
        if remembers and file in self._known_files:
            self.holdings.add(batch)
            errors = [error for error in passed.errors if not self._is_loaded(trace_reject(batch.origin, error))]
            records = records.take([at for at, trace in enumerate(traces(records)) if not self._is_loaded(trace)])
            passed = StepResult(records, errors=errors)
        super().accept(batch, passed)
        if self.appends and self.commits:
            self._set_aside(records)
        self._handed += len(records)
        return records

    def pass_through(self, rows: int) -> None:
        self._handed += rows

    def loaded(self) -> None:
        result, self.has_begun = self.tally.result, True
        result.sent = result.ok = self._handed
        everything = result.rejected or self.parts.context.retry
        if self.appends and (everything or self._known_files & self.files):
            numbers = count()
            batches = (b for b in self._handed_over() if everything or (b.origin.file or "") in self._known_files)
            entries = (row_entry(t, result.run_id, next(numbers), "loaded") for b in batches for t in traces(b))
            self.ledger.write_many(entries)
            self.mark_unfinished()
        elif self.options.full_refresh and self.ledger.exists:
            self.ledger.claim()

    def finish(self) -> None:
        if self._spool:
            self._spool.close()

    abandon = finish

    def _ask_if_a_copy(self, batch: Batch, file: str) -> None:
        """dlt loads nothing until the source has ended, so it is not too late to ask."""
        sql = """SELECT file, count(*) FROM unmet
                 WHERE file IN (SELECT value FROM json_each(?)) AND row IN (SELECT value FROM json_each(?))
                 GROUP BY file ORDER BY 2 DESC"""
        rows = as_json([row_digest(row) for row in batch.origin.rows])
        old, repeated = next(self.ledger.query(sql, as_json(self._unfinished), rows), (None, 0))
        if old is None or self.answer() == "new_load":
            return
        if self.answer() == "ask":
            question = copied(file, old, repeated)
            raise DecisionNeeded(f"{question.problem}; nothing was loaded", question.choices)
        copies: list[Entry] = [
            {**e, "id": digest([e["id"], file]), "file": file} for e in self.ledger.entries("file = ?", old)
        ]
        self.ledger.write(copies, loads=self.ledger.facts.get("loads", {}) | {file: old})
        self.ledger.execute(_COUNT_UNMET.format("AND file = ?"), file)
        self._known_files.add(file)

    def _is_loaded(self, trace: Trace) -> bool:
        claim = "UPDATE unmet SET n = n - 1 WHERE file = ? AND row = ? AND part = ? AND n > 0"
        met = self.ledger.db.execute(claim, (trace.file, trace.row, trace.part or 0)).rowcount
        self.tally.result.skipped += met
        return bool(met)

    def _set_aside(self, records: Batch) -> None:
        """Files can be read again. Other sources may not give the same rows twice, so theirs are kept on disk."""
        positions = records.positions
        if self.parts.source.capabilities.rereads and not self.parts.context.retry:
            if isinstance(positions, range) or None not in positions:
                compact = positions if isinstance(positions, range) else array("I", positions)  # type: ignore[type-var]
                self._to_reread.append((len(records.origin), compact))
                return
            self._to_reread.append((len(records.origin), ()))
        self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115 - closed by finish()
        pickle.dump(Batch(records.data if None in positions else [], records.origin, positions), self._spool)

    def _handed_over(self) -> Iterator[Batch]:
        if self._to_reread:
            again = self.parts.source.read(copy.deepcopy(self.start_state))
            for (length, positions), batch in zip(self._to_reread, again, strict=False):
                if len(batch) != length:
                    hint = "The rows are loaded, but which ones could not be recorded: a rerun would add them again."
                    raise FatalRunError(f"{batch.origin.file} changed during the load", hint)
                yield Batch([], batch.origin, positions)
        if self._spool:
            self._spool.seek(0)
            while self._spool.peek(1):  # type: ignore[attr-defined]
                yield pickle.load(self._spool)
