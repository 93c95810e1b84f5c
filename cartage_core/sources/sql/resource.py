"""dlt's `sql_table` for a source's options, with a loader that stops where a value would change."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import dlt
import pyarrow as pa
import sqlalchemy as sa
from dlt.sources import DltResource
from dlt.sources.sql_database import TableLoader, sql_table

from cartage_core.dlt_support.bounds import like
from cartage_core.dlt_support.column_types import ValuesDoNotFit, arrow_column
from cartage_core.errors import CartageError, DecisionNeeded, located, suggest
from cartage_core.sources.dlt.cursor import Cursor
from cartage_core.sources.sql.columns import for_dlt, rows_of, selected, table_of
from cartage_core.sources.sql.database import SqlDatabase, refusals
from cartage_core.sources.sql.options import SqlSourceOptions

_FETCHED, _TURNED = 5000, 250
"""Rows in one round trip, and rows that are turned into columns at a time."""
_SAMPLES: list[tuple[Any, Any]] = [(sa.Date, dt.date.min), (sa.Integer, 0), (sa.Float, 0.0), (sa.Numeric, Decimal())]


def resource_of(database: SqlDatabase, options: SqlSourceOptions, name: str) -> DltResource:
    with database.connected() as connection, refusals(options.at("query" if options.query else "table")):
        table = table_of(connection, options, name)
        rows = rows_of(table, options)
        cursor = _incremental(connection, rows, options.incremental) if options.incremental else None
    return sql_table(
        database.engine,
        name,
        options.schema_,
        table.metadata,
        incremental=cursor,
        backend="pyarrow",
        reflection_level="full",
        table_adapter_callback=lambda _: rows,
        type_adapter_callback=for_dlt,
        table_loader_class=_ExactLoader,
        backend_kwargs={"location": options.at("query" if options.query else "table")},
    )


def _incremental(connection: sa.Connection, rows: Any, cursor: Cursor) -> Any:
    if cursor.cursor not in rows.c:
        problem, hint = f"the source has no column '{cursor.cursor}'", suggest(cursor.cursor, rows.c.keys())
        raise CartageError(problem, hint, location=cursor.at("cursor"), code="unknown_name")
    sample = None if cursor.initial is None else _sample(connection, rows.c[cursor.cursor])
    arguments: dict[str, Any] = cursor.arguments | {"cursor_path": _as_path(cursor.cursor)}
    for key, argument in (("initial", "initial_value"), ("end_value", "end_value")):
        try:
            arguments[argument] = like(sample, getattr(cursor, key))
        except (ValueError, ArithmeticError):
            problem = f"'{getattr(cursor, key)}' cannot be compared with the values of '{cursor.cursor}'"
            hint = "Write a value of that column's type. A time is written 2026-01-31 or 2026-01-31T08:00:00+01:00."
            raise CartageError(problem, hint, location=cursor.at(key), code="invalid_option") from None
    return dlt.sources.incremental(**arguments)


def _as_path(column: str) -> str:
    """dlt takes a cursor for a JSON path."""
    return column if column.isidentifier() and column.isascii() else "'" + column.replace("'", r"\'") + "'"


def _sample(connection: sa.Connection, column: Any) -> Any:
    """A value like those of the column. Only where its type does not tell is the database asked for one."""
    if isinstance(column.type, sa.DateTime):
        return dt.datetime.now(dt.UTC if column.type.timezone else None)
    for kind, sample in _SAMPLES:
        if isinstance(column.type, kind):
            return sample
    return connection.scalar(sa.select(column).where(sa.cast(column, sa.String) != "").limit(1))


class _ExactLoader(TableLoader):
    """A loader whose Arrow tables all have the same types."""

    def make_query(self) -> Any:
        query: Any = super().make_query()
        if self.cursor_column is not None:
            is_sqlite_time = self.engine.name == "sqlite" and isinstance(self.cursor_column.type, sa.Date | sa.DateTime)
            if is_sqlite_time:  # it compares them as text, however they are spelt; dlt filters the rows anyway
                self.last_value = None
                query = super().make_query()
            elif self.on_cursor_value_missing == "raise" and self.last_value is not None:
                self.on_cursor_value_missing = "include"  # or the range would pass over them, and dlt never object
                query = super().make_query()
        return query.with_only_columns(*map(selected, self.table.c))

    def load_rows(self, backend_kwargs: Any = None) -> Iterator[Any]:
        with located(backend_kwargs["location"]), refusals(None):
            connection = self.engine.connect()
            try:
                result = connection.execution_options(yield_per=_FETCHED).execute(self.make_query())
                yield from self._tables(result)
            finally:
                # dlt leaves a read that is cut short to the garbage collector, which may close the driver's side first.
                with suppress(sa.exc.DBAPIError):
                    connection.close()

    def _tables(self, result: Any) -> Iterator[Any]:
        names, is_empty = list(result.keys()), True
        self._found: dict[str, Any] = {}
        for columns in _in_columns(result, self.chunk_size):
            is_empty = False
            yield pa.table(list(map(self._array, names, columns)), names)
        if is_empty:
            yield dlt.mark.materialize_table_schema()

    def _array(self, name: str, values: Sequence[Any]) -> Any:
        try:
            array = arrow_column(values, self.columns.get(name, {}), self._found.get(name))
        except ValuesDoNotFit as error:
            problem = f"the column '{name}' has a value that {error} cannot hold as it is"
            hint = (
                "Read it with a 'query' that casts it: to text, or to a number with enough digits, as numeric(38,20)."
            )
            raise DecisionNeeded(problem, hint) from None
        if not pa.types.is_null(array.type):
            self._found[name] = array.type
        return array


def _in_columns(result: Any, size: int) -> Iterator[list[list[Any]]]:
    """Few rows are alive at a time. With a whole chunk of them, the garbage collector takes as long as the driver."""
    columns: list[list[Any]] = []
    for rows in result.partitions(_TURNED):
        columns = columns or [[] for _ in rows[0]]
        for column, values in zip(columns, zip(*rows, strict=True), strict=True):
            column.extend(values)
        if len(columns[0]) >= size:
            yield columns
            columns = []
    if columns:
        yield columns
