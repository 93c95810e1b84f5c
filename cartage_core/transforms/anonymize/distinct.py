"""Run a Python function once for each distinct row of a table that arrives in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

REMEMBERED_BYTES = 64 * 2**20
"""Past this, new rows are worked out again in each batch that has them."""


class OncePerDistinct:
    """`function` takes a row's cells and returns one value for each column of `results`."""

    def __init__(self, function: Callable[..., Iterable[Any]], results: Mapping[str, type[pl.DataType]]) -> None:
        self._function = function
        self._results = dict(results)
        self._known: pl.DataFrame | None = None

    def apply(self, columns: list[pl.Series]) -> pl.DataFrame:
        """The results, row for row. The columns are text without nulls."""
        rows = pl.DataFrame({f"_{at}": column for at, column in enumerate(columns)})
        known = self._known if self._known is not None else self._work_out(rows.clear())
        new = self._work_out(rows.join(known, on=rows.columns, how="anti").unique(maintain_order=True))
        known = pl.concat([known, new])
        if known.estimated_size() + 16 * known.width * known.height <= REMEMBERED_BYTES:
            self._known = known
        return rows.join(known, on=rows.columns, how="left", maintain_order="left").select(*self._results)

    def _work_out(self, rows: pl.DataFrame) -> pl.DataFrame:
        # Built from Python values: a slice of the batch would keep the whole batch in memory.
        cells = [column.to_list() for column in rows]
        results = list(zip(*map(self._function, *cells), strict=True)) or [()] * len(self._results)
        return pl.DataFrame([*cells, *map(list, results)], schema={**rows.schema, **self._results}, orient="col")
