"""`frame`: the user's function from a Polars DataFrame to another."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from cartage_core.config.project.steps import StepSpec
from cartage_core.config.project.user_code import check_call, load_function
from cartage_core.config.yaml.blocks import plain
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.records import SOURCE, Batch, Record
from cartage_core.transforms.exceptions import described


class FrameFunction(Step):
    """The `frame` step. The frame's `_source` column tells which row each row that comes back was."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._ref, self._location = spec.frame or "", spec.at("frame")
        self._function, self._arguments = load_function(self._ref), plain(spec.with_)
        self._context = context
        check_call(self._function, self._ref, 1, self._arguments)

    def apply(self, batch: Batch) -> StepResult:
        if not batch:
            return StepResult(batch)
        given = _labelled(batch)
        returned = self._call(given)
        rows = _rows_of(returned, given[SOURCE])
        # A row that does not say which it was stands for any that did not come back.
        kept = min(rows.drop_nulls().n_unique() + rows.null_count(), len(batch))
        after = _batch_of(returned.drop(SOURCE, strict=False), rows, batch)
        return StepResult(after, filtered=len(batch) - kept, added=len(after) - kept)

    def _call(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A failure stops the run: no single record can be blamed for it."""
        try:
            result = self._function(frame.clone(), **self._arguments)
            result = result.collect() if isinstance(result, pl.LazyFrame) else result
        except (Exception, pl.exceptions.PanicException) as error:
            if isinstance(error, CartageError) and not self._context.withheld:
                raise
            problem = described(error, self._ref, self._context, str(error).partition("\n\n")[0])
            failure = FatalRunError(problem, "Fix the function.", location=self._location)
            try:
                raise failure from (None if self._context.withheld else error)
            finally:
                failure.__context__ = None  # which dlt would write into its trace
        if not isinstance(result, pl.DataFrame):
            problem = f"{self._ref} returned {type(result).__name__}, not a Polars DataFrame"
            raise FatalRunError(problem, "Return the frame.", location=self._location)
        return result


def _labelled(batch: Batch) -> pl.DataFrame:
    """Records from dlt have no `_source`, so they get one for the length of the call."""
    frame = batch.frame_with_source
    return frame if SOURCE in frame else frame.with_columns(pl.format("row:{}", pl.row_index()).alias(SOURCE))


def _rows_of(returned: pl.DataFrame, labels: pl.Series) -> pl.Series:
    """For each row that came back, its index in the batch; null if it does not say."""
    if SOURCE not in returned:
        return pl.repeat(None, len(returned), dtype=pl.UInt32, eager=True)
    indexes = pl.int_range(len(labels), dtype=pl.UInt32, eager=True)
    if returned[SOURCE].equals(labels):
        return indexes
    first = labels.is_first_distinct() & labels.is_not_null()
    return returned[SOURCE].cast(pl.String).replace_strict(labels.filter(first), indexes.filter(first), default=None)


def _batch_of(frame: pl.DataFrame, rows: pl.Series, given: Batch) -> Batch:
    indexes = rows.to_list()
    positions: Sequence[int | None] = given.positions
    if indexes != list(range(len(given))):
        positions = [None if at is None else positions[at] for at in indexes]
    if given.is_columnar and pl.Object not in frame.dtypes:
        return given.with_data(frame, positions)
    return given.with_data(_records(frame, rows, given), positions)


def _records(frame: pl.DataFrame, rows: pl.Series, given: Batch) -> list[Record]:
    """A column that came back unchanged is taken from the dicts: Polars evens out decimals, zones and absent keys."""
    before = {cells.name: cells for cells in given.frame if cells.dtype != pl.Object and not rows.has_nulls()}
    same = {
        cells.name
        for cells in frame
        if cells.name in before and cells.equals(before[cells.name].gather(rows), check_dtypes=True)
    }
    records = []
    for at, row in zip(rows, frame.iter_rows(named=True), strict=True):
        old = {} if at is None else given.rows[at]
        kept = {
            name: value for name, value in row.items() if value is not None or name in old or name not in given.frame
        }
        records.append(kept | {name: old[name] for name in (*same, SOURCE) if name in old})
    return records
