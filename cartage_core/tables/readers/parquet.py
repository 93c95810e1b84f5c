"""Parquet. In a pipeline, columns keep their types. A record's line is its row number."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from cartage_core.records import Batch
from cartage_core.results import Reject
from cartage_core.tables.detect.header import refuse_duplicates, respell
from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_values
from cartage_core.tables.layout import InputTable, Layout, Malformed
from cartage_core.tables.limits import MAX_WORKBOOK, check_width

_BATCH_CELLS = 2**19
_BATCH_BYTES = 8 * 2**20
_PIECE_ROWS = 4096
_DECIMAL_DIGITS = 38
_NOT_IN_POLARS = re.compile(r"arrow\.uuid|decimal256|tz=[+-]")
_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_FIRST_DAY, _LAST_DAY = ((day - dt.date(1970, 1, 1)).days for day in (dt.date.min, dt.date.max))
_FAR_DATE = "a date is outside the years 1 to 9999"
_UUID_GROUPS = ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12))


def read_parquet(file: TableFile, layout: Layout) -> InputTable:
    with _open(file) as parquet:
        columns = respell(parquet.schema_arrow.names, layout.expected)
    check_width(len(columns), file.at())
    refuse_duplicates(columns, file.at(), layout)
    if layout.in_package:
        return read_values(lambda: _rows(file, columns), file.name, replace(layout, header_rows=(1,)))
    return InputTable(columns, [], lambda: _batches(file, columns))


def _rows(file: TableFile, columns: list[str]) -> Iterator[Iterable[Any]]:
    """The header, and every row in its place: those that were rejected too."""
    yield columns
    read = 0
    for batch in _batches(file, columns):
        rows, faults, kept = batch.frame.iter_rows(), iter(batch.faults), set(batch.origin.lines or ())
        for _ in range(len(batch) + len(batch.faults)):
            read += 1
            if read in kept:
                yield next(rows)
            else:
                yield Malformed(list((next(faults).original or {}).values()), _FAR_DATE, "export a real date")


def _batches(file: TableFile, columns: list[str]) -> Generator[Batch]:
    read = 0
    with _open(file) as parquet:
        for rows in _by_size(parquet):
            series = (pl.Series(_for_polars(one.combine_chunks())) for one in rows)
            frame = pl.DataFrame(dict(zip(columns, series, strict=True)))
            yield _with_far_dates_rejected(frame, file, range(read + 1, read + 1 + len(rows)))
            read += len(rows)


def _with_far_dates_rejected(frame: pl.DataFrame, file: TableFile, lines: range) -> Batch:
    """Databases write `infinity` as the largest number of days, which is no date to Python or to any destination."""
    far = {column.name: _is_far(column) for column in frame if column.dtype in (pl.Date, pl.Datetime)}
    far = {name: marks for name, marks in far.items() if marks.any()}
    if not far:
        return Batch.of(frame, file.name, lines)
    is_far = pl.select(pl.any_horizontal(*far.values())).to_series()
    shown = {name: (frame[name].set(marks, None), frame[name].to_physical()) for name, marks in far.items()}
    rows = frame.with_columns(dates for dates, _ in shown.values())
    faults = []
    for at in is_far.arg_true():
        cells = rows.row(at, named=True) | {name: shown[name][1][at] for name in far if far[name][at]}
        original = {name: "" if cell is None else str(cell) for name, cell in cells.items()}
        source = f"{file.name}:{lines[at]}"
        faults.append(Reject("source", _FAR_DATE, source, code="malformed_line", original=original, cause=_FAR_DATE))
    return Batch.of(frame.filter(~is_far), file.name, pl.Series(lines).filter(~is_far).to_list(), faults=faults)


def _is_far(times: pl.Series) -> pl.Series:
    a_day = 86_400 * _PER_SECOND[times.dtype.time_unit] if isinstance(times.dtype, pl.Datetime) else 1
    return ~(times.to_physical() // a_day).is_between(_FIRST_DAY, _LAST_DAY).fill_null(True)


def _by_size(parquet: Any) -> Iterator[Any]:
    """Small pieces, joined up to a size. The file's own sizes are too low where it stores a repeated value once."""
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    sizes = [group.total_byte_size // group.num_rows for group in groups if group.num_rows]
    sizes += [sample.nbytes // len(sample) for sample in islice(parquet.iter_batches(16), 1)]
    pieces, size, cells = [], 0, 0
    for piece in parquet.iter_batches(min(_BATCH_BYTES // max([*sizes, 1]) + 1, _PIECE_ROWS)):
        pieces.append(piece)
        size, cells = size + piece.get_total_buffer_size(), cells + piece.num_rows * piece.num_columns
        if size >= _BATCH_BYTES or cells >= _BATCH_CELLS:
            yield pa.Table.from_batches(pieces)
            pieces, size, cells = [], 0, 0
    if pieces:
        yield pa.Table.from_batches(pieces)


def _for_polars(values: Any) -> Any:
    """Polars has no UUID, no decimal of more than 38 digits, and no time zone that is only an offset."""
    kind = values.type
    if pa.types.is_decimal256(kind):
        if kind.precision <= _DECIMAL_DIGITS:
            return values.cast(pa.decimal128(kind.precision, kind.scale))
        return pa.array([None if one is None else f"{one:f}" for one in values.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")):
        return values.cast(pa.timestamp(kind.unit, "UTC"))
    if isinstance(kind, pa.UuidType):
        digits = pl.lit(pl.Series(values.storage)).bin.encode("hex")
        text = pl.concat_str([digits.str.slice(*group) for group in _UUID_GROUPS], separator="-")
        return pl.select(text).to_series().to_arrow()
    if not pa.types.is_nested(kind) or not _NOT_IN_POLARS.search(str(kind)):
        return values
    if pa.types.is_struct(kind):
        fields = list(map(_for_polars, values.flatten()))
        return pa.StructArray.from_arrays(fields, kind.names, mask=values.is_null())
    if pa.types.is_fixed_size_list(kind):
        return pa.FixedSizeListArray.from_arrays(_for_polars(values.values), kind.list_size, mask=values.is_null())
    return pa.LargeListArray.from_arrays(values.offsets, _for_polars(values.values), mask=values.is_null())


@contextmanager
def _open(file: TableFile) -> Iterator[Any]:
    with file.open_seekable(MAX_WORKBOOK) as stream:
        try:
            # In nanoseconds, Spark's INT96 times would wrap around outside the years 1677 to 2262.
            yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20, coerce_int96_timestamp_unit="us")
        except (pa.ArrowException, OSError):
            problem = "not a readable Parquet file: it is cut short, damaged, or in another format"
            raise file.error("needs_read_option", problem, "Fetch it again, or set 'format'.") from None
