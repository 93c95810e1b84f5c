"""YAML values that remember where they stood and how they were spelt."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from cartage_core.errors import Location


class Block(dict[str, Any]):
    """A mapping that knows its own line and that of each key."""

    location: Location | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lines: dict[Hashable, Location] = {}

    def holding(self, items: dict[str, Any]) -> Block:
        """A block in the same place, with other contents."""
        block = Block(items)
        block.location, block.lines = self.location, self.lines
        return block

    def without(self, *keys: str) -> Block:
        return self.holding({key: value for key, value in self.items() if key not in keys})


class Items(list[Any]):
    """A list that knows the line of each item."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.lines: dict[Hashable, Location] = {}


class Spelt:
    """A scalar whose spelling differs from how Python prints it, such as `010` or `1.50`."""

    text: str
    value: Any


class SpeltInt(Spelt, int):
    """A whole number with its spelling."""


class SpeltFloat(Spelt, float):
    """A float with its spelling."""


class SpeltDatetime(Spelt, dt.datetime):
    """A date and time with its spelling."""


def locate(data: object, *path: Hashable) -> Location | None:
    """The line of the deepest part of `path` that exists in `data`."""
    location = data.location if isinstance(data, Block) else None
    for key in path:
        if isinstance(data, Block | Items) and key in data.lines:
            location = data.lines[key]
            data = data.get(str(key)) if isinstance(data, Block) else data[int(str(key))]
    return location


def map_scalars(data: Any, change: Callable[[Any, Location | None], Any], location: Location | None = None) -> Any:
    """A copy of `data`, lines kept, with each scalar passed through `change`."""
    if isinstance(data, dict):
        items = {key: map_scalars(value, change, locate(data, key) or location) for key, value in data.items()}
        return data.holding(items) if isinstance(data, Block) else items
    if isinstance(data, list | tuple):
        copied = Items(map_scalars(item, change, locate(data, at) or location) for at, item in enumerate(data))
        copied.lines = data.lines if isinstance(data, Items) else {}
        return copied
    return change(data, location)


def overlay(under: dict[str, Any], over: dict[str, Any], depth: int) -> Block:
    """Both with their lines. Down to `depth`, mappings that both have are merged too."""
    merged = Block(under | over)
    for block in (under, over):
        if isinstance(block, Block):
            merged.location = block.location or merged.location
            merged.lines.update(block.lines)
    for key in under.keys() & over.keys():
        if depth and isinstance(under[key], dict) and isinstance(over[key], dict):
            merged[key] = overlay(under[key], over[key], depth - 1)
    return merged


def listed(value: Any) -> Sequence[Any]:
    """Where YAML takes a list, one value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def plain(data: Any) -> Any:
    """`data` in built-in types alone, for user code and other libraries."""
    if isinstance(data, dict):
        return {key: plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [plain(item) for item in data]
    return data.value if isinstance(data, Spelt) else data


def spelling(value: Any) -> Any:
    """A scalar as it was typed. Anything else is left for the model to refuse."""
    if isinstance(value, Spelt):
        return value.text
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | dt.date) else value
