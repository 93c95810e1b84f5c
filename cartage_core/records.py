"""Records in flight: batches, and where their rows came from."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, TypeVar, overload

from cartage_core.codes import RejectCode
from cartage_core.results import Reject

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
Record = dict[str, Any]

SOURCE = "_source"
"""The key under which a record from a file carries `<file>:<line>`."""

DICTS_AT_A_TIME = 4000
"""Dicts that fit the processor's cache, in memory that is used again, take about half the time."""


@dataclass(frozen=True, eq=False)
class Origin:
    """Rows exactly as they were read. Steps never change them: rejects and the ledger go back to them."""

    data: pl.DataFrame | list[Record]
    file: str | None = None
    lines: Sequence[int] | None = None
    resource: str | None = None  # of a dlt source
    format: str | None = None  # of the file, by its name in the table of formats
    table: str | None = None  # which of the source's children it is

    def __len__(self) -> int:
        return len(self.data)

    @property
    def unit(self) -> str:
        """The file, or else the dlt resource."""
        return self.file or self.resource or ""

    @cached_property
    def rows(self) -> list[Record]:
        """All of them, as `row` gives them."""
        return list(map(self._unlabelled, self.data)) if isinstance(self.data, list) else _dicts(self.data)

    def row(self, position: int) -> Record:
        """A copy. It has `_source` only where that is a column of the data."""
        if isinstance(self.data, list):
            return self._unlabelled(self.data[position])
        return self.data.row(position, named=True)

    def rows_at(self, positions: Iterable[int]) -> Iterator[Record]:
        """As `row` gives them, but quicker, and without keeping them all as `rows` does."""
        for some in in_chunks(positions, DICTS_AT_A_TIME):
            yield from map(self.row, some) if isinstance(self.data, list) else _dicts(self.data[some, :])

    def _unlabelled(self, row: Record) -> Record:
        """Only a plugin's source labels its rows itself."""
        return without_source(row) if self.lines is None and self.resource is None else dict(row)

    def batch(self, data: Any, lines: Sequence[int] | None, faults: Sequence[Reject] = ()) -> Batch:
        """A fresh batch of rows from the same file, for a source that cuts, joins or renames what it has read."""
        return Batch.of(
            data, self.file, lines, resource=self.resource, format=self.format, table=self.table, faults=faults
        )

    def label(self, position: int) -> str | None:
        """The `_source` of a row."""
        if self.lines is not None:
            return f"{self.file}:{self.lines[position]}"
        return self.data[position].get(SOURCE) if isinstance(self.data, list) else None


@dataclass(eq=False)
class Batch(Sequence[Record]):
    """Rows that travel together, as columns for as long as nothing needs dicts.

    `positions[i]` is the row of `origin` that record `i` came from, or None where a step hid that.
    `faults` are lines of the file that could not become records.
    `looked_up` are texts that a lookup may have put in from number cells, and that look like grouped digits.
    """

    data: pl.DataFrame | list[Record]
    origin: Origin
    positions: Sequence[int | None]
    faults: list[Reject] = field(default_factory=list)
    looked_up: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls,
        data: Any,
        file: str | None = None,
        lines: Sequence[int] | None = None,
        *,
        resource: str | None = None,
        format: str | None = None,
        table: str | None = None,
        faults: Sequence[Reject] = (),
    ) -> Batch:
        """A fresh batch from dicts, or from a Polars, Arrow or pandas table."""
        if isinstance(data, Batch):
            return data
        if isinstance(data, dict | list | tuple):
            rows = to_rows(data)
            origin = Origin(rows, file, lines, resource, format, table)
            copies = [_working_copy(row, origin.label(at)) for at, row in enumerate(rows)]
            return cls(copies, origin, range(len(rows)), list(faults))
        frame = _to_frame(data)
        return cls(frame, Origin(frame, file, lines, resource, format, table), range(len(frame)), list(faults))

    @property
    def is_columnar(self) -> bool:
        return not isinstance(self.data, list)

    @property
    def fields(self) -> list[str]:
        """The names that any record has, without `_source`."""
        if not isinstance(self.data, list):
            return self.data.columns
        return [name for name in dict.fromkeys(name for row in self.data for name in row) if name != SOURCE]

    @property
    def types(self) -> dict[str, str]:
        """The name of each field's type in `frame`. Dicts of text tell it without Polars, which is slow to import."""
        if isinstance(self.data, list) and all(type(value) is str for row in self.data for value in row.values()):
            return dict.fromkeys(self.fields, "String")
        return {name: str(kind) for name, kind in self.frame.schema.items()}

    @cached_property
    def rows(self) -> list[Record]:
        """The records as dicts, with `_source` last where they came from a file."""
        if isinstance(self.data, list):
            return self.data
        file, lines = self.origin.file, self.origin.lines
        if lines is None or self.positions != range(len(lines)):
            return _dicts(self.frame_with_source)
        return _dicts(self.data, **{SOURCE: [f"{file}:{line}" for line in lines]})

    def each_row(self) -> Iterator[Record]:
        """As `rows`, without keeping them all."""
        if len(self) <= DICTS_AT_A_TIME or "rows" in self.__dict__:
            return iter(self.rows)
        return (row for part in self.slices(DICTS_AT_A_TIME) for row in part.rows)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The records as columns, without `_source`. A column of mixed types holds Python objects."""
        import polars as pl

        if not isinstance(self.data, list):
            return self.data
        return pl.DataFrame({name: _column(name, [row.get(name) for row in self.data]) for name in self.fields})

    @property
    def frame_with_source(self) -> pl.DataFrame:
        """The columns, with `_source` last where the records came from a file."""
        import polars as pl

        lines: Sequence[int | None] | None = self.origin.lines
        if lines is None:
            labels = [self.source(at) for at in range(len(self))] if isinstance(self.origin.data, list) else []
            return self.frame.with_columns(pl.Series(SOURCE, labels)) if any(labels) else self.frame
        if self.positions != range(len(lines)):
            lines = [None if at is None else lines[at] for at in self.positions]
        numbers = pl.lit(pl.Series(lines, dtype=pl.Int64)).cast(pl.String)
        return self.frame.with_columns((pl.lit(f"{self.origin.file}:") + numbers).alias(SOURCE))

    def source(self, index: int) -> str | None:
        position = self.positions[index]
        return None if position is None else self.origin.label(position)

    def with_data(self, data: pl.DataFrame | list[Record], positions: Sequence[int | None] | None = None) -> Batch:
        """Other data from the same origin; row for row the same records, unless `positions` says otherwise."""
        return Batch(data, self.origin, self.positions if positions is None else positions, [], self.looked_up)

    def take(self, indexes: Sequence[int]) -> Batch:
        """The records at `indexes`."""
        data = [self.data[at] for at in indexes] if isinstance(self.data, list) else self.data[list(indexes), :]
        return self.with_data(data, [self.positions[at] for at in indexes])

    def slices(self, size: int) -> Iterator[Batch]:
        for start in range(0, len(self), size):
            yield self.with_data(self.data[start : start + size], self.positions[start : start + size])

    def reject(self, index: int, stage: str, code: RejectCode, message: str, *, cause: str | None = None) -> Reject:
        """A reject for one record, tied to the row that it was read as."""
        position, source = self.positions[index], self.source(index)
        original = None if position is None else self.origin.row(position)
        return Reject(
            stage, message, source, [], self[index], code=code, original=original, cause=cause, position=position
        )

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.rows)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        if isinstance(index, slice) or isinstance(self.data, list) or "rows" in self.__dict__:
            return self.rows[index]
        return _working_copy(self.data.row(index, named=True), self.source(index))


def to_rows(data: Any) -> list[Record]:
    """Whatever a source yields (a dict, dicts, or a table) as a list of dicts."""
    if isinstance(data, dict):
        return [data]
    return list(data) if isinstance(data, list | tuple | Batch) else _to_frame(data).to_dicts()


def in_chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """`itertools.batched` came with Python 3.12."""
    remaining = iter(items)
    while some := list(islice(remaining, size)):
        yield some


def file_of(source: str | None) -> str:
    """The file in a `_source`, or "" if it has none."""
    return (source or "").rpartition(":")[0]


def line_of(source: str | None) -> int:
    """The line in a `_source`, or 0 if it has none."""
    line = str(source).rpartition(":")[2]
    return int(line) if line.isdecimal() else 0


def without_source(record: Record) -> Record:
    return {name: value for name, value in record.items() if name != SOURCE}


def _working_copy(row: Record, source: str | None) -> Record:
    copied = {name: copy.deepcopy(value) if isinstance(value, dict | list) else value for name, value in row.items()}
    if source is not None:
        copied[SOURCE] = source
    return copied


def _dicts(frame: pl.DataFrame, **more: list[Any]) -> list[Record]:
    """Filling copies of one dict, which never have to grow, is much quicker than `to_dicts`."""
    columns = {column.name: column.to_list() for column in frame} | more
    rows = list(map(dict.copy, repeat(dict.fromkeys(columns), len(frame))))
    for name, values in columns.items():
        for row, value in zip(rows, values, strict=True):
            row[name] = value
    return rows


def _to_frame(table: Any) -> pl.DataFrame:
    import polars as pl

    return table if isinstance(table, pl.DataFrame) else pl.DataFrame(table)


def _column(name: str, values: list[Any]) -> pl.Series:
    import polars as pl

    kinds = set(map(type, values)) - {type(None)}
    # Polars would turn mixed values into one type, and pad dicts that have different keys.
    if len(kinds) <= 1 and not kinds & {dict, list, tuple, set}:
        try:
            return pl.Series(name, values, dtype=None if kinds else pl.String)
        except (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
            pass
    return pl.Series(name, values, dtype=pl.Object)
