"""`_dlt_load_id` and `_dlt_id` for Arrow tables. dlt adds them only to dicts."""

from __future__ import annotations

import secrets
from typing import Any

import dlt
import polars as pl
import pyarrow as pa
from dlt.common.schema.typing import C_DLT_ID, C_DLT_LOAD_ID
from dlt.common.schema.utils import dlt_id_column, dlt_load_id_column
from dlt.extract.items_transform import ItemTransform
from dlt.sources import DltResource

OWN_COLUMNS = (C_DLT_LOAD_ID, C_DLT_ID)


def own_column_hints() -> list[Any]:
    return [dlt_load_id_column(), dlt_id_column()]


def own_columns(count: int) -> dict[str, Any]:
    """A row's id is random for the batch and counts up within it, which is quick to make and to store."""
    load_id, stem = dlt.current.load_package_state()["load_id"], secrets.token_urlsafe(9)
    # Arrow would import pandas on meeting its first Python value, which takes longer than a small load.
    ids = pl.lit(stem) + pl.int_range(count).cast(pl.String)
    columns = pl.select(pl.repeat(load_id, count).alias(C_DLT_LOAD_ID), ids.alias(C_DLT_ID))
    return {cells.name: cells.to_arrow().cast(pa.string()) for cells in columns}


def add_own_columns(resource: DltResource) -> DltResource:
    """Its table is then the same with steps as without, and a load that was cut short can be found in it."""
    return resource.add_step(_AddOwnColumns(lambda item: item)).apply_hints(columns=own_column_hints())


class _AddOwnColumns(ItemTransform[Any, dict[str, Any]]):
    placement_affinity = 1.2  # after the cursor, which may tell rows apart by all their values

    def __call__(self, item: Any, meta: Any = None) -> Any:
        if not isinstance(item, pa.Table):
            return item
        columns = dict(zip(item.column_names, item.columns, strict=True))
        return pa.table(columns | own_columns(len(item)))
