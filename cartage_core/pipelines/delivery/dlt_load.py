"""Delivery through dlt.

A table that is appended to would take its rows again when a load is repeated. So those rows go into the ledger, and
later runs leave them out. A load that ends with its first run needs no such entries: then no row is even hashed.
"""

from __future__ import annotations

import copy
import pickle
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import takewhile

from cartage_core.contracts.engines import Keeping
from cartage_core.contracts.steps import StepResult
from cartage_core.errors import FatalRunError
from cartage_core.ledger.appended import AppendedRows
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.run.finish import save_as_pending
from cartage_core.pipelines.run.start import Run
from cartage_core.progress import Phase
from cartage_core.records import Batch
from cartage_core.state.history import read_history
from cartage_core.state.lock import LockCheck
from cartage_core.state.partitions import turn
from cartage_core.state.pending import discard_pending, write_pending


class DltDelivery(Delivery):
    """The delivery to a destination that dlt loads: it chooses the rows, and the dlt engine hands them over."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.dlt_load = self if run.is_real else None
        self._appended = AppendedRows(run.ledger)
        self._appending = _AppendingRows(run)
        self._handed = Counter[str]()
        self._appends: set[str] = set()  # the files or resources whose tables append
        self._has_asked = (
            run.parts.context.retry or not run.ledger.knows_rows or not run.parts.source.capabilities.rereads
        )
        self._remembers = run.parts.context.incremental and run.parts.source.capabilities.rereads

    def accept(self, batch: Batch, passed: StepResult) -> None:
        """A rehearsal never reaches dlt, which alone knows whether the table appends."""
        self.select(batch, passed, keeping="append" if self.run.ledger.knows_rows else "keyed", key=())

    def select(self, batch: Batch, passed: StepResult, *, keeping: Keeping, key: Sequence[str]) -> Batch:
        run, origin, appends = self.run, batch.origin, keeping == "append"
        if appends and not self._has_asked:
            self._ask_about_repeats()
        has_rows = appends and not run.parts.context.retry and self._appended.has_rows_of(origin.file or "")
        self.note_batch(batch, passed, keeping, key, has_entries=appends)
        records = self.sift(batch, passed, key, self._appended.meet if has_rows else None)
        if appends and run.is_real:
            self._appending.add(records)
            self._appends.add(origin.unit)
        self._handed[origin.unit] += len(records)
        return records

    def pass_through(self, resource: str, keeping: Keeping, rows: int) -> None:
        self.run.counts.result.read += rows
        self.run.units.pass_through(resource, rows, keeping)
        self._handed[resource] += rows

    def extracted(self) -> None:
        self.run.counts.begin(Phase("preparing", total=self._handed.total()))
        self.check_controls()  # dlt goes on to load before the engine returns
        self.settle_fixes(can_ask=bool(self._appends) or not self.run.is_real)

    def turn(self) -> AbstractContextManager[LockCheck]:
        context = self.run.parts.context
        return turn(self.run.ledger.folder, f"run {context.run_id}", context.warn)

    def unfinished_runs(self) -> list[str]:
        runs = (run for run in reversed(read_history(self.run.ledger.folder)) if run["kind"] in ("run", "retry"))
        unfinished = takewhile(lambda run: run["status"] in ("failed", "interrupted"), runs)
        return [run["run_id"] for run in unfinished if run["run_id"] != self.run.parts.context.run_id]

    def loading(self, load_id: str, tables: Sequence[str]) -> None:
        run, rows = self.run, self._handed.total()
        if run.units.replaces_partition and not run.parts.context.retry:
            run.check_lock()  # no more is needed: the next run replaces whatever this one leaves
        elif tables or run.options.replace:
            save_as_pending(run, load_id, tables, self._count_as_loaded)
            run.has_begun = True
            run.counts.result.sent = run.counts.result.in_doubt = rows
        run.counts.begin(Phase("loading", total=rows))

    def nothing_appended(self) -> None:
        run = self.run
        if run.pending and not run.pending.replaces:
            discard_pending(run.ledger.folder)
            run.pending, run.has_begun = None, False
            run.counts.result.sent = run.counts.result.in_doubt = 0

    def loaded(self) -> None:
        run, result = self.run, self.run.counts.result
        run.has_begun = True
        run.counts.begin(Phase("finishing"))
        if run.pending:
            result.ok, result.in_doubt = result.in_doubt, 0
            write_pending(run.ledger.folder, replace(run.pending, is_loaded=True))
            return
        if run.options.replace:  # of an earlier one that did not end
            discard_pending(run.ledger.folder)
        self._count_as_loaded()

    def _count_as_loaded(self) -> None:
        run, result = self.run, self.run.counts.result
        result.sent = result.ok = self._handed.total()
        recorded = self._recorded()
        if recorded:
            batches = (batch for batch in self._appending if batch.origin.unit in recorded)
            rows = enumerate(trace for batch in batches for trace in run.tracer.of_records(batch))
            run.ledger.write_many(run.tracer.entry(trace, result.run_id, number, "loaded") for number, trace in rows)
            run.loads.mark_unfinished()
        elif run.options.full_refresh and run.ledger.exists:
            run.ledger.claim()
        for unit in self._handed.keys() - recorded:
            run.units.count_loaded(unit, self._handed[unit])

    def finish(self) -> None:
        if not self.run.is_real:
            self.extracted()
        self._appending.close()

    def abandon(self) -> None:
        self._appending.close()

    def _recorded(self) -> set[str]:
        """The units whose rows a later run could bring again as part of the same load."""
        run = self.run
        if run.counts.result.rejected or run.parts.context.retry or self._remembers:
            return self._appends
        if any(self._appended.has_rows_of(file) for file in run.loads.read):
            return self._appends
        return set()

    def _ask_about_repeats(self) -> None:
        """The files are read once more for this, since the answer decides what dlt is given of their first rows."""
        self._has_asked = True
        for batch in self.run.parts.source.read(copy.deepcopy(self.run.start_state)):
            self.run.loads.add(batch)
        self.settle_repeats(asks=True)


class _AppendingRows:
    """The rows that were handed to tables that append, in case the ledger has to learn them.

    Files can be read again. Other sources may not give the same rows twice, so theirs are kept on disk.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._rereads = run.parts.source.capabilities.rereads and not (run.parts.context.retry or run.corrections)
        self._to_reread: list[tuple[int, Sequence[int | None]]] = []  # of each batch: its length, and what was handed
        self._kept = tempfile.TemporaryFile()  # noqa: SIM115 - closed by close()

    def add(self, records: Batch) -> None:
        positions = records.positions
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
                    hint = "Nothing was loaded. Run again once it is complete."
                    raise FatalRunError(f"{batch.origin.file} changed during the load", hint, code="file_changed")
                yield Batch([], batch.origin, positions)
            next(again, None)  # only at the end of a file does the source see that it has changed
        self._kept.seek(0)
        while self._kept.peek(1):
            yield pickle.load(self._kept)

    def close(self) -> None:
        self._kept.close()
