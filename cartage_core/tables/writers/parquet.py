"""Parquet. A column's type is known only after the last record, so batches wait in a temporary file."""

from __future__ import annotations

import datetime as dt
import io
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from cartage_core.records import Record
from cartage_core.tables.write import Data, Refusals, Writer, as_text, encode_each, text_column

_GROUP_ROWS = 2**17
_NATIVE = {str, int, float, bool, bytes, Decimal, dt.date, dt.datetime, dt.time, dt.timedelta}


class ParquetWriter(Writer):
    """The writer of Parquet."""

    def start(self) -> None:
        self._spool = self.temporary.enter_context(tempfile.TemporaryFile(dir=self.options.scratch))  # noqa: SIM115
        self._sizes: list[int] = []
        self._declared: dict[str, pl.DataType] = {}
        self._types: dict[str, set[pl.DataType]] = {str(name): set() for name in self.columns}

    def offer(self, data: Data) -> Refusals:
        if not isinstance(data, list) and data.is_empty():  # a table without rows has types all the same
            self._declared |= {name: kind for name, kind in data.schema.items() if kind not in (pl.Null, pl.Object)}
        return super().offer(data)

    def end(self) -> None:
        schema = {name: self._type_of(name) for name in self._types}
        pending = pl.DataFrame(schema=schema)
        with pq.ParquetWriter(self.stream, pending.to_arrow().schema, compression="zstd") as file:
            for frame in self._spooled():
                pending = pending.vstack(pl.DataFrame({c.name: _converted(c, schema[c.name]) for c in frame}))
                while len(pending) >= _GROUP_ROWS:
                    file.write_table(pending[:_GROUP_ROWS].rechunk().to_arrow())
                    pending = pending[_GROUP_ROWS:]
            if len(pending):
                file.write_table(pending.rechunk().to_arrow())

    def _holds_any_text(self, columns: list[str]) -> bool:
        return columns == self.columns

    def _write(self, data: Data) -> Refusals:
        refused: Refusals = {}
        if isinstance(data, list) or data.columns != self.columns or pl.Object in data.dtypes:
            rows, refused = encode_each(data, self._row)
            data = pl.DataFrame({name: _column([row[at] for row in rows]) for at, name in enumerate(self._types)})
        for column in data:
            if column.null_count() < len(column):
                self._types[column.name].add(column.dtype)
            elif column.dtype != pl.Null:
                self._declared[column.name] = column.dtype
        buffer = io.BytesIO()
        data.write_ipc(buffer, compression="lz4")
        self._sizes.append(self._spool.write(buffer.getbuffer()))
        return refused

    def _type_of(self, name: str) -> pl.DataType:
        """Where batches differ, the type that they share, provided that it changes no value."""
        kinds = self._types[name] or {self._declared.get(name, pl.String())}
        kind = next(iter(kinds)) if len(kinds) == 1 else _common(kinds)
        if len(kinds) > 1 and kind != pl.String and not all(_survives(f[name], kind) for f in self._spooled()):
            return pl.String()
        return kind

    def _row(self, record: Record) -> list[Any]:
        cells = [cell if cell is None or type(cell) in _NATIVE else as_text(cell) for cell in self._cells(record)]
        "".join(cell for cell in cells if isinstance(cell, str)).encode()  # raises for half a surrogate pair
        return cells

    def _spooled(self) -> Iterator[pl.DataFrame]:
        self._spool.seek(0)
        return (pl.read_ipc(self._spool.read(size)) for size in self._sizes)


def _column(values: list[Any]) -> pl.Series:
    """In the values' own type if that gives every one of them back, else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
            column = pl.Series(values, dtype=pl.Float64 if float in kinds else pl.Int64 if int in kinds else None)
            if kinds == {float} or column.to_list() == values:
                return column
    return pl.Series([None if value is None else as_text(value) for value in values], dtype=pl.String)


def _common(kinds: set[pl.DataType]) -> pl.DataType:
    if all(kind.is_integer() or kind.is_float() for kind in kinds):
        return pl.Float64() if any(kind.is_float() for kind in kinds) else pl.Int64()
    if all(isinstance(kind, pl.Decimal) for kind in kinds):
        return pl.Decimal(38, max(kind.scale for kind in kinds if isinstance(kind, pl.Decimal)))
    return pl.String()


def _survives(column: pl.Series, kind: pl.DataType) -> bool:
    if column.null_count() == len(column):
        return True
    return column.cast(kind, strict=False).cast(column.dtype, strict=False).equals(column)


def _converted(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if column.null_count() == len(column):
        return pl.Series(column.name, dtype=kind).clear(len(column))
    return text_column(column) if kind == pl.String else column.cast(kind)
