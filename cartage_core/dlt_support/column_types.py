"""A database's values in the types that dlt's hints ask for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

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
    if (
        kind is not None
        and pa.types.is_string(array.type)
        and (pa.types.is_integer(kind) or pa.types.is_floating(kind))
    ):
        raise TypeError(kind)  # the cast would make 10 of "0010"
    if kind is None and pa.types.is_decimal(array.type):  # the digits of these values say nothing of the next
        kind = _arrow_type({"data_type": "decimal"})
    return array if kind is None else array.cast(kind)


def _arrow_type(hints: Any) -> Any:
    return get_py_arrow_datatype(hints, _ANY_DESTINATION, "UTC")
