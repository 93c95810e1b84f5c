"""A file by itself, with no project around it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.context import Services
from cartage_core.errors import CartageError
from cartage_core.pipelines.profile.columns import ColumnProfile
from cartage_core.pipelines.profile.table import TableProfiler
from cartage_core.tables.cells import LIKE_THOUSANDS, with_decimal_comma
from cartage_core.tables.encodings import guess_encoding
from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.layout import InputTable, ReadOptions, Render
from cartage_core.tables.read import read_as
from cartage_core.transforms.builtin.fields import text_of


@dataclass(frozen=True)
class OpenFile:
    """A table file whose header has been read. `guessed_encoding` is for one that is not in UTF-8, and not declared."""

    table: InputTable
    guessed_encoding: str | None
    read_again: Callable[[Render], InputTable]

    def columns(self, profiler: TableProfiler) -> list[ColumnProfile]:
        """In a workbook, `1.125` is ambiguous only as text. A second reading tells if they all are number cells."""
        columns = [column for _, column in profiler.columns()]
        unsure = {one.name for one in columns if one.is_of_workbook and one.like_thousands and one.likely().rivals}
        if not unsure:
            return columns
        with_text = {
            name
            for batch in self.read_again(_with_decimal_comma).batches()
            for name in unsure
            if text_of(batch, name).alias("cell").str.strip_chars().str.contains(LIKE_THOUSANDS).any()
        }
        return [replace(one, is_typed=True) if one.name in unsure - with_text else one for one in columns]


def _with_decimal_comma(value: Any, number_format: str, column: str | None) -> str:
    return with_decimal_comma(value, number_format)


def open_file(path: Path, options: Mapping[str, Any]) -> OpenFile:
    """`options` are a source's read options, as the command line gave them."""
    if not path.is_file():
        raise CartageError(f"there is no file {path}", "Check the path.", code="unknown_name")
    declared = parse(ReadOptions, Block(options), "reading a file")
    guess = None if "encoding" in options else guess_encoding(path, path.name, declared.format)
    layout = replace(declared.layout(), encoding=guess or declared.encoding, on_command_line=True)

    def read(render: Render) -> InputTable:
        file = TableFile(path, path.name, split_name(path.name)[1])
        return read_as(file, declared.format, replace(layout, render=render))

    return OpenFile(read(layout.render), None if guess == "utf-8" else guess, read)


def profile_file(path: Path, options: Mapping[str, Any], services: Services | None = None) -> dict[str, Any]:
    """The object that `profile --json` prints."""
    file, profiler = open_file(path, options), TableProfiler(services)
    profiler.expect(file.table.columns)
    for batch in file.table.batches():
        profiler.see(batch)
    notes = list(file.table.recognised)
    if file.guessed_encoding:
        notes.append(f"not UTF-8; read as {file.guessed_encoding}, which is a guess (if it is wrong, pass --encoding)")
    columns = [column.to_dict(is_withheld=False) for column in file.columns(profiler)]
    return {"file": str(path), **profiler.to_dict(columns), "notes": notes}
