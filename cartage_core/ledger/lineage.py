"""The way back from a record to the source row that it came from, and the hashes by which that row is known."""

from __future__ import annotations

import hmac
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import Any

from cartage_core.ledger.entries import Entry, State
from cartage_core.ledger.unloaded import UnloadedRow
from cartage_core.records import Batch, Origin, Record
from cartage_core.results import Reject
from cartage_core.state.hashing import digest, key_text, row_digest
from cartage_core.state.spelling import loose_key, loose_row


@dataclass(frozen=True, eq=False)
class RetryOrigin(Origin):
    """Rows that are open rejects, as they were fixed."""

    fixes: Sequence[UnloadedRow] = field(default=(), kw_only=True)


@dataclass(slots=True)
class Trace:
    """Where one record came from."""

    file: str
    source: str | None
    resource: str | None
    original: Record | None  # None where a step hid it
    row: str  # the hash of the source row, or else of the record itself
    part: int | None = None  # which of the row's records; None stands for all
    fix: UnloadedRow | None = None
    id: str | None = None  # under which the account knows it while it is not loaded
    was_loaded: bool = False  # the account has counted it as loaded before
    table: str | None = None  # which of the source's children has the row
    like: str | None = None  # once `Tracer.like_of` has worked it out

    def __reduce__(self) -> tuple[Any, ...]:
        return Trace, _TRACE_FIELDS(self)

    @property
    def unit(self) -> str:
        """The file, or else the dlt resource."""
        return self.file or self.resource or ""


_TRACE_FIELDS = attrgetter(*Trace.__slots__)


class Tracer:
    """Traces records to their rows. With a `secret` it seals every hash, so that none can be used to test guesses."""

    def __init__(self, secret: bytes | None = None) -> None:
        self._secret = secret
        self.corrected: dict[tuple[str | None, str], tuple[Record, Record]] = {}  # before and after, by place and hash

    def note_correction(self, source: str | None, row: Record, fixed: Record) -> None:
        """A run has laid a fix over a row. Its trace will still have it as it was read."""
        if fixed != row:
            self.corrected[source, self.row(row)] = row, fixed

    def change_of(self, trace: Trace) -> tuple[Record, Record] | None:
        """The row before and after its fix, in a run or in a retry."""
        if trace.fix:
            return trace.fix.cells or {}, trace.original or {}
        return self.corrected.get((trace.source, trace.row))

    def seal(self, hashed: str) -> str:
        return hmac.digest(self._secret, hashed.encode(), "sha256").hex()[:32] if self._secret else hashed

    def row(self, row: Record) -> str:
        return self.seal(row_digest(row))

    def like(self, row: Record) -> str:
        return self.seal(loose_row(row))

    def like_of(self, trace: Trace) -> str:
        """Of the row as it stands in the source."""
        if trace.fix:
            return trace.fix.like or trace.row
        trace.like = trace.like or (trace.row if trace.original is None else self.like(trace.original))
        return trace.like

    def is_changed(self, trace: Trace) -> bool:
        """Whether it is a retried row that a sheet has changed."""
        return trace.fix is not None and self.row(trace.original or {}) != trace.row

    def keys(self, fields: Sequence[str], *records: Record | None) -> list[str]:
        """The key that each of `records` has, less its spelling. Steps may change a key, so a row can have two."""
        if not fields:
            return []
        keys = (key_of(record, fields) for record in records)
        return list(dict.fromkeys(self.seal(loose_key(key)) for key in keys if key))

    def of_reject(self, origin: Origin, reject: Reject) -> Trace:
        if reject.position is None and reject.original is not None:  # a line that never became a record
            return Trace(origin.file or "", reject.source, origin.resource, reject.original, self.row(reject.original))
        return self.of_row(origin, reject.position, reject.record, reject.original)

    def of_records(self, batch: Batch) -> Iterator[Trace]:
        """One for each record. Where steps made several records of a row, they are numbered."""
        origin, made = batch.origin, Counter[int]()
        originals = origin.rows_at(position for position in batch.positions if position is not None)
        for index, position in enumerate(batch.positions):
            if position is None:
                trace = self.of_row(origin, None, batch[index])
                trace.part = 0
            else:
                trace = self.of_row(origin, position, None, next(originals))
                trace.part = made[position] + (trace.part or 0)
                made[position] += 1
            yield trace

    def of_row(
        self, origin: Origin, position: int | None, record: Record | None = None, original: Record | None = None
    ) -> Trace:
        """`original` saves looking the row up again."""
        file = origin.file or ""
        if position is None:
            return Trace(file, None, origin.resource, None, self.row(record or {}))
        original = origin.row(position) if original is None else original
        if isinstance(origin, RetryOrigin):
            fix = origin.fixes[position]
            about = fix.row, fix.part, fix, fix.id, fix.was_loaded, fix.table
            return Trace(file, fix.source, origin.resource, original, *about)
        return Trace(file, origin.label(position), origin.resource, original, self.row(original), table=origin.table)

    def entry(self, trace: Trace, run_id: str, number: int, state: State) -> Entry:
        """A ledger entry for the row, which is the run's `number`th."""
        entry: Entry = {"id": f"{_short(run_id)}-{number}", "state": state, "run": run_id}
        entry["file"], entry["row"], entry["like"] = trace.file, trace.row, self.like_of(trace)
        if trace.source:
            entry["source"] = trace.source
        if trace.part:
            entry["part"] = trace.part
        if trace.id:
            entry["closes"] = [trace.id]
        if trace.fix:
            entry["read"] = trace.fix.run
            entry["fixed_row"] = self.row(trace.original or {})
            is_as_it_was = trace.fix.like and entry["fixed_row"] == trace.row
            entry["fixed_like"] = entry["like"] if is_as_it_was else self.like(trace.original or {})
        elif self.corrected and (change := self.change_of(trace)):
            entry["read"], entry["fixed_row"], entry["fixed_like"] = run_id, self.row(change[1]), self.like(change[1])
        return entry

    def sealed(self, entry: Entry) -> Entry:
        """An entry that was written before its pipeline had a secret."""
        for name in ("row", "fixed_row", "fixed_like", "respelt", "fix_of"):
            if name in entry:
                entry[name] = self.seal(entry[name])
        if "row" in entry and "like" in entry:
            entry["like"] = self.seal(entry["like"])
        if "rows" in entry:
            entry["rows"] = [self.seal(like) for like in entry["rows"]]
        if "before" in entry:
            self.sealed(entry["before"])
        return entry


def key_of(record: Record | None, fields: Sequence[str]) -> tuple[str, ...] | None:
    """None if a field is absent, or if all are empty."""
    if record is None or any(name not in record for name in fields):
        return None
    values = tuple(key_text(record[name]) for name in fields)
    return values if any(values) else None


@lru_cache(maxsize=8)
def _short(run_id: str) -> str:
    return digest(run_id)[:14]
