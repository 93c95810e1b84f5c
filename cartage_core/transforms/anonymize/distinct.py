"""Run a Python function once for each distinct row of a table that arrives in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

REMEMBERED_BYTES = 96 * 2**20
"""Past this, new rows are worked out again in each batch that has them."""

_CELL_BYTES = 32  # Polars leaves the 16 bytes that point to each text, in and out, out of its estimate


class OncePerDistinct:
    """`function` takes a row's cells and returns one value for each column of `results`."""

    def __init__(self, function: Callable[..., Iterable[Any]], results: Mapping[str, type[pl.DataType]]) -> None:
        self._function = function
        self._results = dict(results)
        self._known: pl.DataFrame | None = None

    def apply(self, columns: list[pl.Series]) -> pl.DataFrame:
        """The results, row for row. The columns are text without nulls."""
        keys = [f"_{at}" for at in range(len(columns))]
        rows = pl.DataFrame(dict(zip(keys, columns, strict=True))).with_row_index("_row")
        known = self._known if self._known is not None else self._work_out(rows[keys].clear())
        # An inner join, unlike a left join, builds its table from the smaller side.
        found = rows.join(known, on=keys).drop(keys)
        if len(found) < len(rows):
            unknown = rows.filter(pl.repeat(True, len(rows), eager=True).scatter(found["_row"], False))
            new = self._work_out(unknown[keys].unique(maintain_order=True))
            found = found.vstack(unknown.join(new, on=keys).drop(keys))
            if known.estimated_size() + _CELL_BYTES * len(keys) * len(known) < REMEMBERED_BYTES:
                self._known = known.vstack(new).rechunk()
        return found.sort("_row").drop("_row")

    def _work_out(self, rows: pl.DataFrame) -> pl.DataFrame:
        # Built from Python values: a slice of the batch would keep the whole batch in memory.
        cells = [column.to_list() for column in rows]
        results = list(zip(*map(self._function, *cells), strict=True)) or [()] * len(self._results)
        return pl.DataFrame([*cells, *map(list, results)], schema={**rows.schema, **self._results}, orient="col")
