"""Write a table file. Each format's library is imported when a file needs it."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from cartage_core.tables.compression import compressing
from cartage_core.tables.formulas import unescape_formula
from cartage_core.tables.writers.base import WriteOptions, Writer

__all__ = ["WriteOptions", "Writer", "open_writer", "unescape_formula"]

_WRITERS = {
    "csv": "csv:DelimitedWriter",
    "txt": "csv:DelimitedWriter",
    "jsonl": "json:JsonLinesWriter",
    "json": "json:JsonWriter",
    "xml": "xml:XmlWriter",
    "xlsx": "xlsx:WorkbookWriter",
    "parquet": "parquet:ParquetWriter",
}


@contextmanager
def open_writer(stream: IO[bytes], columns: Sequence[str], options: WriteOptions) -> Iterator[Writer]:
    """The file is complete when the block ends without an error. `stream` is left open.

    csv, txt, xlsx and parquet have exactly `columns`. In the other formats each record has its own fields.
    """
    kind = pkgutil.resolve_name(f"cartage_core.tables.writers.{_WRITERS[options.format]}")
    with compressing(stream, options.compression, options.inner_name) as packed:
        writer: Writer = kind(packed, columns, options)
        try:
            writer.start()
            yield writer
            writer.end()
        finally:
            writer.release()
