"""A database's values in the types that dlt's hints ask for, and the changes of type that would round them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import dlt
import pyarrow as pa
from dlt.common import json
from dlt.common.destination import DestinationCapabilitiesContext
from dlt.common.libs.pyarrow import get_py_arrow_datatype

_ANY_DESTINATION = DestinationCapabilitiesContext.generic_capabilities()


class ValuesDoNotFit(Exception):
    """Its text names the type."""


def arrow_column(values: Sequence[Any], hints: Mapping[str, Any], earlier: Any) -> Any:
    """Where the hints name no type, it is the `earlier` one of the same column, or else that of the values.

    dlt's own conversion would cut 1.5 to 1.
    """
    kind = _arrow_type(hints) if hints.get("data_type") else earlier
    if hints.get("data_type") == "json":
        values = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    try:
        return _fitted(values, kind)
    except (pa.ArrowException, ArithmeticError, TypeError, ValueError) as error:
        raise ValuesDoNotFit(f"the type {kind}" if kind else "one type") from error


def _fitted(values: Sequence[Any], kind: Any) -> Any:
    if kind is not None and pa.types.is_decimal(kind):
        try:
            return pa.array(values, kind)  # finding the digits of each value first would take twice as long
        except pa.ArrowTypeError:
            return pa.array([value if value is None else str(value) for value in values]).cast(kind)
    array = pa.array(values)
    if kind is None and pa.types.is_decimal(array.type):  # the digits of these values say nothing of the next
        kind = _arrow_type({"data_type": "decimal"})
    return array if kind is None else array.cast(kind)


def _arrow_type(hints: Any) -> Any:
    return get_py_arrow_datatype(hints, _ANY_DESTINATION, "UTC")


def column_types(pipeline: dlt.Pipeline) -> dict[str, Any]:
    """The Arrow type of each `table.column` that the pipeline knows."""
    tables: list[Any] = pipeline.default_schema.data_tables() if pipeline.default_schema_name else []
    columns = {f"{table['name']}.{name}": one for table in tables for name, one in table["columns"].items()}
    return {name: _arrow_type(column) for name, column in columns.items() if column.get("data_type")}


def would_round(made_as: Any, now: Any) -> bool:
    """Whether a database would change values of the type `now` in silence, to fit them into a column `made_as`."""
    if pa.types.is_date(made_as):
        return bool(pa.types.is_timestamp(now))
    is_exact = pa.types.is_integer(made_as) or pa.types.is_decimal(made_as)
    has_more_decimals = pa.types.is_floating(now) or getattr(now, "scale", 0) > getattr(made_as, "scale", 0)
    return bool(is_exact and has_more_decimals)
