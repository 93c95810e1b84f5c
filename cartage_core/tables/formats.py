"""The table of file formats. All that other code needs to know of a format is in its row."""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

GRID_OPTIONS = ("columns", "first_row")
"""The read options that fit every format whose reader goes through `grid.read_grid`."""

_resolve = cache(pkgutil.resolve_name)


@dataclass(frozen=True)
class Format:
    """A file format. `reader` and `writer` are `module:name` in `readers/` and `writers/`, imported when needed.

    A reader is a function from a `TableFile` and a `Layout` to an `InputTable`. A writer is a subclass of `Writer`.
    """

    name: str
    extensions: tuple[str, ...]
    reader: str | None = None
    writer: str | None = None
    read_options: tuple[str, ...] = ()  # of `layout.PARTICULAR_OPTIONS`, those that fit it. The others are refused.
    stands_for: tuple[str, ...] = ()  # other formats that are saved under its name, and told by their first bytes
    always_table: bool = True  # else a package takes it for a document, unless the resource says that it is a table
    number_cells: Literal["as_text", "typed"] | None = None  # how they reach a pipeline, if it has any
    has_lines: bool = False  # its rows are numbered by the lines of the file
    reads_ahead: bool = False  # its reader mostly runs outside the interpreter, so it gains by a thread
    write_options: tuple[str, ...] = ()  # of `delimiter`, `encoding` and `escape_formulas`, those that have an effect
    package_outputs: tuple[str, ...] = ()  # the extensions under which `dpetl transform` writes it
    is_sheet: bool = False  # people edit it in a spreadsheet program, so rejects and the ledger are exported in it
    syntax: str | None = None  # how a preview is coloured; None if it is binary, and previewed as JSON
    indent: str | None = None  # a pattern for the layout around a record, which a preview leaves out
    media_type: str | None = None
    icon: str | None = None  # its kind in Dagster

    def load_reader(self) -> Any:
        return _resolve(f"cartage_core.tables.readers.{self.reader}")

    def load_writer(self) -> Any:
        return _resolve(f"cartage_core.tables.writers.{self.writer}")


VALUES = Format("values", (), always_table=False, number_cells="as_text")
"""The format of a batch whose typed values were made text, as packages do, or whose file cannot be told."""

_ROWS = (
    VALUES,
    Format(
        "csv",
        ("csv", "tsv", "txt", "tab", "psv", "dat", ""),
        "csv:read_delimited",
        "csv:DelimitedWriter",
        read_options=(*GRID_OPTIONS, "escape", "quote"),
        has_lines=True,
        reads_ahead=True,
        write_options=("delimiter", "encoding", "escape_formulas"),
        package_outputs=("csv", "txt"),
        is_sheet=True,
        syntax="text",
        media_type="text/csv",
        icon="csv",
    ),
    Format("fixed", (), "fixed:read_fixed", read_options=("widths", "first_row"), has_lines=True),
    Format("sap_list", (), "sap_list:read_sap_list", read_options=GRID_OPTIONS, has_lines=True),
    Format(
        "xlsx",
        ("xlsx", "xlsm"),
        "xlsx:read_xlsx",
        "xlsx:WorkbookWriter",
        read_options=GRID_OPTIONS,
        number_cells="as_text",
        write_options=("escape_formulas",),
        package_outputs=("xlsx",),
        is_sheet=True,
        media_type="application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        icon="excel",
    ),
    Format(
        "jsonl",
        ("jsonl", "ndjson"),
        "jsonl:read_jsonlines",
        "jsonl:JsonLinesWriter",
        number_cells="typed",
        syntax="json",
        icon="json",
        has_lines=True,
    ),
    Format(
        "parquet",
        ("parquet", "pq"),
        "parquet:read_parquet",
        "parquet:ParquetWriter",
        reads_ahead=True,
        number_cells="typed",
        package_outputs=("parquet",),
        media_type="application/vnd.apache.parquet",
        icon="parquet",
    ),
    Format(
        "json",
        ("json",),
        "json:read_json",
        "json:JsonWriter",
        read_options=(*GRID_OPTIONS, "records"),
        number_cells="typed",
        always_table=False,
        syntax="json",
        indent=r"\A\[\n  |^  ",
        icon="json",
    ),
    Format(
        "xml",
        ("xml",),
        "xml:read_xml",
        "xml:XmlWriter",
        read_options=("records",),
        stands_for=("excel_xml",),
        always_table=False,
        syntax="xml",
        indent="^  (?= *<)",
        icon="xml",
    ),
    Format(
        "yaml",
        ("yaml", "yml"),
        "yaml:read_yaml_table",
        read_options=(*GRID_OPTIONS, "records"),
        number_cells="as_text",
        always_table=False,
    ),
    Format("html", ("html", "htm", "mhtml", "mht"), "html:read_html", read_options=GRID_OPTIONS, always_table=False),
    Format(
        "xls",
        ("xls",),
        "xls:read_xls",
        number_cells="as_text",
        read_options=GRID_OPTIONS,
        stands_for=("csv", "html", "excel_xml", "xlsx"),
        icon="excel",
    ),
    Format("xlsb", ("xlsb",), "xlsb:read_xlsb", read_options=GRID_OPTIONS, number_cells="as_text", icon="excel"),
    Format("ods", ("ods",), "ods:read_ods", read_options=GRID_OPTIONS, number_cells="as_text"),
    Format(
        "excel_xml", (), "excel_xml:read_excel_xml", read_options=GRID_OPTIONS, number_cells="as_text", icon="excel"
    ),
)
FORMATS = {row.name: row for row in _ROWS}


def find_format(word: str | None) -> Format | None:
    """By its name, or by one of its extensions."""
    return FORMATS.get(word or "") or next((row for row in FORMATS.values() if word in row.extensions), None)


def has_numbers_as_text(format: str | None) -> bool:
    """Whether `1.125` in a batch of this format may be a number cell, which has a decimal point in every locale."""
    return format in FORMATS and FORMATS[format].number_cells == "as_text"
