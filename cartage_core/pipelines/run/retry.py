"""Send open rejects through the steps again, as they are or as fixed in a sheet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from cartage_core.contracts.sources import Source, SourceCapabilities
from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.cells import from_cells
from cartage_core.ledger.lineage import RetryOrigin
from cartage_core.ledger.unloaded import KeptFix, UnloadedRow
from cartage_core.pipelines.corrections import cells_so_far, correction_of, is_surplus, with_fix
from cartage_core.pipelines.run.start import Run
from cartage_core.pipelines.sheets import Fix
from cartage_core.records import Batch, Record, line_of, without_source
from cartage_core.state.folder import StateFolder
from cartage_core.state.hashing import digest
from cartage_core.state.history import read_history
from cartage_core.validation.stats import file_hash


@dataclass(frozen=True)
class Retry:
    """Which open rejects to send: those of a fixed `sheet`, which has them by their id, or else all."""

    sheet: Mapping[str, Fix] | None = None
    file: Path | None = None  # that the sheet was read from


class RetrySource(Source):
    """The open rejects, in place of the pipeline's own source."""

    def __init__(self, run: Run, retry: Retry) -> None:
        self.original = run.parts.source
        self.capabilities = SourceCapabilities(dlt_resources=self.original.capabilities.dlt_resources)
        self._run, self._sheet, self._earlier_fixes = run, retry.sheet, dict(run.unloaded.fixes)
        _refuse_after_an_unfinished_run(run.ledger.folder)
        if retry.file:
            run.parts.context.has_read("fixes", retry.file.name, file_hash([retry.file]))
        self._may_be_posted = run.ledger.knows_rows and not run.options.new_load
        self._rejects = self._chosen(list(run.unloaded.open_rejects()))
        run.unloaded.meet(self._rejects)
        self._reread = self._from_the_source()
        self.fixes = self._as_kept()
        if run.parts.terms and run.parts.ledger.ledger:
            run.unloaded.fixes |= self.fixes

    @property
    def size(self) -> int:
        """How many rows it gives."""
        return len(self._rejects)

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        for (file, resource), group in groupby(self._rejects, lambda reject: (reject.file, reject.resource)):
            fixes = list(group)
            lines = [line_of(fix.source) for fix in fixes] if file else None
            fresh = Batch.of([self._row(fix) for fix in fixes], file or None, lines)
            format = self.original.format_of(file) if file else None
            origin = RetryOrigin(fresh.origin.data, file or None, lines, resource, format, fixes[0].table, fixes=fixes)
            yield Batch(fresh.data, origin, fresh.positions)

    def dlt_resources(self) -> Any:
        """For their hints only."""
        return self.original.dlt_resources()

    def _chosen(self, rejects: list[UnloadedRow]) -> list[UnloadedRow]:
        """Those of the sheet, and with each the rest of its document."""
        context, result = self._run.parts.context, self._run.counts.result
        if self._sheet is not None:
            documents = {reject.document for reject in rejects if reject.id in self._sheet} - {None}
            rejects = [reject for reject in rejects if reject.id in self._sheet or reject.document in documents]
            if closed := len(self._sheet.keys() - {reject.id for reject in rejects}):
                result.read += closed
                result.skipped += closed
                context.note(
                    f"{closed:,} rows of the sheet are not open rejects of {context.run_name}, and were skipped"
                )
        stuck = {reject.document or reject.id: why for reject in rejects if (why := self._obstacle(reject))}
        for why in stuck.values():
            context.caution(why)
        usable = [reject for reject in rejects if (reject.document or reject.id) not in stuck]
        if waiting := len(rejects) - len(usable):
            result.read += waiting
            result.rejected += waiting
            result.causes["not retried; see the warnings"] = waiting
        tables = list(self._run.parts.source_spec.tables)
        return sorted(
            usable, key=lambda row: (tables.index(row.table), row.file, row.resource or "", line_of(row.source))
        )

    def _obstacle(self, reject: UnloadedRow) -> str | None:
        if reject.code == "left_unsent":
            return "rows that left the source before they were sent cannot be retried: put them back, or dismiss them"
        if reject.table not in self._run.parts.source_spec.tables:
            return f"rejects of '{reject.table}' stay open, as the source no longer has that child"
        if reject.cells is None:
            return "some rejects stay open because a step hid which rows they are: fix the source and run again"
        if reject.stage == "source":
            cells = self._cells(reject)
            if cells == reject.cells or any(text for name, text in cells.items() if is_surplus(name)):
                return f"{reject.source} stays open: put its cells under the right columns, or fix the source"
        return self._posted_meanwhile(reject) if self._may_be_posted else None

    def _posted_meanwhile(self, reject: UnloadedRow) -> str | None:
        """A later run may have brought the row from another file, or fixed at the source."""
        as_fixed = self._run.tracer.row(from_cells(self._cells(reject), reject.types or {}))
        for row in dict.fromkeys([reject.row, as_fixed]):
            if entry := self._run.ledger.posted_since(row, reject.run):
                where = entry.get("source", entry["run"])
                return (
                    f"reject {reject.id} stays open: a later run loaded the same row ({where}). "
                    "Close it with 'cartage rejects dismiss', or pass --new-load to send it as well"
                )
        return None

    def _cells(self, reject: UnloadedRow) -> dict[str, str]:
        return with_fix((self._sheet or {}).get(reject.id), self._so_far(reject))

    def _so_far(self, reject: UnloadedRow) -> dict[str, str]:
        return cells_so_far(reject, self._run.parts.corrections, self._earlier_fixes)

    def _row(self, reject: UnloadedRow) -> Record:
        cells = {n: text for n, text in self._cells(reject).items() if reject.stage != "source" or not is_surplus(n)}
        row = from_cells(cells, reject.types or {})
        if not reject.withheld:
            return row
        as_read = self._reread[reject.file, reject.row]
        return as_read | {name: value for name, value in row.items() if name not in reject.withheld}

    def _as_kept(self) -> dict[str, KeptFix]:
        """The source still has the rows as they were, so later runs lay these over them.

        A row that is put back as it was read gets one too, or an earlier fix would go on holding for it.
        """
        run, fixes = self._run, {}
        for reject in self._rejects:
            if run.tracer.row(self._row(reject)) != reject.row or self._cells(reject) != self._so_far(reject):
                cells = {name: text for name, text in self._cells(reject).items() if name not in reject.withheld}
                fixes[reject.id] = fix = KeptFix(row=reject.row, cells=cells)
                if not run.parts.key:
                    fix["file"] = reject.file
                if correction := correction_of(run.parts.corrections, reject.id, reject.correction):
                    fix["correction"] = digest(correction.cells)
        return fixes

    def _from_the_source(self) -> dict[tuple[str, str], Record]:
        """The rows with withheld fields. The same pass shows a `unique` step the rows that are not being retried."""
        chain = self._run.parts.chain
        wanted = {(reject.file, reject.row) for reject in self._rejects if reject.withheld}
        found: dict[tuple[str, str], Record] = {}
        if wanted or (self._rejects and chain.has("unique")):
            retried = {(reject.source, reject.row) for reject in self._rejects}
            for batch in self.original.read({}):
                rows = [without_source(row) for row in batch.rows]
                keys = [(batch.origin.file or "", self._run.tracer.row(row)) for row in rows]
                found |= {key: row for key, row in zip(keys, rows, strict=True) if key in wanted}
                if chain.has("unique"):
                    chain.apply(
                        batch.take([at for at, key in enumerate(keys) if (batch.source(at), key[1]) not in retried])
                    )
        for reject in self._rejects:
            if reject.withheld and (reject.file, reject.row) not in found:
                problem = (
                    f"reject {reject.id} lacks {', '.join(reject.withheld)}, and its row is no longer in the source"
                )
                raise DecisionNeeded(problem, "Those fields are never stored. Fix the source and run the pipeline.")
        return found


def _refuse_after_an_unfinished_run(folder: StateFolder) -> None:
    for run in reversed(read_history(folder)):
        if run["kind"] == "run" and run["status"] in ("ok", "rejects"):
            return
        if run["kind"] == "run" and (run["status"] == "interrupted" or run["ok"] or run["in_doubt"]):
            problem = f"run {run['run_id']} did not reach its end, and may have loaded rows that are listed as rejects"
            raise DecisionNeeded(problem, "Run the pipeline to its end first.")
