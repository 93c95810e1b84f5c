"""The way back from a record to the source row that it came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from cartage_core.ledger.entries import Entry, State
from cartage_core.ledger.open_rejects import OpenReject
from cartage_core.records import Batch, Origin, Record
from cartage_core.results import Reject
from cartage_core.state.hashing import digest, row_digest


@dataclass(frozen=True, eq=False)
class RetryOrigin(Origin):
    """Rows that are open rejects, as they were fixed."""

    fixes: Sequence[OpenReject] = field(default=(), kw_only=True)


@dataclass(slots=True)
class Trace:
    """Where one record came from."""

    file: str
    source: str | None
    resource: str | None
    original: Record | None  # None where a step hid it
    row: str  # the hash of the source row, or else of the record itself
    part: int | None = None  # which of the row's records; None stands for all
    fix: OpenReject | None = None

    def entry(self, run_id: str, number: int, state: State) -> Entry:
        """A ledger entry for the row, which is the run's `number`th."""
        entry: Entry = {"id": f"{_short(run_id)}-{number}", "state": state, "run": run_id}
        entry["file"], entry["row"] = self.file, self.row
        if self.source:
            entry["source"] = self.source
        if self.part:
            entry["part"] = self.part
        if self.fix:
            entry["fixed_row"], entry["reject"] = row_digest(self.original or {}), self.fix.id
        return entry


@lru_cache(maxsize=8)
def _short(run_id: str) -> str:
    return digest(run_id)[:14]


def trace_of(origin: Origin, position: int | None, record: Record | None, original: Record | None = None) -> Trace:
    """`original` saves looking the row up again."""
    file = origin.file or ""
    if position is None:
        return Trace(file, None, origin.resource, None, row_digest(record or {}))
    original = origin.row(position) if original is None else original
    if isinstance(origin, RetryOrigin):
        fix = origin.fixes[position]
        return Trace(file, fix.source, origin.resource, original, fix.row, fix.part, fix)
    return Trace(file, origin.label(position), origin.resource, original, row_digest(original))


def trace_reject(origin: Origin, reject: Reject) -> Trace:
    if reject.position is None and reject.original is not None:  # a line that never became a record
        return Trace(origin.file or "", reject.source, origin.resource, reject.original, row_digest(reject.original))
    return trace_of(origin, reject.position, reject.record, reject.original)


def traces(batch: Batch) -> Iterator[Trace]:
    """One for each record. Where steps made several records of a row, they are numbered."""
    origin = batch.origin
    made = Counter[int]()
    for index, position in enumerate(batch.positions):
        if position is None:
            trace = trace_of(origin, None, batch[index])
            trace.part = 0
        else:
            trace = trace_of(origin, position, None, origin.rows[position])
            trace.part = made[position] + (trace.part or 0)
            made[position] += 1
        yield trace
