"""A run's counts and rejects. Every reject passes through here, and leaves with nothing in it that must not be seen."""

from __future__ import annotations

import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import orjson

from cartage_core.contracts.context import Services
from cartage_core.ledger.cells import to_cells
from cartage_core.ledger.lineage import Trace, trace_reject
from cartage_core.ledger.open_rejects import OpenReject
from cartage_core.pipelines.redaction import Redactor
from cartage_core.records import Batch
from cartage_core.results import ERRORS_KEPT, Reject, RunResult
from cartage_core.state.folder import json_line
from cartage_core.state.hashing import digest

_CAUSES_KEPT = 100
_PROGRESS_SECONDS = 0.2


class Counts:
    """Keeps a run's result up to date, and writes its rejects file."""

    def __init__(self, result: RunResult, path: Path, redactor: Redactor, services: Services) -> None:
        self.result = result
        self.redactor = redactor
        self.mutex = threading.RLock()
        self.retried: set[str] = set()  # ids of the rejects that a retry has got through the steps
        self._rows: set[int] = set()
        self._path = path
        self._on_progress = services.on_progress
        self._shown = 0.0
        self._files: tuple[IO[bytes], IO[bytes]] | None = None
        self._repeats = Counter[bytes]()

    def reject(self, reject: Reject, trace: Trace, document: str | None = None, key: str | None = None) -> None:
        with self.mutex:
            safe = self.redactor.reject(reject, trace.original)
            safe.source = trace.source or reject.source
            safe.id = trace.fix.id if trace.fix else self._new_id(trace)
            self._rows.add(int(trace.row[:15], 16))
            self._count(safe)
            shown, kept = self._open_files()
            shown.write(json_line(safe.to_dict()))
            shown.flush()
            kept.write(json_line(vars(self._as_open(safe, trace, document, key))))

    def reject_all(self, batch: Batch, rejects: list[Reject]) -> None:
        for reject in rejects:
            self.reject(reject, trace_reject(batch.origin, reject))

    def open_rejects(self) -> Iterator[OpenReject]:
        """This run's."""
        if self._files:
            self._files[1].seek(0)
            yield from (OpenReject(**orjson.loads(line)) for line in self._files[1])

    def has_rejected(self, row: str) -> bool:
        return int(row[:15], 16) in self._rows

    def progress(self) -> None:
        if self._on_progress and time.monotonic() - self._shown > _PROGRESS_SECONDS:
            self._shown = time.monotonic()
            self._on_progress(self.result)

    def balance(self) -> None:
        """Rows that have met no other fate were not sent."""
        r = self.result
        r.not_sent = r.read + r.added - r.filtered - r.skipped - r.ok - r.rejected - r.in_doubt

    def close(self) -> None:
        for file in self._files or ():
            file.close()

    def _count(self, reject: Reject) -> None:
        result, cause = self.result, reject.cause or ""
        result.rejected += 1
        result.causes[cause if cause in result.causes or len(result.causes) < _CAUSES_KEPT else "other causes"] += 1
        if len(result.errors) < ERRORS_KEPT:
            result.errors.append(reject)

    def _new_id(self, trace: Trace) -> str:
        """The same in every run for as long as the row is. The letter keeps a spreadsheet from seeing a number."""
        same = digest([trace.file, trace.row, trace.part or 0])
        self._repeats[key := bytes.fromhex(same[:20])] += 1
        return "r" + digest([same, self._repeats[key]])[:15]

    def _as_open(self, reject: Reject, trace: Trace, document: str | None, key: str | None) -> OpenReject:
        cells, types = (None, {}) if reject.original is None else to_cells(reject.original)
        return OpenReject(
            id=reject.id or "",
            run=trace.fix.run if trace.fix else self.result.run_id,
            stage=reject.stage,
            message=reject.message,
            cause=reject.cause or "",
            source=reject.source,
            file=trace.file,
            resource=trace.resource,
            row=trace.row,
            part=trace.part,
            document=document,
            key=key,
            cells=cells,
            types=types,
            withheld=reject.withheld,
            passed=bool(trace.fix and trace.fix.passed),
        )

    def _open_files(self) -> tuple[IO[bytes], IO[bytes]]:
        if self._files is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._files = self._path.open("wb"), tempfile.TemporaryFile()  # noqa: SIM115 - closed by close()
            self.result.rejects_path = str(self._path)
        return self._files
