"""The hashes that the ledger stores. They are a stored format: nothing here may change its result.

They depend on no library's way of printing a value, and on no Python version's.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from hashlib import sha256
from typing import Any

from cartage_core.records import SOURCE


def digest(value: Any) -> str:
    return _hash(_text(value))


def row_digest(row: Mapping[str, Any]) -> str:
    """The order of the columns, the case of their names, and empty cells make no difference."""
    cells = [
        f"{_label(name)}{len(text)}:{text}"
        for name, value in row.items()
        if (text := value if type(value) is str else _text(value)) and name != SOURCE
    ]
    cells.sort()
    return _hash("".join(cells))


def key_text(value: Any) -> str:
    """One part of a key. 7, 7.0 and " 7" are the same."""
    return _text(value).strip()


@lru_cache(maxsize=4096, typed=True)
def _label(name: object) -> str:
    label = str(name).strip().lower()
    return f"{len(label)}:{label}"


def _hash(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if type(value) is list or type(value) is tuple:  # the commonest cases come first
        return "[" + "".join([f"{len(text)}:{text}" for text in map(_text, value)]) + "]"
    if type(value) is int and abs(value) < 10**18:
        return str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float | Decimal):
        number = f"{Decimal(str(value)):f}"
        return number.rstrip("0").rstrip(".") if "." in number else number
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC).isoformat()
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if isinstance(value, Mapping):
        return "{" + "".join(sorted(_text([name, item]) for name, item in value.items())) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        items = [f"{len(text)}:{text}" for text in map(_text, value)]
        return "[" + "".join(items if isinstance(value, list | tuple) else sorted(items)) + "]"
    return str(value)
