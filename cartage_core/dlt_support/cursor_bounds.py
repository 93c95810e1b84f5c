"""`initial: "2024-01-01"` on a timestamp column. YAML cannot know the column's type, and dlt will not convert."""

from __future__ import annotations

import datetime as dt
from contextlib import suppress
from typing import Any

from dlt.common.data_types.type_helpers import coerce_value, py_type_to_sc_type
from dlt.common.jsonpath import find_values
from dlt.extract.incremental import Incremental, IncrementalResourceWrapper
from dlt.extract.items_transform import ItemTransform

from cartage_core.dlt_support.resources import is_table

_SAMPLE = 100


class TypedBounds(ItemTransform[Any, dict[str, Any]]):
    """A step of a resource that gives a cursor's start and end the type of the data, before dlt compares them."""

    placement_affinity = 0.95  # just before the cursor

    def __init__(self) -> None:
        super().__init__(lambda item: item)
        self._pipe: Any = None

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
                _retype(cursor, sample)
        return item


def _first_rows(item: Any) -> list[Any]:
    items = item if isinstance(item, list) else [item]
    if not is_table(items):
        return items[:_SAMPLE]
    import pyarrow as pa

    return list(pa.table(items[0]).slice(0, _SAMPLE).to_pylist())


def _retype(cursor: Any, sample: Any) -> None:
    for name in ("initial_value", "start_value", "end_value"):
        setattr(cursor, name, _like(sample, getattr(cursor, name)))
    state = cursor.get_state()
    state["last_value"] = _like(sample, state["last_value"])


def _like(sample: Any, bound: Any) -> Any:
    """What cannot be converted is left for dlt to report."""
    if isinstance(bound, str | dt.date):
        with suppress(TypeError, ValueError):
            return coerce_value(py_type_to_sc_type(type(sample)), py_type_to_sc_type(type(bound)), bound)
    return bound
