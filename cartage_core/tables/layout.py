"""What a reader is told about a table file, and the table that it gives back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from cartage_core.config.yaml.blocks import Spelt, spelling
from cartage_core.config.yaml.model import Encoding, Model, Text, mistake
from cartage_core.records import Batch
from cartage_core.tables.cells import as_seen
from cartage_core.tables.formats import FORMATS

Row = tuple[int, list[str]]
"""The last line of a row, and its cells."""

Render = Callable[[Any, str, str | None], str]
"""Makes text of a typed value, given its number format and the name of its column."""


@dataclass(frozen=True)
class InputTable:
    """A table file whose header has been read.

    `recognised` says how the file differs from a plain one. Each call of `batches` reads the file again.
    """

    columns: list[str]
    recognised: list[str]
    batches: Callable[[], Generator[Batch]]
    delimiter: str | None = None  # of a delimited file
    format: str | None = None  # as its batches have it


def _one_character(delimiter: str) -> str:
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise mistake("'delimiter' must be one character, and no quote or line end", "For example: ';', '|' or tab.")
    return delimiter


def _name_or_number(sheet: Any) -> Any:
    return sheet if isinstance(sheet, int) and not isinstance(sheet, bool | Spelt) else spelling(sheet)


Delimiter = Annotated[Text, AfterValidator(_one_character)]
Sheet = Annotated[str | int, BeforeValidator(_name_or_number)]
_READ = tuple(row.name for row in FORMATS.values() if row.reader and row.in_pipelines)
ReadFormat: TypeAlias = Literal[_READ]  # type: ignore[valid-type]


class ReadOptions(Model):
    """A pipeline's options for reading a file."""

    format: ReadFormat | None = Field(
        None, description="The file format. By default the extension decides, and any other extension is csv."
    )
    encoding: Encoding = Field("utf-8", description="The encoding of a csv or jsonl file, such as cp1252.")
    delimiter: Delimiter | None = Field(None, description="The csv separator: one character, or 'tab'.")
    header_row: int | None = Field(None, ge=1, description="The row that holds the column names, counted from 1.")
    sheet: Sheet | None = Field(None, description="The worksheet of an xlsx file: its name, or its number from 1.")


@dataclass(frozen=True)
class Layout:
    """What is declared about a table file. Whatever is None is recognised from the file.

    Row numbers count from 1, empty rows and comments included. Empty `header_rows` mean that there is no header.
    """

    expected: Collection[str] = ()
    encoding: str = "utf-8"
    sheet: str | int | None = None
    delimiter: str | None = None
    quote_char: str = '"'
    double_quote: bool = True
    escape_char: str | None = None
    skip_initial_space: bool | None = None
    null_sequence: str | None = None
    header_rows: tuple[int, ...] | None = None
    header_join: str = " "
    comment_char: str | None = None
    comment_rows: tuple[int, ...] = ()
    keep_blank_rows: bool = False
    in_package: bool = False  # columns without a header are field1, field2, ..., and options have the dialect's names
    dialect: Mapping[str, Any] | None = None  # a package's, as it is written
    render: Render = lambda value, number_format, column: as_seen(value, number_format)

    def option(self, name: str) -> str:
        """An option of `ReadOptions`, as the user has to spell it."""
        in_dialect = {"delimiter": "delimiter", "header_row": "headerRows", "sheet": "excel.sheet"}
        return f"'dialect.{in_dialect[name]}'" if self.in_package else f"'{name}'"

    def control(self, name: str) -> dict[str, Any]:
        """The part of a package's dialect that concerns one format."""
        declared = (self.dialect or {}).get(name)
        return declared if isinstance(declared, dict) else {}

    def is_comment(self, number: int, cells: list[str]) -> bool:
        marked = self.comment_char and cells and cells[0].startswith(self.comment_char)
        return bool(marked) or number in self.comment_rows
