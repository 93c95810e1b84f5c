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

from cartage_core.contracts.steps import StepResult
from cartage_core.errors import DecisionNeeded, FatalRunError
from cartage_core.ledger.appended import AppendedRows
from cartage_core.ledger.lineage import trace_reject, traces
from cartage_core.ledger.open_rejects import unfinished_files
from cartage_core.ledger.repeats import copied
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Batch
from cartage_core.state.hashing import row_digest


class DltDelivery(Delivery):
    """To a destination that dlt loads: it chooses the rows, and the dlt engine hands them over."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.dlt_load = self if run.is_real else None
        self._appended = AppendedRows(run.ledger)
        self._unfinished = unfinished_files(run.ledger) & self._appended.files if self._appended.files else set()
        self._handed = 0
        self._appending = _AppendingRows(run)

    def accept(self, batch: Batch, passed: StepResult) -> None:
        """A rehearsal never reaches dlt, which alone knows whether the table appends."""
        self.select(batch, passed, appends=bool(self._appended.files))

    def select(self, batch: Batch, passed: StepResult, *, appends: bool) -> Batch:
        records, errors, file = passed.records, passed.errors, batch.origin.file or ""
        if appends and not self.run.parts.context.retry:
            if file and file not in self._appended.files and self._unfinished:
                self._ask_if_a_copy(batch, file)
            if file in self._appended.files:
                self.run.loads.add(batch)
                errors = [error for error in errors if not self._appended.meet(trace_reject(batch.origin, error))]
                records = records.take([at for at, one in enumerate(traces(records)) if not self._appended.meet(one)])
                self.run.counts.result.skipped += len(passed.errors) + len(passed.records) - len(errors) - len(records)
        self.run.counts.reject_all(batch, errors)
        if appends and self.run.is_real:
            self._appending.add(records)
        self._hand_over(len(records))
        return records

    def pass_through(self, rows: int) -> None:
        self.run.counts.result.read += rows
        self._hand_over(rows)

    def _hand_over(self, rows: int) -> None:
        self._handed += rows
        self.run.counts.progress()

    def loaded(self) -> None:
        run, result = self.run, self.run.counts.result
        run.has_begun, result.sent, result.ok = True, self._handed, self._handed
        everything = result.rejected or run.parts.context.retry
        if self._appending.batches and (everything or self._appended.files & run.loads.read):
            wanted = (one for one in self._appending if everything or (one.origin.file or "") in self._appended.files)
            rows = enumerate(trace for batch in wanted for trace in traces(batch))
            run.ledger.write_many(trace.entry(result.run_id, number, "loaded") for number, trace in rows)
            run.loads.mark_unfinished()
        elif run.options.full_refresh and run.ledger.exists:
            run.ledger.claim()

    def finish(self) -> None:
        self._appending.close()

    abandon = finish

    def _ask_if_a_copy(self, batch: Batch, file: str) -> None:
        """dlt loads nothing until the source has ended, so it is not too late to ask."""
        found = self._appended.most_repeated(self._unfinished, [row_digest(row) for row in batch.origin.rows])
        if found and self.run.answer == "ask":
            question = copied(file, *found)
            raise DecisionNeeded(f"{question.problem}; nothing was loaded", question.choices, code="repeated_rows")
        if found and self.run.answer == "same_load":
            self._appended.copy(found[0], file)


class _AppendingRows:
    """The rows that were handed to tables that append, in case the ledger has to learn them after the load.

    Files can be read again. Other sources may not give the same rows twice, so theirs are kept on disk.
    """

    def __init__(self, run: Run) -> None:
        self.batches = 0
        self._run = run
        self._rereads = run.parts.source.capabilities.rereads and not run.parts.context.retry
        self._to_reread: list[tuple[int, Sequence[int | None]]] = []  # of each batch: its length, and what was handed
        self._kept = tempfile.TemporaryFile()  # noqa: SIM115 - closed by close()

    def add(self, records: Batch) -> None:
        positions, self.batches = records.positions, self.batches + 1
        if self._rereads and (isinstance(positions, range) or None not in positions):
            compact = positions if isinstance(positions, range) else array("I", positions)  # type: ignore[type-var]
            self._to_reread.append((len(records.origin), compact))
            return
        if self._rereads:
            self._to_reread.append((len(records.origin), ()))
        pickle.dump(Batch(records.data if None in positions else [], records.origin, positions), self._kept)

    def __iter__(self) -> Iterator[Batch]:
        if self._to_reread:
            again = self._run.parts.source.read(copy.deepcopy(self._run.start_state))
            for (length, positions), batch in zip(self._to_reread, again, strict=False):
                if len(batch) != length:
                    hint = "The rows are loaded, but which ones could not be recorded: a rerun would add them again."
                    raise FatalRunError(f"{batch.origin.file} changed during the load", hint, code="file_changed")
                yield Batch([], batch.origin, positions)
        self._kept.seek(0)
        while self._kept.peek(1):
            yield pickle.load(self._kept)

    def close(self) -> None:
        self._kept.close()
