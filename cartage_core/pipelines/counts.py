"""A run's counts and rejects. Every reject passes through here, and leaves with nothing in it that must not be seen."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from cartage_core.contracts.context import RunContext
from cartage_core.contracts.posting import Notice
from cartage_core.ledger.cells import to_cells
from cartage_core.ledger.lineage import Trace, Tracer
from cartage_core.ledger.unloaded import UnloadedRow, UnloadedRows
from cartage_core.pipelines.redaction import Redactor
from cartage_core.progress import Phase
from cartage_core.records import SOURCE, Record
from cartage_core.results import DOCUMENT_FATES, ERRORS_KEPT, Reject, RunResult
from cartage_core.state.folder import json_line
from cartage_core.state.hashing import key_text

if TYPE_CHECKING:
    from cartage_core.ledger.spool import Staged

_CAUSES_KEPT = 100

T = TypeVar("T")


class Counts:
    """Keeps a run's result up to date, and writes its rejects file."""

    def __init__(
        self,
        result: RunResult,
        path: Path,
        redactor: Redactor,
        context: RunContext,
        unloaded: UnloadedRows,
        tracer: Tracer,
    ) -> None:
        self.result = result
        self.redactor = redactor
        self.mutex = threading.RLock()
        self.rehearsed = 0  # rows that have passed a rehearsal, and end as not sent
        self.retried: set[str] = set()  # ids of the rejects that a retry has got through the steps, and not rejected
        self.corrections: Mapping[str | None, str] = {}  # the id of the one that each `_source` has got
        self._path, self._context, self._unloaded, self._tracer = path, context, unloaded, tracer
        self._file: IO[bytes] | None = None

    def reject(self, reject: Reject, trace: Trace, key: Mapping[str, Any] | None = None, **about: Any) -> None:
        """`about` is what else the account is to know of the row."""
        with self.mutex:
            safe = self.redactor.reject(reject, trace.original)
            safe.source, safe.table, safe.row = trace.source or reject.source, trace.table, trace.row
            safe.id = trace.id or self._unloaded.new_id(trace.file, trace.row, trace.part)
            safe.correction = trace.fix.correction if trace.fix else self.corrections.get(safe.source)
            self.retried.discard(safe.id)
            self._count(safe)
            self._write(safe)
            shown = key and [key_text(value) for value in self.redactor.record(dict(key)).values()]
            self._unloaded.put(replace(self._as_open(safe, trace), key=shown or None, **about))

    def warn(self, notices: Sequence[Notice], record: Record) -> None:
        """Count the warnings of one document, whose first record this is, once for each cause."""
        kept = self.result.warning_causes
        for notice in {notice.cause: notice for notice in notices}.values():
            safe = self.redactor.reject(Reject("destination", notice.message, record=record, cause=notice.cause), None)
            cause = safe.cause or ""
            cause = cause if cause in kept or len(kept) < _CAUSES_KEPT else "other causes"
            example = f"{record[SOURCE]}: {safe.message}" if record.get(SOURCE) else safe.message
            kept.setdefault(cause, {"documents": 0, "example": example})["documents"] += 1

    def document(self, first: Staged, fate: str, count: int = 1) -> None:
        """Count the document that begins with this row. Child rows that have no parent are no document."""
        if self.result.documents is not None and first.trace.table is None:
            self.result.documents[fate] += count

    def skip_dismissed(self) -> None:
        self.result.skipped += 1
        self._context.note("dismissed rows were skipped; they are sent once they have changed")

    def begin(self, phase: Phase) -> None:
        self._context.services.begin(replace(phase, result=self.result))

    def each(self, phase: Phase, items: Iterable[T], size: Callable[[T], int] = lambda item: 1) -> Iterator[T]:
        """A phase that is one pass over `items`."""
        done = 0
        self.begin(replace(phase, done=lambda: done))
        for item in items:
            yield item
            done += size(item)

    @property
    def left(self) -> int:
        """The rows that have met no fate yet."""
        return self.result.read + self.result.added - self.result.accounted

    def balance(self) -> None:
        """Rows that have met no other fate were not sent."""
        self.result.not_sent = self.left
        if documents := self.result.documents:
            documents["not_sent"] = documents["read"] - sum(documents[fate] for fate in DOCUMENT_FATES)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _count(self, reject: Reject) -> None:
        result, cause = self.result, reject.cause or ""
        result.rejected += 1
        if reject.code == "waiting":
            result.waiting += 1
        result.causes[cause if cause in result.causes or len(result.causes) < _CAUSES_KEPT else "other causes"] += 1
        if len(result.errors) < ERRORS_KEPT:
            result.errors.append(reject)

    def _as_open(self, reject: Reject, trace: Trace) -> UnloadedRow:
        cells, types = (None, None) if reject.original is None else to_cells(reject.original)
        # A row is as old as the run that read it, also after a retry, or a run that found it overtaken.
        earlier = trace.fix or (self._unloaded.get(trace.id) if reject.code == "key_overtaken" else None)
        return UnloadedRow(
            id=reject.id or "",
            run=earlier.run if earlier else self.result.run_id,
            row=trace.row,
            file=trace.file,
            resource=trace.resource,
            source=reject.source,
            like=self._tracer.like_of(trace),
            part=trace.part,
            stage=reject.stage,
            code=reject.code,
            message=reject.message,
            cause=reject.cause or "",
            cells=cells,
            types=types or None,
            withheld=reject.withheld or (),
            passed=bool(trace.fix and trace.fix.passed),
            gone=bool(trace.fix and trace.fix.gone),
            was_loaded=trace.was_loaded,
            table=trace.table,
            correction=reject.correction,
        )

    def _write(self, reject: Reject) -> None:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file, self.result.rejects_path = self._path.open("wb"), str(self._path)
        self._file.write(json_line(reject.to_dict()))
        self._file.flush()
