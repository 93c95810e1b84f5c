"""A row's values as text and back, so that a retried row reaches the steps with the types that it was read with."""

from __future__ import annotations

import datetime as dt
import json
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any
from uuid import UUID

from cartage_core.records import Record

_Codec = tuple[type | tuple[type, ...], Callable[[Any], str], Callable[[str], Any]]
_CODECS: dict[str, _Codec] = {  # a subclass comes before its base
    "null": (type(None), lambda _: "", str),
    "boolean": (bool, json.dumps, lambda text: {"true": True, "false": False}[text.lower()]),
    "integer": (int, str, int),
    "float": (float, repr, float),
    "decimal": (Decimal, str, Decimal),
    "datetime": (dt.datetime, str, dt.datetime.fromisoformat),
    "date": (dt.date, str, dt.date.fromisoformat),
    "time": (dt.time, str, dt.time.fromisoformat),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "uuid": (UUID, str, UUID),
    "json": ((dict, list, tuple), lambda value: json.dumps(value, default=str, ensure_ascii=False), json.loads),
}


def to_cells(row: Record) -> tuple[dict[str, str], dict[str, str]]:
    """Every value as text, and the type of those that were not."""
    cells, types = {}, {}
    for name, value in row.items():
        kind = None if isinstance(value, str) else _kind(value)
        cells[str(name)] = _CODECS[kind][1](value) if kind else str(value)
        if kind:
            types[str(name)] = kind
    return cells, types


def from_cells(cells: Mapping[str, str], types: Mapping[str, str]) -> Record:
    return {name: _parse(text, types[name]) if name in types else text for name, text in cells.items()}


def _kind(value: Any) -> str | None:
    return next((kind for kind, (classes, _, _) in _CODECS.items() if isinstance(value, classes)), None)


def _parse(text: str, kind: str) -> Any:
    """Text that no longer fits the type stays text: the fix may be just that, and the steps will judge it."""
    try:
        return _CODECS[kind][2](text) if text else None
    except (ValueError, KeyError, ArithmeticError):
        return text
