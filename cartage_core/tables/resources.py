"""The table of a data package's resource, with every cell as text, and the files that hold it."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic_core import PydanticCustomError

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.package.dialect import CsvDialect
from cartage_core.config.yaml.model import known_encoding
from cartage_core.errors import CartageError, FatalRunError, Location, suggest
from cartage_core.progress import OnProgress, Phase
from cartage_core.records import Batch
from cartage_core.tables.cells import as_field
from cartage_core.tables.encodings import encoding_of_part
from cartage_core.tables.file import COMPRESSIONS, TableFile, split_name
from cartage_core.tables.formats import find_format
from cartage_core.tables.grid import read_items
from cartage_core.tables.layout import PARTICULAR_OPTIONS, InputTable, Layout
from cartage_core.tables.parts import by_source_names, joined
from cartage_core.tables.read import format_to_read, read_file
from cartage_core.tables.share import ReadShare


def is_table(resource: Resource) -> bool:
    """False for documents such as a PDF, and for JSON that nothing declares to be a table."""
    if resource.table_schema or resource.type == "table":
        return True
    if resource.type or (resource.path is None and not isinstance(resource.data, list)):
        return False
    named = find_format(_declared_format(resource) or split_name(resource.path or "")[0])
    return named is not None and named.always_table


def read_resource(resource: Resource, base: Path, files: Sequence[Path] | None = None) -> InputTable:
    """Its parts in order, as one table. `base` is the descriptor's folder.

    `files` are read in place of the parts, one for each: downloads or outputs that are not yet moved into place.
    """
    layout = _layout(resource)
    if not resource.parts:
        inline = by_source_names(resource, layout, partial(read_items, resource.data, resource.name))
        return joined(resource, [(resource.name, inline)])
    paths = files or [base / part for part in resource.parts]
    stored = [_table_file(resource, path, part) for path, part in zip(paths, resource.parts, strict=True)]
    tables = [by_source_names(resource, layout, partial(_read_part, resource, file)) for file in stored]
    return joined(resource, list(zip(resource.parts, tables, strict=True)))


def _layout(resource: Resource) -> Layout:
    dialect, csv = resource.dialect, resource.dialect.csv
    quote_char = '"' if csv.quote_char is None else csv.quote_char
    escape_char = None if csv.escape_char in ("", quote_char) else csv.escape_char  # a doubled quote needs no option
    _check_marks(csv, {"quoteChar": quote_char, "delimiter": csv.delimiter, "escapeChar": escape_char})
    header_rows = dialect.header_rows if "header_rows" in dialect.model_fields_set else None
    fields = {field.name: field for field in resource.table_schema.fields} if resource.table_schema else {}
    return Layout(
        expected=tuple(fields),
        encoding=_encoding(resource),
        sheet=dialect.excel.sheet if "sheet" in dialect.excel.model_fields_set else None,
        delimiter=csv.delimiter,
        quote_char=quote_char,
        quote_is_declared=csv.quote_char is not None,
        double_quote=csv.double_quote is not False or csv.escape_char == quote_char,
        escape_char=escape_char,
        skip_initial_space=csv.skip_initial_space,
        null_sequence=csv.null_sequence,
        header_rows=header_rows if dialect.header and not dialect.columns else (),
        header_join=dialect.header_join,
        columns=dialect.columns or (),
        first_row=dialect.first_row,
        records=dialect.records,
        widths=dialect.widths or {},
        particular=tuple(option for option in PARTICULAR_OPTIONS if getattr(dialect, option, None) is not None),
        comment_char=dialect.comment_char,
        comment_rows=dialect.comment_rows,
        keep_blank_rows=not dialect.skip_blank_rows,
        in_package=True,
        dialect=dialect.descriptor(),
        render=lambda value, number_format, column: as_field(value, number_format, fields.get(column or "")),
    )


def _check_marks(csv: CsvDialect, marks: dict[str, str | None]) -> None:
    taken = {"\r", "\n"}
    for key, mark in marks.items():
        if mark and (len(mark) > 1 or mark in taken):
            problem = f"'{key}' must be one character that has no other meaning in the file"
            hint = 'A tab is written "\\t", in double quotes.'
            raise CartageError(problem, hint, location=csv.at(key), code="invalid_option")
        taken.add(mark or "")


def _encoding(resource: Resource) -> str:
    try:
        return known_encoding(resource.encoding or "utf-8")
    except PydanticCustomError as wrong:
        hint = (wrong.context or {})["hint"]
        raise CartageError(wrong.message(), hint, location=resource.at("encoding"), code="invalid_option") from None


def _table_file(resource: Resource, path: Path, part: str) -> TableFile:
    compression = (resource.compression or "").lower() or split_name(part)[1] or split_name(f"x.{resource.format}")[1]
    if compression and compression not in COMPRESSIONS:
        problem = f"unknown compression '{compression}'"
        hint = suggest(compression, COMPRESSIONS)
        raise CartageError(problem, hint, location=resource.at("compression"), code="invalid_option")
    return TableFile(path, part, compression, resource.innerpath)


def _declared_format(resource: Resource) -> str:
    return split_name(f"x.{resource.format or ''}")[0]


def _read_part(resource: Resource, file: TableFile, layout: Layout) -> InputTable:
    word = _declared_format(resource) or file.extension()
    layout = replace(layout, delimiter=layout.delimiter or ("\t" if word == "tsv" else None))
    if resource.extrapaths or resource.matched:
        layout = replace(layout, encoding=encoding_of_part(file, format_to_read(word), layout.encoding))
    return read_file(file, format_to_read(word), layout)


@dataclass(frozen=True)
class ResourceFiles:
    """A resource together with the files that hold it now.

    `substitutes` stand in for the resource's parts: a download, or an output that is not in place yet.
    `on_progress` is told of each pass over the table, as a phase that is named for what it is `doing`.
    """

    resource: Resource
    folder: Path
    substitutes: Sequence[Path] | None = None
    on_progress: OnProgress | None = None
    doing: str = "validating"

    @property
    def files(self) -> Sequence[Path]:
        return self.substitutes or [self.folder / part for part in self.resource.parts]

    @property
    def is_remote(self) -> bool:
        return any("://" in part for part in self.resource.parts)

    def require_files(self) -> None:
        if self.is_remote:
            hint = "Give it a local 'path', and fetch it with 'dpetl_extract: {mode: api}'."
            problem = "a table is not read from a URL"
            raise FatalRunError(problem, hint, location=self.resource.at("path"), code="unreadable_file")
        for part, path in zip(self.resource.parts, self.files, strict=True):
            if not path.is_file():
                hint = "Run 'dpetl extract' first." if self.resource.extract else f"Looked for {path}."
                problem = f"there is no file '{part}'"
                raise FatalRunError(problem, hint, location=self.resource.at("path"), code="unreadable_file")

    def table(self) -> InputTable:
        self.require_files()
        table = read_resource(self.resource, self.folder, self.substitutes)
        if not table.columns:
            place = Location(self.resource.path or self.resource.name)
            problem = "the table is empty: it has not even a header"
            raise FatalRunError(problem, "Check the export.", location=place, code="unreadable_file")
        return replace(table, batches=partial(self._watched, table, self.on_progress)) if self.on_progress else table

    def _watched(self, table: InputTable, on_progress: OnProgress) -> Generator[Batch]:
        read = ReadShare(dict(zip(self.resource.parts, self.files, strict=True)))
        on_progress(Phase(f"{self.doing} {self.resource.name}", lambda: read.rows, share=read.share))
        with closing(table.batches()) as batches:
            for batch in batches:
                yield batch
                read.see(batch)
