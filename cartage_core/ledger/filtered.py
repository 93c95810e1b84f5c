"""Filtered rows have no ledger entry, so only their hashes tell whether a file has them still."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.lineage import Tracer
from cartage_core.ledger.unloaded import MOST_KNOWN_FILTERED, UnitCounts, UnloadedRows
from cartage_core.records import Batch


class FilteredRows:
    """Knows a filtered row by its key, or without one by its cells, so that it counts once however its file changes."""

    def __init__(self, unloaded: UnloadedRows, tracer: Tracer) -> None:
        self._unloaded, self._tracer = unloaded, tracer
        self._met: set[str] = set()

    @cached_property
    def _known(self) -> set[str]:
        return {
            one for counts in (*self._unloaded.units.values(), self._unloaded.earlier) for one in counts.filtered_as
        }

    def add(self, batch: Batch, passed: StepResult, key: Sequence[str], now: UnitCounts) -> None:
        """Note the batch's filtered rows in `now`, and which known ones it has, whether or not they are filtered."""
        if room := MOST_KNOWN_FILTERED - len(now.filtered_as):
            now.filtered_as += [self._hash(batch, at, key) for at in filtered_positions(batch, passed)[:room]]
        before = self._unloaded.units.get(batch.origin.unit)
        if (key and self._known) or (before and before.filtered_as):  # with a key, a row is the same in any file
            self._met |= self._known & {self._hash(batch, at, key) for at in batch.positions if at is not None}

    def take_out(self, counts: UnitCounts) -> None:
        """Of earlier counts, the rows that this run has met and so counts itself."""
        left = [one for one in counts.filtered_as if one not in self._met]
        met = len(counts.filtered_as) - len(left)
        counts.rows, counts.filtered, counts.filtered_as = counts.rows - met, counts.filtered - met, left

    def _hash(self, batch: Batch, position: int, key: Sequence[str]) -> str:
        row = batch.origin.row(position)
        return next(iter(self._tracer.keys(key, row)), None) or self._tracer.like(row)


def filtered_positions(batch: Batch, passed: StepResult) -> list[int]:
    """Empty where a step has hidden which rows went through."""
    if not passed.filtered or None in passed.records.positions:
        return []
    kept = {*passed.records.positions, *(reject.position for reject in passed.errors)}
    return [position for position in batch.positions if position is not None and position not in kept]
