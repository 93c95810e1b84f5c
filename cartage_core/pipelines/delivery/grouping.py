"""Which document a row belongs to under `group_by`, also when a step has rejected it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cartage_core.contracts.steps import StepResult
from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.lineage import Trace, key_of
from cartage_core.ledger.spool import Spool, Staged, group_label
from cartage_core.records import Batch, Record


class Grouping:
    """Puts each record and each reject into its document.

    Steps may change the very fields that rows are grouped by, so a rejected row's values need not be final.

    They are final if no step from the rejecting one on has changed those fields in any row. Otherwise the row goes
    where the rows went that were read with the same values.
    """

    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._last_change = -1
        self._current: dict[int | None, tuple[str, ...] | None] = {}
        self._entering: dict[int, tuple[int, str | None]] = {}
        self._as_read: dict[str, str | None] = {}  # None where rows read alike ended up in several groups
        self._alike: dict[str, str] = {}
        self._pending: list[tuple[int, str | None]] = []

    def start(self, batch: Batch) -> None:
        self._current, self._entering = self._keys(batch), {}

    def watch(self, step: int, result: StepResult) -> None:
        for reject in result.errors:
            self._entering[id(reject)] = step, group_label(self._current.get(reject.position))
        keys = self._keys(result.records)
        if any(position is None or key != self._current.get(position) for position, key in keys.items()):
            self._last_change = max(self._last_change, step)
        self._current = keys

    def of_record(self, record: Record, trace: Trace) -> str | None:
        group = group_label(key_of(record, self._fields))
        if group:
            self._alike.setdefault(_loosely(group), group)
        as_read = group_label(key_of(trace.original, self._fields))
        if as_read and group and self._as_read.setdefault(as_read, group) != group:
            self._as_read[as_read] = None
        return group

    def note_reject(self, reject: object) -> None:
        """Call once for each staged reject, in order."""
        self._pending.append(self._entering.get(id(reject), (-1, None)))

    def place_rejects(self, spool: Spool) -> None:
        found = [
            (row.number, self._of_reject(row, *entering))
            for row, entering in zip(spool.rejected(), self._pending, strict=True)
        ]
        for number, group in found:
            if group:
                spool.regroup(number, group)

    def _of_reject(self, row: Staged, step: int, entering: str | None) -> str | None:
        assert row.reject is not None
        if row.known:
            return None
        if row.reject.stage != "source":
            if entering and step > self._last_change:
                return self._as_read.get(entering) or self._alike.get(_loosely(entering), entering)
            if group := self._as_read.get(group_label(key_of(row.trace.original, self._fields)) or ""):
                return group
        raise untold_group(row.trace, self._fields)

    def _keys(self, batch: Batch) -> dict[int | None, tuple[str, ...] | None]:
        if batch.is_columnar:
            present = [name for name in self._fields if name in batch.frame.columns]
            rows = batch.frame.select(present).to_dicts() if present else [{}] * len(batch)
        else:
            rows = batch.rows
        return {position: key_of(row, self._fields) for position, row in zip(batch.positions, rows, strict=True)}


def _loosely(group: str) -> str:
    """Less what steps tend to tidy in a key, for one of them may have been about to do so in the rejected row alone."""
    return re.sub(r"(?<!\d)0+|[\W_]", "", group.casefold())


def untold_group(trace: Trace, fields: Sequence[str]) -> DecisionNeeded:
    problem = f"{trace.source or 'a row'} is rejected, and its document ({', '.join(fields)}) cannot be told"
    return DecisionNeeded(problem, "Nothing was sent, as some document would have lacked a row. Fix that row first.")
