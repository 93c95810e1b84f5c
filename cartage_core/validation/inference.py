"""Choose a type for columns that no schema describes, from all their cells."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

import polars as pl

from cartage_core.config.package.table_schema import Field
from cartage_core.validation.fast_checks import CELL, fast_type_of

_CANDIDATES: tuple[dict[str, str], ...] = (
    {"type": "integer"},
    {"type": "number"},
    {"type": "boolean"},
    {"type": "date"},
    {"type": "datetime"},
    {"type": "datetime", "format": "%Y-%m-%d %H:%M:%S"},
    {"type": "time"},
)
CODE = r"^(\+|-?0[0-9]|[0-9]{19})"
"""A zip code, a phone number or a long id: a number would lose part of it."""


class TypeInference:
    """The search for the types of columns that no schema describes.

    A type is chosen only if every cell that is not empty has it. Otherwise the column is a string.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._left = {name: list(_CANDIDATES) for name in names}
        self._filled: set[str] = set()

    def see(self, frame: pl.DataFrame) -> None:
        for name, left in self._left.items():
            cells = frame.select(cell=pl.nth(frame.get_column_index(name))).filter(CELL != "")
            if left and not cells.is_empty():
                self._filled.add(name)
                left[:] = [one for one in left if cells.select(_all_fit(**one)).item()]

    def field(self, name: str) -> dict[str, Any]:
        fitting = self._left[name] if name in self._filled else []
        return {"name": name, **(fitting[0] if fitting else {"type": "string"})}


@cache
def fits(**candidate: str) -> pl.Expr:
    """Whether CELL is a common spelling of the type that these keys of a field give."""
    fast_type = fast_type_of(Field.model_validate({"name": "cell", **candidate}))
    return fast_type.value.is_not_null() if fast_type else pl.lit(False)


@cache
def _all_fit(**candidate: str) -> pl.Expr:
    test = fits(**candidate)
    return (test & ~CELL.str.contains(CODE) if candidate["type"] in ("integer", "number") else test).all()
