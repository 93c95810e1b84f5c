"""Read and write single fields of a batch. Dicts stay dicts, so that their other fields stay exactly as they are."""

from __future__ import annotations

import datetime as dt
import json
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import polars as pl

from cartage_core.records import SOURCE, Batch


def spell(value: Any) -> str:
    """Equal values have one spelling, whatever their type: 5, 5.0 and Decimal("5.00") are `5`."""
    if isinstance(value, float | Decimal):
        digits = format(Decimal(str(value)), "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, dt.datetime):
        return (value.astimezone(dt.UTC) if value.tzinfo else value).isoformat()
    if isinstance(value, bool | dict | list | tuple):
        return json.dumps(value, default=str, ensure_ascii=False)
    return str(value)


def text_of(batch: Batch, name: str, speller: Callable[[Any], str] = spell) -> pl.Series:
    """A field as text; null where it is absent."""
    if not batch.is_columnar:
        values = [row.get(name) for row in batch.rows]
    elif name not in batch.frame:
        values = [None] * len(batch)
    elif (cells := batch.frame[name]).dtype == pl.String or (cells.dtype.is_integer() and speller is spell):
        return cells.cast(pl.String)
    elif cells.dtype == pl.Float32:  # widened directly, 0.1 would become 0.10000000149011612
        values = cells.cast(pl.String).cast(pl.Float64).to_list()
    else:
        values = cells.to_list()
    return pl.Series(name, [one if one is None or type(one) is str else speller(one) for one in values], pl.String)


def with_cells(batch: Batch, columns: Iterable[pl.Series]) -> Batch:
    """The batch with these fields replaced or added. A dict that lacks a field does not gain a null."""
    if batch.is_columnar:
        return batch.with_data(batch.frame.with_columns(columns))
    return with_values(batch, {cells.name: cells.to_list() for cells in columns})


def with_values(batch: Batch, fields: dict[str, list[Any]]) -> Batch:
    rows = [dict(row) for row in batch.rows]
    for name, values in fields.items():
        for row, value in zip(rows, values, strict=True):
            if name in row:
                row[name] = value
            elif value is not None:
                source = {SOURCE: row.pop(SOURCE)} if SOURCE in row else {}
                row.update({name: value}, **source)
    return batch.with_data(rows)


def with_names(batch: Batch, names: dict[str, str]) -> Batch:
    if batch.is_columnar:
        return batch.with_data(batch.frame.rename(names, strict=False))
    return batch.with_data([{names.get(name, name): row[name] for name in row} for row in batch]) if names else batch
