"""Telling a sheet that Cartage exported from a file of data."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from cartage_core.config.yaml.model import parse
from cartage_core.errors import CartageError
from cartage_core.tables.detect.content import is_delimited_text
from cartage_core.tables.file import TableFile
from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.read import format_to_read, read_table

REJECT_COLUMNS = ("_id", "_reason")


def names_reasons(text: bytes) -> bool:
    """Whether it has the name of the column that marks a sheet of rejects. UTF-16 only pads that with zeros."""
    return b"_reason" in text.replace(b"\0", b"").lower()


def may_be_reject_sheet(file: TableFile) -> bool:
    """A short text that lacks the very word is none, which saves reading it as a table."""
    with suppress(CartageError):
        is_text = not file.compression and format_to_read(file.extension()).name == "csv"
        return not (is_text and file.is_short and is_delimited_text(file.start)) or names_reasons(file.start)
    return True


def is_reject_sheet(file: TableFile) -> bool:
    return may_be_reject_sheet(file) and has_columns(file.path, file.name, REJECT_COLUMNS)


def has_columns(path: Path, name: str, columns: Collection[str]) -> bool:
    """Whether its header has them all. It may be as exported, or as Excel has saved it in any code page."""
    for options in ({}, {"encoding": "latin-1"}):
        with suppress(CartageError, OSError):
            table = read_table(path, name, parse(ReadOptions, options, "a sheet"), expected=columns)
            return set(columns) <= set(table.columns)
    return False
