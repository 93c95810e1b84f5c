"""All columns of a file or a source, and the problems that were met in its rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from cartage_core.contracts.context import Services
from cartage_core.pipelines.profile.columns import CellCounts, ColumnProfile, describe
from cartage_core.progress import Phase
from cartage_core.records import Batch
from cartage_core.results import Reject
from cartage_core.tables.formats import has_numbers_as_text
from cartage_core.transforms.builtin.fields import text_of


@dataclass
class CountedMisfit:
    """One reason for which rows would not be loaded. `first` is where it was first met, and `example` the value."""

    stage: str
    problem: str
    column: str | None = None
    target: str | None = None
    destination: str | None = None
    first: str | None = None
    example: str | None = None
    count: int = 0


@dataclass
class _Table:
    rows: int = 0
    cells: dict[str, CellCounts] = field(default_factory=lambda: defaultdict(CellCounts))
    has_text: set[str] = field(default_factory=set)
    is_workbook: bool = False


class TableProfiler:
    """Is shown each batch as it was read. A source may have several tables: its children, or dlt's resources."""

    def __init__(self, services: Services | None = None) -> None:
        self._tables: dict[str, _Table] = defaultdict(_Table)
        self._misfits: dict[tuple[str | None, ...], CountedMisfit] = {}
        self.rows = 0
        if services:
            services.begin(Phase("reading", lambda: self.rows))

    def expect(self, names: Sequence[str]) -> None:
        """The columns of a file, which it has even without a row."""
        self._tables[""].cells.update({name: CellCounts() for name in names})

    def see(self, batch: Batch) -> None:
        table = self._tables[batch.origin.table or batch.origin.resource or ""]
        table.rows += len(batch)
        self.rows += len(batch)
        table.is_workbook |= has_numbers_as_text(batch.origin.format)
        for name in batch.fields:
            table.cells[str(name)].add(text_of(batch, name))
            if name not in table.has_text and _has_text(batch, name):
                table.has_text.add(name)
        for fault in batch.faults:
            self.reject(fault, fault.cause or "the line is malformed")

    def reject(self, reject: Reject, cause: str) -> None:
        self.count(CountedMisfit(reject.stage, cause, first=reject.source), 1)

    def count(self, misfit: CountedMisfit, times: int) -> None:
        kind = (misfit.stage, misfit.problem, misfit.column, misfit.target, misfit.destination)
        self._misfits.setdefault(kind, misfit).count += times

    def columns(self) -> list[tuple[str, ColumnProfile]]:
        """Each with its name in its own table. Among several tables, a column is called `table.name`."""
        places = [(label, name) for label, table in self._tables.items() for name in table.cells]
        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            return list(threads.map(lambda place: (place[1], self._column(*place)), places))

    def _column(self, label: str, name: str) -> ColumnProfile:
        table, whole = self._tables[label], f"{label}.{name}" if label and len(self._tables) > 1 else name
        counts, is_typed = table.cells[name].counts(), name not in table.has_text
        return describe(whole, counts, table.rows, is_typed=is_typed, is_of_workbook=table.is_workbook)

    def to_dict(self, columns: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "columns": columns,
            "misfits": [asdict(one) for one in sorted(self._misfits.values(), key=lambda one: -one.count)],
        }


def _has_text(batch: Batch, name: str) -> bool:
    if batch.is_columnar:
        return batch.frame[name].dtype in (pl.String, pl.Categorical, pl.Enum, pl.Object)
    return any(isinstance(row.get(name), str) for row in batch.rows)
