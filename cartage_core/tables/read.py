"""Read a table file, in the format that is declared or that its extension gives."""

from __future__ import annotations

from collections.abc import Collection, Generator
from dataclasses import replace
from pathlib import Path

from cartage_core.records import Batch
from cartage_core.tables.ahead import ahead
from cartage_core.tables.detect.content import format_by_content, with_compression
from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.formats import FORMATS, VALUES, Format, find_format
from cartage_core.tables.layout import InputTable, Layout, ReadOptions, unfit_hint


def read_table(path: Path, name: str, options: ReadOptions, *, expected: Collection[str] = ()) -> InputTable:
    """The table in the local file `path`, which the user knows as `name`.

    Headers that match one of `expected`, apart from case and surrounding spaces, take its spelling.
    """
    return read_as(TableFile(path, name, split_name(name)[1]), options.format, options.layout(expected))


def read_as(file: TableFile, format: str | None, layout: Layout) -> InputTable:
    """Without a `format`, its extension decides."""
    return read_file(file, format_to_read(format or file.extension()), layout)


def read_file(file: TableFile, named: Format, layout: Layout) -> InputTable:
    """The one way to a format's reader, for pipelines and packages alike. Each batch gets its format here."""
    unpacked = with_compression(file, named)
    format = format_by_content(unpacked, named, layout)
    _refuse_unfit_options(file, format, layout)
    table: InputTable = format.load_reader()(unpacked, layout)
    by_content = {
        f"compression {unpacked.compression}": unpacked is not file,
        f"format {format.name}": format is not named,
    }
    recognised = [remark for remark, applies in by_content.items() if applies] + table.recognised
    name = VALUES.name if layout.in_package and format.number_cells == "typed" else table.format or format.name

    def label(batch: Batch) -> Batch:
        return replace(batch, origin=replace(batch.origin, format=name))

    def batches() -> Generator[Batch]:
        if format.reads_ahead and not unpacked.is_short:
            return ahead(table.batches(), label)
        return (label(batch) for batch in table.batches())

    return replace(table, recognised=recognised, batches=batches, format=name)


def format_to_read(word: str) -> Format:
    """For a declared format or an extension. Whatever has no reader is taken for delimited text."""
    found = find_format(word)
    return found if found and found.reader else FORMATS["csv"]


def _refuse_unfit_options(file: TableFile, format: Format, layout: Layout) -> None:
    for option in layout.particular:
        if option not in format.read_options:
            problem = f"{layout.option(option)} does not fit a file that is read as {format.name}"
            raise file.error("invalid_option", problem, unfit_hint(option))
