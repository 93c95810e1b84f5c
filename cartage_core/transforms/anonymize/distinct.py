"""Run a Python function once for each distinct row of a table that arrives in batches."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import polars as pl

REMEMBERED_BYTES = 128 * 2**20
"""Past this, new rows are worked out again in each batch that has them."""

_CELL_BYTES = 16  # Polars leaves what points to each text out of its estimate


class OncePerDistinct:
    """A function of rows that is called once for each distinct row.

    `function` takes a row's cells and returns one value for each column of `results`.

    Known rows are kept in a few runs, sorted by a hash. A join would go through all of them for every batch.
    """

    def __init__(self, function: Callable[..., Iterable[Any]], results: Mapping[str, type[pl.DataType]]) -> None:
        self._function = function
        self._results = dict(results)
        self._runs: list[pl.DataFrame] = []
        self._bytes = 0

    def apply(self, columns: list[pl.Series]) -> pl.DataFrame:
        """The results, row for row. The columns are text without nulls, and not empty."""
        cells = {f"_{at}": column.rechunk() for at, column in enumerate(columns)}
        hashes = _hashes(columns)
        order = hashes.arg_sort()
        waiting = pl.DataFrame(
            {"_row": order} | {name: one.gather(order) for name, one in {"_hash": hashes, **cells}.items()}
        )
        runs, parts = self._runs[::-1], []
        while len(waiting):
            run = runs.pop() if runs else self._learn(waiting, list(cells))
            nearest = run["_hash"].search_sorted(waiting["_hash"]).clip(upper_bound=len(run) - 1)
            same = reduce(operator.and_, (run[name].gather(nearest) == waiting[name] for name in cells))
            nearest = nearest.filter(same)
            found = [run[name].gather(nearest) for name in self._results]
            parts.append(pl.DataFrame([waiting["_row"].filter(same), *found]))
            waiting = pl.DataFrame([column.filter(~same) for column in waiting])
        rows, *results = pl.concat(parts, rechunk=True)
        back = order.scatter(rows, pl.int_range(len(rows), eager=True))
        return pl.DataFrame([column.gather(back) for column in results])

    def _learn(self, waiting: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        """A run with the first row of each hash. They are worked out in the batch's order."""
        new = waiting.filter(waiting["_hash"].ne_missing(waiting["_hash"].shift())).sort("_row")
        # Built from Python values: a slice of the batch would keep the whole batch in memory.
        cells = [new[name].to_list() for name in keys]
        results = map(list, zip(*map(self._function, *cells), strict=True))
        schema = dict.fromkeys(keys, pl.String) | self._results
        run = pl.DataFrame([*cells, *results], schema, orient="col").hstack([new["_hash"]]).sort("_hash")
        if self._bytes < REMEMBERED_BYTES:
            self._bytes += int(run.estimated_size()) + _CELL_BYTES * len(schema) * len(run)
            self._keep(run)
        return run

    def _keep(self, run: pl.DataFrame) -> None:
        while self._runs and len(self._runs[-1]) < 4 * len(run):
            run = self._runs.pop().vstack(run).sort("_hash")
        self._runs.append(run.rechunk())


def _hashes(columns: list[pl.Series]) -> pl.Series:
    return reduce(operator.xor, (column.hash(seed) for seed, column in enumerate(columns)))
