"""Arrow tables joined and cut to the size of DuckDB's row groups.

dlt writes each table as a row group of its Parquet file. DuckDB inserts groups of its own size in a third less time.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

ROW_GROUP = 122_880
_MOST_BYTES_HELD = 64 * 2**20


def in_row_groups(items: Iterable[Any]) -> Iterator[Any]:
    """The same rows in the same order.

    Only a table with the schema of the item before it is held back, so dlt knows each column's type as early as ever.
    """
    held: list[pa.Table] = []
    schema, rows, size = None, 0, 0
    for item in items:
        is_table = isinstance(item, pa.Table)
        is_more = is_table and schema is not None and item.schema == schema
        if held and (not is_more or size > _MOST_BYTES_HELD):
            yield pa.concat_tables(held)
            held, rows, size = [], 0, 0
        if not is_more:
            schema = item.schema if is_table else None
            yield item
            continue
        while rows + len(item) >= ROW_GROUP:
            yield pa.concat_tables([*held, item.slice(0, ROW_GROUP - rows)])
            item = item.slice(ROW_GROUP - rows)
            held, rows, size = [], 0, 0
        if len(item):
            held.append(item)
            rows, size = rows + len(item), size + item.nbytes
    if held:
        yield pa.concat_tables(held)
