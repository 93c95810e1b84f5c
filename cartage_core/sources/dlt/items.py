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

from cartage_core.dlt_support.failures import dlt_failures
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
            yield _of_dicts(waiting.pop(label), label)
        if is_table:
            yield _of_table(item, label)
    yield from (_of_dicts(rows, label) for label, rows in waiting.items() if rows)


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
