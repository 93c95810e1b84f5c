"""A table file whose header has been read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from cartage_core.records import Batch

Row = tuple[int, list[str]]
"""The last line of a row, and its cells."""

Render = Callable[[Any, str, str | None], str]
"""Makes text of a typed value, given its number format and the name of its column."""


@dataclass(frozen=True)
class Table:
    """`recognised` says how the file differs from a plain one. Each call of `batches` reads the file again."""

    columns: list[str]
    recognised: list[str]
    batches: Callable[[], Iterator[Batch]]
    delimiter: str | None = None  # of a delimited file
