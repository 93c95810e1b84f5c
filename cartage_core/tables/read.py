"""Read a table file, in the format that is declared or that its extension gives."""

from __future__ import annotations

import codecs
from collections.abc import Collection, Generator
from dataclasses import replace
from pathlib import Path

from cartage_core.records import Batch
from cartage_core.tables.ahead import ahead
from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.formats import FORMATS, VALUES, Format, find_format
from cartage_core.tables.layout import InputTable, Layout, ReadOptions


def read_table(path: Path, name: str, options: ReadOptions, *, expected: Collection[str] = ()) -> InputTable:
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
    word = options.format or file.extension()
    _refuse_other_format(file, find_format(word))
    return read_file(file, format_to_read(word), layout)


def read_file(file: TableFile, format: Format, layout: Layout) -> InputTable:
    """The one way to a format's reader, for pipelines and packages alike. Each batch gets its format here."""
    table: InputTable = format.load_reader()(file, layout)
    name = VALUES.name if layout.in_package and format.number_cells == "typed" else format.name

    def label(batch: Batch) -> Batch:
        return replace(batch, origin=replace(batch.origin, format=name))

    def batches() -> Generator[Batch]:
        return ahead(table.batches(), label) if format.reads_ahead else (label(batch) for batch in table.batches())

    return replace(table, batches=batches, format=name)


def format_to_read(word: str, *, in_package: bool = False) -> Format:
    """For a declared format or an extension. Whatever has no reader is taken for delimited text."""
    found = find_format(word)
    return found if found and found.reader and (in_package or found.in_pipelines) else FORMATS["csv"]


def _refuse_other_format(file: TableFile, named: Format | None) -> None:
    """The name alone does not tell: SAP exports tab-separated text as .xls."""
    if named and named.refusal:
        starts, code, what, hint = named.refusal
        with file.open() as stream:
            if stream.read(64).removeprefix(codecs.BOM_UTF8).lstrip().startswith(starts):
                raise file.error(code, f"a pipeline does not read {what}", hint)
