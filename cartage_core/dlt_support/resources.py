"""dlt's sources and resources: making them, watching what they yield, and their hints, cursors and state."""

from __future__ import annotations

import datetime as dt
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import dlt
from dlt.common.data_types.type_helpers import coerce_value, py_type_to_sc_type
from dlt.common.data_writers.writers import count_rows_in_items
from dlt.common.jsonpath import find_values
from dlt.common.schema.utils import normalize_schema_name
from dlt.extract.hints import HintsMeta
from dlt.extract.incremental import Incremental, IncrementalResourceWrapper
from dlt.extract.items import TableNameMeta
from dlt.extract.items_transform import ItemTransform
from dlt.extract.state import reset_resource_state
from dlt.extract.utils import get_data_item_format
from dlt.sources import DltResource, DltSource

from cartage_core.errors import CartageError

_INHERITED = (
    *("table_name", "write_disposition", "primary_key", "merge_key", "columns", "schema_contract"),
    *("table_format", "file_format", "references", "nested_hints", "additional_table_hints"),
)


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
    raise CartageError(problem, "Return one, or decorate the function with @dlt.resource.", code="bad_user_code")


def as_source(resources: list[DltResource], name: str) -> DltSource:
    """dlt files the cursors under `name`. Text that looks like a time stays text."""
    schema = dlt.Schema(name)
    schema.remove_type_detection("iso_timestamp")
    return DltSource(schema, next((one.section for one in resources if one.section), name), resources)


def source_of(pipeline: dlt.Pipeline, resources: list[DltResource]) -> DltSource:
    """One schema for the whole run, whatever the user's source is called; the cursors are filed under its name."""
    earlier = pipeline.default_schema_name or next(iter(pipeline.state.get("sources", {})), None)  # outlasts a rename
    return as_source(resources, earlier or normalize_schema_name(pipeline.pipeline_name))


def is_ready(function: Any) -> bool:
    """A resource made from data, or already given its arguments, cannot be called."""
    return isinstance(function, DltResource) and function.args_bound


def is_table(item: Any) -> bool:
    """Whether an item, or a list of items, is Arrow, pandas or Polars."""
    return get_data_item_format(item) == "arrow"


def own_hints(resource: DltResource) -> dict[str, Any]:
    """The hints about its table that a resource was given, as `apply_hints` takes them."""
    hints: Any = resource._hints or {}
    return {name: hints[name] for name in _INHERITED if hints.get(name)}


def watch_items(resource: DltResource, look: Callable[[str | None, Any], None]) -> None:
    """Show `look` all that the resource yields, after the table that it named for just these items, if any."""
    resource.add_step(_Tap(lambda item, meta: look(_table_name(resource, meta), item)))


def count_rows(resource: DltResource, add: Callable[[int], None]) -> None:
    resource.add_step(_Tap(lambda item, _: add(count_rows_in_items(item))))


@contextmanager
def keeping_cursors(pipeline: dlt.Pipeline) -> Iterator[Callable[[DltSource, DltResource], None]]:
    """Inside, iterating a source moves the pipeline's cursors. It gives a function that clears one resource's."""
    with pipeline.managed_state() as state:
        yield lambda source, one: reset_resource_state(one.name, state.get("sources", {}).get(source.name, {}))


class _Tap(ItemTransform[Any, dict[str, Any]]):
    """Shows each item to a function and passes it on unchanged, as transformers need it."""

    placement_affinity = 1.5  # after the cursor and the limit, before the fork to transformers

    def __init__(self, look: Callable[[Any, Any], None]) -> None:
        super().__init__(look)
        self._look = look

    def __call__(self, item: Any, meta: Any = None) -> Any:
        self._look(item, meta)
        return item


def _table_name(resource: DltResource, meta: Any) -> str | None:
    if isinstance(meta, HintsMeta):
        resource.merge_hints(meta.hints, meta.create_table_variant)
        return str(meta.hints["table_name"]) if meta.create_table_variant else None
    return meta.table_name if isinstance(meta, TableNameMeta) else None


_SAMPLE = 100


class TypedBounds(ItemTransform[Any, dict[str, Any]]):
    """A step of a resource that gives a cursor's start and end the type of the data, before dlt compares them.

    YAML cannot know that `initial: "2024-01-01"` is for a timestamp column, and dlt will not convert.
    """

    placement_affinity = 0.95  # just before the cursor

    def __init__(self, like: Callable[[Any, Any], Any] | None = None) -> None:
        """`like` makes a bound like a value of the data, where dlt's own coercion will not do."""
        super().__init__(lambda item: item)
        self._pipe: Any = None
        self._like = like or _like

    def bind(self, pipe: Any) -> TypedBounds:
        self._pipe = pipe
        return self

    def __call__(self, item: Any, meta: Any = None) -> Any:
        if self._pipe is not None:
            step = self._pipe.get_by_type(IncrementalResourceWrapper, Incremental)
            cursor: Any = step.incremental if isinstance(step, IncrementalResourceWrapper) else step
            values = (value for row in _first_rows(item) for value in find_values(cursor.cursor_path, row))
            if (sample := next((value for value in values if value is not None), None)) is not None:
                self._pipe = None
                _retype(cursor, partial(self._like, sample))
        return item


def _first_rows(item: Any) -> list[Any]:
    items = item if isinstance(item, list) else [item]
    if not is_table(items):
        return items[:_SAMPLE]
    import pyarrow as pa

    return list(pa.table(items[0]).slice(0, _SAMPLE).to_pylist())


def _retype(cursor: Any, typed: Callable[[Any], Any]) -> None:
    for name in ("initial_value", "start_value", "end_value"):
        setattr(cursor, name, typed(getattr(cursor, name)))
    state = cursor.get_state()
    state["last_value"] = typed(state["last_value"])


def _like(sample: Any, bound: Any) -> Any:
    """What cannot be converted is left for dlt to report."""
    if isinstance(bound, str | dt.date):
        with suppress(TypeError, ValueError):
            return coerce_value(py_type_to_sc_type(type(sample)), py_type_to_sc_type(type(bound)), bound)
    return bound
