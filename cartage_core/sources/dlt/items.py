"""What dlt resources yield, as batches."""

from __future__ import annotations

import dataclasses
import math
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

from dlt.sources import DltSource
from pydantic import BaseModel

from cartage_core.dlt_support.resources import is_table, watch_items
from cartage_core.dlt_support.runtime import dlt_failures
from cartage_core.errors import FatalRunError
from cartage_core.records import Batch, Record

GATHERED = 1000
"""How many dicts make a batch: enough to pay for a columnar step, few enough that `plan` does not page for long."""

_TO_TABLE = " -> "


def batches(source: DltSource, batch_size: int) -> Generator[Batch]:
    """Evaluate `source` once. Tables stay as they are; dicts are gathered, in a multiple of `batch_size`."""
    size = batch_size * math.ceil(GATHERED / batch_size)
    waiting: dict[str, list[Record]] = {}
    for label, item in _items(source):
        rows = waiting.setdefault(label, [])
        if isinstance(item, dict):
            rows.append(item)
            if len(rows) == size:
                yield _of_dicts(waiting.pop(label), label)
        else:
            if rows:
                yield _of_dicts(waiting.pop(label), label)
            yield _of_table(item, label)
    yield from (_of_dicts(rows, label) for label, rows in waiting.items() if rows)


def route(batch: Batch) -> tuple[str, str]:
    """The resource that yielded a batch, and the table if it named one for these items. Rejects keep both."""
    resource, _, table = (batch.origin.resource or "").partition(_TO_TABLE)
    return resource, table


def _items(source: DltSource) -> Iterator[tuple[str, Any]]:
    """Iterating a source tells neither the resource nor the table of an item, so each resource is watched."""
    seen: deque[tuple[str, Any]] = deque()

    def look(resource: str, table: str | None, item: Any) -> None:
        label = f"{resource}{_TO_TABLE}{table}" if table else resource
        seen.extend((label, _record_or_table(label, one)) for one in (item if isinstance(item, list) else [item]))

    for resource in source.selected_resources.values():
        watch_items(resource, partial(look, resource.name))
    with closing(_evaluate(source)) as progress:
        for _ in progress:
            while seen:
                yield seen.popleft()


def _evaluate(source: DltSource) -> Generator[Any]:
    with dlt_failures("reading the dlt source", "Check the source function, and the system that it reads."):
        yield from source


def _record_or_table(resource: str, item: Any) -> Any:
    if isinstance(item, Mapping):
        return dict(item)  # a source may fill the same dict again
    if isinstance(item, BaseModel):
        return item.model_dump(by_alias=True)
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return dataclasses.asdict(item)
    if is_table(item):
        return item
    problem = f"the dlt resource '{resource}' yielded {type(item).__name__}, which is not a record"
    raise FatalRunError(problem, "Yield dicts, lists of dicts, or Arrow, pandas or Polars tables.", code="dlt_failed")


def _of_dicts(rows: list[Record], label: str) -> Batch:
    """A field's name is text, even where it is a year."""
    if not all(isinstance(name, str) for name in set().union(*rows)):
        rows = [{str(name): value for name, value in row.items()} for row in rows]
    return Batch.of(rows, resource=label)


def _of_table(table: Any, label: str) -> Batch:
    """Dicts for what Polars lacks: decimals of more than 38 digits, and pandas columns of mixed types."""
    import pyarrow as pa

    if isinstance(table, pa.Table | pa.RecordBatch):
        is_too_wide = any(map(pa.types.is_decimal256, table.schema.types))
        return Batch.of(table.to_pylist() if is_too_wide else table, resource=label)
    try:
        return Batch.of(table, resource=label)
    except pa.ArrowException:
        return _of_dicts(table.astype(object).where(table.notna(), None).to_dict("records"), label)
