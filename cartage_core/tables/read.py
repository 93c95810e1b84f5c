"""Read a table file. Each format's library is imported when a file needs it."""

from __future__ import annotations

import codecs
from collections.abc import Collection
from pathlib import Path

from cartage_core.errors import FatalRunError
from cartage_core.tables.cells import as_seen
from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.layout import Layout, ReadOptions, Table

_BY_EXTENSION = {"xlsx": "xlsx", "xlsm": "xlsx", "jsonl": "jsonl", "ndjson": "jsonl", "parquet": "parquet"}
_UNREAD = {
    "json": (
        (b"[", b"{"),
        "a pipeline does not read JSON documents",
        "If each line is one object, set 'format: jsonl'.",
    ),
    "xls": ((b"\xd0\xcf\x11\xe0",), "a pipeline does not read workbooks of Excel 97-2003", "Save it as .xlsx."),
}


def read_table(path: Path, name: str, options: ReadOptions, *, expected: Collection[str] = ()) -> Table:
    """The table in the local file `path`, which the user knows as `name`.

    Headers that match one of `expected`, apart from case and surrounding spaces, take its spelling.
    """
    file = TableFile(path, name, split_name(name)[1])
    layout = Layout(
        expected=tuple(expected),
        encoding=options.encoding,
        sheet=options.sheet,
        delimiter=options.delimiter,
        header_rows=(options.header_row,) if options.header_row else None,
    )
    extension = "" if options.format else file.extension()
    _refuse_other_format(file, extension)
    match options.format or _BY_EXTENSION.get(extension):
        case "xlsx":
            from cartage_core.tables.readers.xlsx import read_sheet

            return read_sheet(file, layout, lambda value, number_format, _: as_seen(value, number_format))
        case "jsonl":
            from cartage_core.tables.readers.jsonl import read_jsonlines

            return read_jsonlines(file, layout)
        case "parquet":
            from cartage_core.tables.readers.parquet import read_parquet

            return read_parquet(file, layout)
        case _:
            from cartage_core.tables.readers.csv import read_delimited

            return read_delimited(file, layout)


def _refuse_other_format(file: TableFile, extension: str) -> None:
    """The name alone does not tell: SAP exports tab-separated text as .xls."""
    if other := _UNREAD.get(extension):
        starts, problem, hint = other
        with file.open() as stream:
            if stream.read(64).removeprefix(codecs.BOM_UTF8).lstrip().startswith(starts):
                raise FatalRunError(problem, hint, location=file.at())
