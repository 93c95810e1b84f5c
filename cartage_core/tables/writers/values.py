"""Values as the text formats spell them."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import polars as pl

from cartage_core.records import Record
from cartage_core.tables.writers.base import Unwritable


def as_text(value: Any) -> str:
    """Null is empty, nested values are JSON, and the rest is as Python prints it."""
    if isinstance(value, dict | list | tuple):
        return json.dumps(as_json(value), ensure_ascii=False)
    return "" if value is None else str(value)


def as_json(value: Any, big_integer: Callable[[int], Any] = int) -> Any:
    """What JSON cannot hold, such as a date or NaN, becomes text."""
    if isinstance(value, dict):
        converted = {str(key): as_json(item, big_integer) for key, item in value.items()}
        if len(converted) < len(value):
            raise Unwritable("two keys have the same name as text")
        return converted
    if isinstance(value, list | tuple):
        return [as_json(item, big_integer) for item in value]
    if isinstance(value, Enum):
        return as_json(value.value, big_integer)
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else big_integer(value)
    return float(value) if isinstance(value, float) and math.isfinite(value) else str(value)


def text_column(column: pl.Series) -> pl.Series:
    """`as_text` of each value, but with nulls kept."""
    kind = column.dtype
    plain_decimal = isinstance(kind, pl.Decimal) and kind.scale <= 6  # Python gives smaller ones an exponent
    if plain_decimal or kind.is_integer() or kind in (pl.String, pl.Date, pl.Null, pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if kind == pl.Boolean:
        return column.replace_strict([True, False], ["True", "False"], return_dtype=pl.String)
    values = [None if value is None else as_text(value) for value in column.to_list()]
    return pl.Series(column.name, values, pl.String)


def cells_of(columns: Sequence[str]) -> Callable[[Record], list[Any]]:
    """A missing key is null. A key with no column refuses the record."""
    known = set(columns)

    def cells(record: Record) -> list[Any]:
        if not known.issuperset(record):
            extra = ", ".join(repr(key) for key in record if key not in known)
            problem = f"the record has fields that the first record, which set the columns, lacks: {extra}"
            raise Unwritable(problem, "Give every record the same fields.")
        return [record.get(name) for name in columns]

    return cells
