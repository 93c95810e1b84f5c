"""A file by itself, with no project around it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.context import Services
from cartage_core.errors import CartageError
from cartage_core.pipelines.profile.table import TableProfiler
from cartage_core.tables.encodings import guess_encoding
from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.layout import InputTable, ReadOptions
from cartage_core.tables.read import read_as


@dataclass(frozen=True)
class OpenFile:
    """A table file whose header has been read. `guessed_encoding` is for one that is not in UTF-8, and not declared."""

    table: InputTable
    guessed_encoding: str | None


def open_file(path: Path, options: Mapping[str, Any]) -> OpenFile:
    """`options` are a source's read options, as the command line gave them."""
    if not path.is_file():
        raise CartageError(f"there is no file {path}", "Check the path.", code="unknown_name")
    declared = parse(ReadOptions, Block(options), "reading a file")
    guess = None if "encoding" in options else guess_encoding(path, path.name, declared.format)
    layout = replace(declared.layout(), encoding=guess or declared.encoding, on_command_line=True)
    table = read_as(TableFile(path, path.name, split_name(path.name)[1]), declared.format, layout)
    return OpenFile(table, None if guess == "utf-8" else guess)


def profile_file(path: Path, options: Mapping[str, Any], services: Services | None = None) -> dict[str, Any]:
    """The object that `profile --json` prints."""
    file, profiler = open_file(path, options), TableProfiler(services)
    profiler.expect(file.table.columns)
    for batch in file.table.batches():
        profiler.see(batch)
    notes = list(file.table.recognised)
    if file.guessed_encoding:
        notes.append(f"not UTF-8; read as {file.guessed_encoding}, which is a guess (if it is wrong, pass --encoding)")
    return {"file": str(path), **profiler.to_dict(), "notes": notes}
