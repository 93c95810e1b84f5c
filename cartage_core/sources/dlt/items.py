"""What dlt resources yield, as batches."""

from __future__ import annotations

import dataclasses
import inspect
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import dlt
from dlt.common.schema import Schema
from dlt.extract import DltResource, DltSource
from dlt.extract.hints import HintsMeta
from dlt.extract.items import TableNameMeta
from dlt.extract.items_transform import ItemTransform
from dlt.extract.utils import get_data_item_format
from pydantic import BaseModel

from cartage_core.config.dlt_failures import dlt_failures
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.records import Batch, Record

GATHERED = 1000
"""How many dicts make a batch: enough to pay for a columnar step, few enough that `plan` does not page for long."""

_TO_TABLE = " -> "


class Tap(ItemTransform[Any, dict[str, Any]]):
    """Shows each item to a function and passes it on unchanged, as transformers need it."""

    placement_affinity = 1.5  # after the cursor and the limit, before the fork to transformers

    def __init__(self, look: Callable[[Any, Any], None]) -> None:
        super().__init__(look)
        self._look = look

    def __call__(self, item: Any, meta: Any = None) -> Any:
        self._look(item, meta)
        return item


def selected_resources(made: Any, name: str) -> list[DltResource]:
    """The resources in a source, a resource, a list of these, or a plain generator, which is called `name`."""
    if isinstance(made, DltSource):
        return list(made.selected_resources.values())
    if isinstance(made, DltResource):
        return [made]
    if inspect.isgenerator(made):
        return [dlt.resource(made, name=name)]
    if isinstance(made, list | tuple) and all(isinstance(one, DltSource | DltResource) for one in made):
        return [resource for one in made for resource in selected_resources(one, name)]
    problem = f"'{name}' returned {type(made).__name__}, not a dlt source or resource"
    raise CartageError(problem, "Return one, or decorate the function with @dlt.resource.")


def as_source(resources: list[DltResource], name: str) -> DltSource:
    """dlt files the cursors under `name`. Text that looks like a time stays text."""
    schema = Schema(name)
    schema.remove_type_detection("iso_timestamp")
    return DltSource(schema, next((one.section for one in resources if one.section), name), resources)


def batches(source: DltSource, batch_size: int) -> Generator[Batch]:
    """Evaluate `source` once. Tables stay as they are; dicts are gathered, in a multiple of `batch_size`."""
    size = batch_size * math.ceil(GATHERED / batch_size)
    waiting: dict[str, list[Record]] = {}
    for label, item in _items(source):
        rows = waiting.setdefault(label, [])
        is_table = not isinstance(item, dict)
        if not is_table:
            rows.append(item)
        if rows and (is_table or len(rows) == size):
            yield Batch.of(waiting.pop(label), resource=label)
        if is_table:
            yield Batch.of(item.to_pylist() if _is_too_wide(item) else item, resource=label)
    yield from (Batch.of(rows, resource=label) for label, rows in waiting.items() if rows)


def route(batch: Batch) -> tuple[str, str]:
    """The resource that yielded a batch, and the table if it named one for these items. Rejects keep both."""
    resource, _, table = (batch.origin.resource or "").partition(_TO_TABLE)
    return resource, table


def _items(source: DltSource) -> Iterator[tuple[str, Any]]:
    """Iterating a source tells neither the resource nor the table of an item, so taps note both."""
    seen: deque[tuple[str, Any]] = deque()

    def look(resource: DltResource, item: Any, meta: Any) -> None:
        label = _TO_TABLE.join(filter(None, [resource.name, _table_name(resource, meta)]))
        seen.extend((label, _record_or_table(label, one)) for one in (item if isinstance(item, list) else [item]))

    for resource in source.selected_resources.values():
        resource.add_step(Tap(partial(look, resource)))
    with closing(_evaluate(source)) as progress:
        for _ in progress:
            while seen:
                yield seen.popleft()


def _evaluate(source: DltSource) -> Generator[Any]:
    with dlt_failures("reading the dlt source", "Check the source function, and the system that it reads."):
        yield from source


def _table_name(resource: DltResource, meta: Any) -> str | None:
    if isinstance(meta, HintsMeta):
        resource.merge_hints(meta.hints, meta.create_table_variant)
        return str(meta.hints["table_name"]) if meta.create_table_variant else None
    return meta.table_name if isinstance(meta, TableNameMeta) else None


def _record_or_table(resource: str, item: Any) -> Any:
    if isinstance(item, Mapping):
        return dict(item)  # a source may fill the same dict again
    if isinstance(item, BaseModel):
        return item.model_dump(by_alias=True)
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return dataclasses.asdict(item)
    if get_data_item_format(item) == "arrow":
        return item
    problem = f"the dlt resource '{resource}' yielded {type(item).__name__}, which is not a record"
    raise FatalRunError(problem, "Yield dicts, lists of dicts, or Arrow, pandas or Polars tables.")


def _is_too_wide(table: Any) -> bool:
    """Polars has no decimals of more than 38 digits."""
    import pyarrow as pa

    return isinstance(table, pa.Table | pa.RecordBatch) and any(map(pa.types.is_decimal256, table.schema.types))
