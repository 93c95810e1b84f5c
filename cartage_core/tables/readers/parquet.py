"""Parquet. In a pipeline, columns keep their types. A record's line is its row number."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from cartage_core.records import Batch
from cartage_core.tables.detect.header import refuse_duplicates, respell
from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_values
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.limits import MAX_WORKBOOK, check_width

_BATCH_CELLS = 2**19


def read_parquet(file: TableFile, layout: Layout) -> InputTable:
    with _open(file) as parquet:
        columns = respell(parquet.schema_arrow.names, layout.expected)
    check_width(len(columns), file.at())
    refuse_duplicates(columns, file.at(), layout)
    if layout.in_package:
        return read_values(lambda: _rows(file, columns), file.name, replace(layout, header_rows=(1,)))
    return InputTable(columns, [], lambda: _batches(file, columns))


def _rows(file: TableFile, columns: list[str]) -> Iterator[Iterable[Any]]:
    yield columns
    for batch in _batches(file, columns):
        yield from batch.frame.iter_rows()


def _batches(file: TableFile, columns: list[str]) -> Generator[Batch]:
    read = 0
    with _open(file) as parquet:
        for rows in parquet.iter_batches(_BATCH_CELLS // max(len(columns), 1)):
            yield Batch.of(pl.DataFrame(rows.rename_columns(columns)), file.name, range(read + 1, read + 1 + len(rows)))
            read += len(rows)


@contextmanager
def _open(file: TableFile) -> Iterator[Any]:
    with file.open_seekable(MAX_WORKBOOK) as stream:
        try:
            yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
        except (pa.ArrowException, OSError):
            problem = "not a readable Parquet file: it is cut short, damaged, or in another format"
            raise file.error("needs_read_option", problem, "Fetch it again, or set 'format'.") from None
