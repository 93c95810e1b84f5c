"""A batch as an Arrow table that loads exactly as its dicts would, only faster.

For dicts, dlt coerces each value to its column's type and adds its two own columns. For Arrow it does neither.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

import dlt
import polars as pl
import pyarrow as pa
from dlt.common.configuration.container import Container
from dlt.common.data_types.type_helpers import coerce_value, py_type_to_sc_type
from dlt.common.destination import DestinationCapabilitiesContext
from dlt.common.libs.pyarrow import get_py_arrow_datatype
from dlt.common.schema.utils import normalize_table_identifiers
from dlt.common.time import normalize_timezone

from cartage_core.dlt_support.columns import refuse_shared_columns
from cartage_core.dlt_support.own_columns import OWN_COLUMNS, own_columns
from cartage_core.records import Batch, Record

_TYPES: dict[Any, str] = {
    **dict.fromkeys([pl.String, pl.Categorical, pl.Enum], "text"),
    **dict.fromkeys([pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64], "bigint"),
    **dict.fromkeys([pl.Float32, pl.Float64], "double"),
    pl.Boolean: "bool",
    pl.Decimal: "decimal",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Time: "time",
    pl.Binary: "binary",
}
_NOT_FOR_ARROW = (ValueError, TypeError, SyntaxError, ArithmeticError, pa.ArrowException, pl.exceptions.PolarsError)
_AS_DATABASES_ROUND = Context(prec=1000, rounding=ROUND_HALF_UP)


class ArrowFitter:
    """What fits one batch to its table, as the hints, earlier runs and earlier batches describe that.

    It works only while dlt extracts.
    """

    def __init__(self, batch: Batch, table: Any, caution: Callable[[str], None], *, json_is_text: bool) -> None:
        self._batch, self._caution = batch, caution
        self._json_is_text = json_is_text  # as a database wrote it, so that parsing could only round its numbers
        self._frame = batch.frame_with_source.drop(OWN_COLUMNS, strict=False)
        self._columns = _known_columns(self._frame.columns, table)
        self._capabilities = Container()[DestinationCapabilitiesContext]

    def items(self) -> pa.Table | list[Record]:
        """Dicts where only dlt can place a value: one that is nested, or does not fit its column."""
        try:
            arrays = {_named(cells.name): self._array(cells) for cells in self._frame if self._has_type(cells)}
        except _NOT_FOR_ARROW:
            return self.rows()
        arrays |= own_columns(len(self._batch))
        return pa.Table.from_arrays(list(arrays.values()), list(arrays))

    def rows(self) -> list[Record]:
        return [{field: self._value(field, value) for field, value in row.items()} for row in self._batch]

    def _has_type(self, cells: pl.Series) -> bool:
        """Among dicts, a field that is null throughout has none yet."""
        return cells.null_count() < len(cells) or (self._batch.is_columnar and cells.dtype != pl.Null)

    def _array(self, cells: pl.Series) -> Any:
        found = _TYPES.get(cells.dtype.base_type())
        wanted = self._columns[cells.name].get("data_type") or found
        if (found, wanted) == ("text", "json") and self._json_is_text:
            return cells.to_arrow().cast(pa.string())
        if found is None or wanted in ("json", "wei"):
            raise TypeError(cells.name)
        if found != wanted:
            cells = _coerced(cells, wanted)
        kind = self._arrow_type(cells.name, wanted)
        if isinstance(cells.dtype, pl.Decimal) and cells.dtype.scale > kind.scale:
            exact, cells = cells, cells.round(kind.scale, "half_away_from_zero")
            if not cells.equals(exact):
                self._rounded(cells.name, kind.scale)
        return cells.to_arrow().cast(kind)

    def _value(self, field: str, value: Any) -> Any:
        """The two rules of `_array` that dlt does not have: empty text is null, and Parquet needs decimals rounded."""
        wanted = self._columns.get(field, {}).get("data_type")
        if isinstance(value, str) and not value and wanted not in (None, "text", "json"):
            return None
        if (wanted == "decimal" and value is not None) or (wanted is None and isinstance(value, Decimal)):
            scale = self._arrow_type(field, "decimal").scale
            with suppress(*_NOT_FOR_ARROW):
                exact = coerce_value("decimal", py_type_to_sc_type(type(value)), value)
                value = exact.quantize(Decimal(10) ** -scale, context=_AS_DATABASES_ROUND)
                if value != exact:
                    self._rounded(field, scale)
        return value

    def _arrow_type(self, field: str, data_type: Any) -> Any:
        column: Any = {**self._columns.get(field, {}), "data_type": data_type}
        return get_py_arrow_datatype(column, self._capabilities, "UTC")

    def _rounded(self, field: str, scale: int) -> None:
        self._caution(f"values of '{field}' were rounded to the {scale} decimals of their column")


def _known_columns(fields: list[str], table: Any) -> dict[str, dict[str, Any]]:
    schema = dlt.current.source_schema()
    table = normalize_table_identifiers(table, schema.naming)
    stored: Any = schema.tables[table["name"]]["columns"] if table["name"] in schema.tables else {}
    names = {field: schema.naming.normalize_path(_named(field)) for field in fields}
    refuse_shared_columns(names)
    return {field: stored.get(name, {}) | table["columns"].get(name, {}) for field, name in names.items()}


def _named(field: str) -> str:
    """What dlt calls a dict's blank key."""
    return field if field.strip() else "_empty"


def _coerced(cells: pl.Series, wanted: Any) -> pl.Series:
    """By dlt's own rules, once for each distinct value. Empty text is null."""
    distinct = cells.drop_nulls().unique()
    values = [None if one == "" else coerce_value(wanted, py_type_to_sc_type(type(one)), one) for one in distinct]
    if wanted == "timestamp":
        values = [one and normalize_timezone(one, True) for one in values]
    coerced = pl.Series(values)
    if coerced.null_count() != values.count(None):
        raise ValueError(cells.name)
    return cells.replace_strict(distinct, coerced, default=None)
