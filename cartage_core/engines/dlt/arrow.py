"""A batch as an Arrow table that loads exactly as its dicts would, only faster.

For dicts, dlt coerces each value to its column's type and adds its two own columns. For Arrow it does neither.
"""

from __future__ import annotations

import base64
import os
from collections.abc import Callable
from typing import Any

import dlt
import polars as pl
import pyarrow as pa
from dlt.common.data_types.type_helpers import coerce_value, py_type_to_sc_type
from dlt.common.libs.pyarrow import get_py_arrow_datatype
from dlt.common.schema.typing import C_DLT_ID, C_DLT_LOAD_ID
from dlt.common.schema.utils import normalize_table_identifiers
from dlt.common.time import normalize_timezone

from cartage_core.errors import FatalRunError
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
_ID_BYTES = 12
"""A multiple of 3, so that one base64 text of all ids can be cut into equal pieces."""


def loadable(batch: Batch, table: Any, caution: Callable[[str], None]) -> pa.Table | list[Record]:
    """Dicts where only dlt can place a value: one that is nested, or does not fit its column."""
    frame = batch.frame_with_source.drop(C_DLT_ID, C_DLT_LOAD_ID, strict=False)
    columns = _known_columns(frame.columns, table)
    try:
        arrays = {cells.name: _array(cells, columns[cells.name], caution) for cells in frame if _has_type(batch, cells)}
    except (ValueError, TypeError, SyntaxError, ArithmeticError, pa.ArrowException, pl.exceptions.PolarsError):
        typed = [field for field, column in columns.items() if column.get("data_type") not in (None, "text", "json")]
        return [row | {field: None for field in typed if row.get(field) == ""} for row in batch.rows]
    load_id = dlt.current.load_package_state()["load_id"]
    return pa.table(arrays | {C_DLT_LOAD_ID: pa.repeat(load_id, len(batch)), C_DLT_ID: _random_ids(len(batch))})


def _known_columns(fields: list[str], table: Any) -> dict[str, dict[str, Any]]:
    """What the hints, earlier runs and earlier batches say of each field's column."""
    schema = dlt.current.source_schema()
    table = normalize_table_identifiers(table, schema.naming)
    stored: Any = schema.tables[table["name"]]["columns"] if table["name"] in schema.tables else {}
    names = _column_names(fields, schema.naming)
    return {field: stored.get(name, {}) | table["columns"].get(name, {}) for name, field in names.items()}


def _column_names(fields: list[str], naming: Any) -> dict[str, str]:
    names: dict[str, str] = {}
    for field in fields:
        name = naming.normalize_path(field) if field.strip() else "_empty"
        if names.setdefault(name, field) != field:
            problem = f"the fields '{names[name]}' and '{field}' would both become the column '{name}'"
            raise FatalRunError(problem, "Rename one of them in a step, or set 'naming: direct'.")
    return names


def _has_type(batch: Batch, cells: pl.Series) -> bool:
    """Among dicts, a field that is null throughout has none yet."""
    return cells.null_count() < len(cells) or (batch.is_columnar and cells.dtype != pl.Null)


def _array(cells: pl.Series, column: dict[str, Any], caution: Callable[[str], None]) -> Any:
    """Raises where Arrow cannot carry the cells."""
    found = _TYPES.get(cells.dtype.base_type())
    wanted = column.get("data_type") or found
    if found is None or wanted in ("json", "wei"):
        raise TypeError(cells.name)
    if found != wanted:
        cells = _coerced(cells, wanted)
    caps = dlt.current.pipeline().destination.capabilities()
    kind = get_py_arrow_datatype({**column, "data_type": wanted}, caps, "UTC")  # type: ignore[typeddict-item]
    if isinstance(cells.dtype, pl.Decimal) and cells.dtype.scale > kind.scale:
        exact, cells = cells, cells.round(kind.scale, "half_away_from_zero")
        if not cells.equals(exact):
            caution(f"values of '{cells.name}' were rounded to the {kind.scale} decimals of their column")
    return cells.to_arrow().cast(kind)


def _coerced(cells: pl.Series, wanted: Any) -> pl.Series:
    """By dlt's own rules, once for each distinct value. An empty cell is null."""
    distinct = cells.drop_nulls().unique()
    values = [None if one == "" else coerce_value(wanted, py_type_to_sc_type(type(one)), one) for one in distinct]
    if wanted == "timestamp":
        values = [one and normalize_timezone(one, True) for one in values]
    new = pl.Series(values)
    if new.null_count() != values.count(None):
        raise ValueError(cells.name)
    return cells.replace_strict(distinct, new, default=None)


def _random_ids(count: int) -> Any:
    text = pa.py_buffer(base64.b64encode(os.urandom(_ID_BYTES * count)))
    return pa.Array.from_buffers(pa.binary(_ID_BYTES * 4 // 3), count, [None, text]).cast(pa.string())
