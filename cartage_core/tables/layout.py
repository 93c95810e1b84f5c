"""What a reader is told about a table file, and the table that it gives back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from cartage_core.config.yaml.blocks import Spelt, spelling
from cartage_core.config.yaml.model import ONE_OR_MANY, Encoding, Model, Names, Text, mistake
from cartage_core.records import Batch
from cartage_core.tables.cells import as_seen, with_decimal_comma
from cartage_core.tables.detect.title_rows import folded
from cartage_core.tables.formats import FORMATS

Row = tuple[int, list[str]]
"""The last line of a row, and its cells."""


class Malformed(list[str]):
    """The cells of a row that its reader knows to be no record, as far as they can be told. It becomes a reject."""

    def __init__(self, cells: list[str], cause: str, detail: str) -> None:
        super().__init__(cells)
        self.cause, self.detail = cause, detail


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
    sheets: tuple[str, ...] = ()  # all that its workbook has


def _one_character(delimiter: str) -> str:
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise mistake("'delimiter' must be one character, and no quote or line end", "For example: ';', '|' or tab.")
    return delimiter


def _name_or_number(sheet: Any) -> Any:
    return sheet if isinstance(sheet, int) and not isinstance(sheet, bool | Spelt) else spelling(sheet)


Delimiter = Annotated[Text, AfterValidator(_one_character)]
Sheet = Annotated[str | int, BeforeValidator(_name_or_number)]
_READ = tuple(row.name for row in FORMATS.values() if row.reader)
ReadFormat: TypeAlias = Literal[_READ]  # type: ignore[valid-type]

PARTICULAR_OPTIONS = ("records", "widths", "columns", "first_row", "escape", "quote")
"""The options that only some formats take. The others may be set for a glob that matches files of several formats."""

_WITH_A_FLAG = ("sheet", "header_row", "encoding", "delimiter")
_IN_DIALECT = {
    "header_row": "headerRows",
    "sheet": "excel.sheet",
    "first_row": "firstRow",
    "escape": "escapeChar",
    "quote": "quoteChar",
}


def unfit_hint(option: str) -> str:
    formats = ", ".join(row.name for row in FORMATS.values() if option in row.read_options)
    return f"Remove it, or set 'format'. It is for {formats}."


class ReadOptions(Model):
    """A pipeline's options for reading a file."""

    format: ReadFormat | None = Field(
        None, description="The file format. By default the extension decides, and any other extension is csv."
    )
    encoding: Encoding = Field("utf-8", description="The encoding of a text file, such as cp1252.")
    delimiter: Delimiter | None = Field(None, description="The csv separator: one character, or 'tab'.")
    header_row: Annotated[tuple[int, ...], ONE_OR_MANY] | None = Field(
        None, min_length=1, description="The row that holds the column names, from 1, or a list of rows. 0 is for none."
    )
    sheet: Sheet | None = Field(None, description="The worksheet of a workbook: its name, or its number from 1.")
    records: Text | None = Field(
        None, min_length=1, description="Where the records are: a path in JSON, such as data.items, or an XML element."
    )
    widths: dict[Text, PositiveInt] | None = Field(
        None, min_length=1, description="The columns of a fixed file, in order, each with its number of characters."
    )
    columns: Names | None = Field(None, min_length=1, description="The column names of a file that has no header.")
    first_row: int | None = Field(None, ge=1, description="The first row of data, counted from 1.")
    escape: Text | None = Field(None, description="The csv character that makes the next one plain text.")
    quote: Text | None = Field(None, description="The csv character around cells, or 'none' if quotes are plain text.")
    decimal_comma: Names = Field((), description="The columns of a workbook whose number cells are read as 1,5.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for option in self._particular():
            if self.format and option not in FORMATS[self.format].read_options:
                raise mistake(f"'{option}' does not fit the format {self.format}", unfit_hint(option), option)
        if self._header_rows() and min(self.header_row or ()) < 1:
            raise mistake("'header_row' counts from 1", "0 on its own means that there is no header.", "header_row")
        if self._header_rows() and self.columns:
            hint = "Remove one. To replace the file's names, set 'columns', and 'first_row' to the row below them."
            raise mistake("'columns' is for a file with no header, but 'header_row' names one", hint, "columns")
        taken = {"\r", "\n", self.delimiter}
        for option, mark in (("quote", self._quote_char()), ("escape", self.escape)):
            if mark and (len(mark) > 1 or mark in taken):
                hint = "For example: quote: none, or escape: '\\'."
                raise mistake(f"'{option}' must be one character that has no other meaning in the file", hint, option)
            taken.add(mark)
        return self

    def _particular(self) -> tuple[str, ...]:
        return tuple(option for option in PARTICULAR_OPTIONS if getattr(self, option) is not None)

    def _header_rows(self) -> tuple[int, ...] | None:
        return () if self.header_row == (0,) else self.header_row

    def _quote_char(self) -> str:
        return {None: '"', "none": ""}.get(self.quote, self.quote or "")

    def _render(self, value: Any, number_format: str, column: str | None) -> str:
        has_comma = column is not None and folded(column) in map(folded, self.decimal_comma)
        return (with_decimal_comma if has_comma else as_seen)(value, number_format)

    def layout(self, expected: Collection[str] = ()) -> Layout:
        return Layout(
            expected=tuple(expected),
            encoding=self.encoding,
            sheet=self.sheet,
            delimiter=self.delimiter,
            quote_char=self._quote_char(),
            quote_is_declared=self.quote is not None,
            escape_char=self.escape or None,
            header_rows=() if self.columns else self._header_rows(),
            records=self.records,
            widths=self.widths or {},
            columns=self.columns or (),
            first_row=self.first_row,
            particular=self._particular(),
            render=self._render if self.decimal_comma else Layout.render,
        )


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
    quote_is_declared: bool = False  # so a quoted cell may hold what looks like rows
    double_quote: bool = True
    escape_char: str | None = None
    skip_initial_space: bool | None = None
    null_sequence: str | None = None
    header_rows: tuple[int, ...] | None = None
    header_join: str = " "
    columns: tuple[str, ...] = ()  # their names, where there is no header
    first_row: int | None = None
    records: str | None = None
    widths: Mapping[str, int] = field(default_factory=dict)
    particular: tuple[str, ...] = ()  # those of `PARTICULAR_OPTIONS` that are set, and so must fit the format
    comment_char: str | None = None
    comment_rows: tuple[int, ...] = ()
    keep_blank_rows: bool = False
    header_may_repeat: bool = True  # not where it is made of the records' keys
    in_package: bool = False  # columns without a header are field1, field2, ..., and options have the dialect's names
    on_command_line: bool = False  # the user gives the options as flags
    dialect: Mapping[str, Any] | None = None  # a package's, as it is written
    render: Render = lambda value, number_format, column: as_seen(value, number_format)

    def option(self, name: str) -> str:
        """An option of `ReadOptions`, as the user has to spell it."""
        if self.on_command_line:
            return f"--{name.replace('_', '-')}" if name in _WITH_A_FLAG else f"--read {name}=..."
        return f"'dialect.{_IN_DIALECT.get(name, name)}'" if self.in_package else f"'{name}'"

    def no_quotes(self) -> str:
        """How the user says that quotes are plain text."""
        return f"set {self.option('quote')} to " + ('""' if self.in_package else "none")

    def control(self, name: str) -> dict[str, Any]:
        """The part of a package's dialect that concerns one format."""
        declared = (self.dialect or {}).get(name)
        return declared if isinstance(declared, dict) else {}

    def is_comment(self, number: int, cells: list[str]) -> bool:
        marked = self.comment_char and cells and cells[0].startswith(self.comment_char)
        return bool(marked) or number in self.comment_rows
