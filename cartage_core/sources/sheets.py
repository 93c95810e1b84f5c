"""Telling a sheet that Cartage exported from a file of data."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from cartage_core.config.yaml.model import parse
from cartage_core.errors import CartageError
from cartage_core.tables.layout import ReadOptions

REJECT_COLUMNS = ("_id", "_reason")


def has_columns(path: Path, name: str, columns: Collection[str]) -> bool:
    """Whether its header has them all. It may be as exported, or as Excel has saved it in any code page."""
    from cartage_core.tables.read import read_table

    for options in ({}, {"encoding": "latin-1"}):
        with suppress(CartageError, OSError):
            table = read_table(path, name, parse(ReadOptions, options, "a sheet"), expected=columns)
            return set(columns) <= set(table.columns)
    return False
