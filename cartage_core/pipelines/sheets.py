"""Write tables for people: open rejects, and the ledger's keys."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO

from cartage_core.errors import CartageError
from cartage_core.records import in_chunks
from cartage_core.storage.atomic import Replacement

ID, REASON, SOURCE, DESTINATION = OWN_COLUMNS = ("_id", "_reason", "_source", "_destination")

Rows = Callable[[], Iterable[Mapping[str, str]]]
"""Is called twice: for the columns, and for the rows."""


def write_sheet(path: Path, rows: Rows, last: Iterable[str]) -> int:
    """Every cell is text. The columns named in `last` come last. Returns the number of rows."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("xlsx", "csv"):
        raise CartageError(f"cannot tell what to write from the name '{path.name}'", "End it in .xlsx or .csv.")
    with Replacement(path) as stream:
        return write_rows(stream, rows, last, kind, "utf-8-sig" if kind == "csv" else "utf-8")


def write_rows(stream: IO[bytes], rows: Rows, last: Iterable[str], kind: str = "csv", encoding: str = "utf-8") -> int:
    from cartage_core.tables.writer import WriteOptions, open_writer

    tail, count = list(last), 0
    columns = [name for name in dict.fromkeys(name for row in rows() for name in row) if name not in tail] + tail
    with open_writer(stream, columns, WriteOptions(format=kind, encoding=encoding, escape_formulas=True)) as writer:
        for some in in_chunks(rows(), 5000):
            writer.write([{name: row.get(name, "") for name in columns} for row in some])
            count += len(some)
    return count
