"""Sheets for people: rejects and keys written out, and a sheet of rejects read back once it is fixed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from cartage_core.config.yaml.model import parse
from cartage_core.errors import CartageError, FatalRunError, Location
from cartage_core.records import file_of, in_chunks
from cartage_core.sources.sheets import REJECT_COLUMNS
from cartage_core.storage.atomic import Replacement
from cartage_core.tables.cells import LIKE_THOUSANDS
from cartage_core.tables.formats import FORMATS, has_numbers_as_text

if TYPE_CHECKING:
    from cartage_core.tables.layout import Layout
    from cartage_core.tables.write import Writer
    from cartage_core.tables.writers.xlsx import WorkbookWriter

ID, REASON, SOURCE, DESTINATION = OWN_COLUMNS = (*REJECT_COLUMNS, "_source", "_destination")
ROW = "_row"
"""The hash of the row, for a reject whose id was made from something else, such as its file's former name."""
KEY_COLUMNS = (SOURCE, "_run")
"""The last columns of a table of keys."""

Rows = Callable[[], Iterable[Mapping[str, str]]]
"""Is called twice: for the columns, and for the rows."""


@dataclass(frozen=True)
class Fix:
    """One row of a fixed sheet: its cells, the `source` of the reject, and its own `place` in the sheet."""

    cells: dict[str, str]
    source: str
    place: Location
    row: str = ""

    @property
    def file(self) -> str:
        return file_of(self.source)


def write_sheet(path: Path, rows: Rows, last: Sequence[str]) -> int:
    """Every cell is text. The columns named in `last` come last. Returns the number of rows."""
    kind, sheets = path.suffix.lower().removeprefix("."), [row.name for row in FORMATS.values() if row.is_sheet]
    if kind not in sheets:
        hint = f"End it in {' or '.join(f'.{name}' for name in sorted(sheets, reverse=True))}."
        raise CartageError(f"cannot tell what to write from the name '{path.name}'", hint)
    with Replacement(path) as stream:
        return write_rows(stream, rows, last, kind, "utf-8-sig" if kind == "csv" else "utf-8")


def write_rows(stream: IO[bytes], rows: Rows, last: Sequence[str], kind: str = "csv", encoding: str = "utf-8") -> int:
    from cartage_core.tables.write import WriteOptions, open_writer

    options = WriteOptions(format=kind, encoding=encoding, escape_formulas=True)
    with open_writer(stream, _columns(rows, last), options) as writer:
        return _fill(writer, rows)


def write_workbook(path: Path, sheets: Mapping[str, Rows], last: Sequence[str]) -> int:
    """As `write_sheet`, but an xlsx file with a sheet for each name."""
    from cartage_core.tables.write import WriteOptions, open_writer

    (first, rows), *others = sheets.items()
    options = WriteOptions(format="xlsx", sheet=first)
    with Replacement(path) as stream, open_writer(stream, _columns(rows, last), options) as writer:
        count = _fill(writer, rows)
        for name, rows in others:
            cast("WorkbookWriter", writer).start_sheet(name, _columns(rows, last))
            count += _fill(writer, rows)
        return count


def _columns(rows: Rows, last: Sequence[str]) -> list[str]:
    return [*(name for name in dict.fromkeys(name for row in rows() for name in row) if name not in last), *last]


def _fill(writer: Writer, rows: Rows) -> int:
    for some in in_chunks(rows(), 5000):
        writer.write([{name: row.get(name, "") for name in writer.columns} for row in some])
    return writer.rows


@contextmanager
def _sheet_hints() -> Iterator[None]:
    """The reader's remedies name a pipeline's options, which `retry` does not have."""
    try:
        yield
    except FatalRunError as error:
        if error.code == "needs_read_option":
            error.hint = (
                "Save the sheet as xlsx or as CSV UTF-8, with its header as it was exported. "
                "For Excel's plain CSV, pass --encoding cp1252."
            )
        raise


@_sheet_hints()
def read_fixes(
    path: Path, encoding: str | None = None, *, all_sheets: bool = False
) -> dict[str | None, dict[str, Fix]]:
    """By destination (None where the sheet names none) and reject id.

    With `all_sheets`, a workbook has a sheet for each table of the source. A sheet of notes is passed over.
    """
    fixes: dict[str | None, dict[str, Fix]] = {}
    for place, row in _rows(path, {"encoding": encoding} if encoding else {}, all_sheets):
        reject_id, of_destination = row[ID].strip(), fixes.setdefault(row.get(DESTINATION) or None, {})
        if not reject_id or reject_id in of_destination:
            problem = f"reject {reject_id} is in the sheet twice" if reject_id else f"this row has no {ID}"
            hint = "A retry takes each reject once, and no new rows: add those to the source."
            raise CartageError(problem, hint, location=place)
        cells = {name: text for name, text in row.items() if name not in (*OWN_COLUMNS, ROW)}
        of_destination[reject_id] = Fix(cells, row.get(SOURCE, "").strip(), place, row.get(ROW, "").strip())
    return fixes


def _rows(path: Path, given: dict[str, str], all_sheets: bool) -> Iterator[tuple[Location, dict[str, str]]]:
    from cartage_core.tables.layout import ReadOptions
    from cartage_core.tables.read import format_to_read, read_table
    from cartage_core.tables.writers.csv import unescape_formula

    if not path.is_file():
        raise CartageError(f"{path} does not exist", "Make it with 'cartage rejects export'.")
    if all_sheets and has_numbers_as_text(format_to_read(path.suffix.lower().removeprefix(".")).name):
        first = parse(ReadOptions, {"sheet": 1, "header_row": 1}, "the sheet")
        if len(sheets := read_table(path, path.name, first).sheets) > 1:
            for sheet in sheets:
                yield from _rows(path, given | {"sheet": sheet}, all_sheets=False)
            return
    options = parse(ReadOptions, given, "the sheet")
    table = read_table(path, path.name, options, expected=REJECT_COLUMNS)
    if "sheet" in given and set(OWN_COLUMNS).isdisjoint(table.columns):
        return
    name = f"{path.name}[{given['sheet']}]" if "sheet" in given else path.name
    if ID not in table.columns:
        hint = "Start from a file made by 'cartage rejects export', and keep that column."
        raise CartageError(f"there is no column '{ID}'", hint, location=Location(name))
    if table.format and has_numbers_as_text(table.format):
        _refuse_ambiguous_numbers(path, table.format, options.layout(REJECT_COLUMNS))
    unescape = unescape_formula if table.format == "csv" else str
    for batch in table.batches():
        for fault in batch.faults:
            raise CartageError(f"{fault.source}: {fault.message}", "Fix that line of the sheet.")
        for line, row in zip(batch.origin.lines or (), batch.frame.to_dicts(), strict=True):
            yield Location(name, line), {unescape(name): unescape(text or "") for name, text in row.items()}


def _refuse_ambiguous_numbers(path: Path, format: str, layout: Layout) -> None:
    """A number cell is read with a decimal point, and steps written for German text take 1.125 for 1125.

    To tell number cells from text, the sheet is read with a decimal mark that nobody types.
    """
    from cartage_core.tables.file import TableFile, split_name
    from cartage_core.tables.read import read_file

    def marked(value: object, number_format: str, column: str | None) -> str:
        text = layout.render(value, number_format, column)
        return text.replace(".", "\0") if isinstance(value, float) else text

    file = TableFile(path, path.name, split_name(path.name)[1])
    for batch in read_file(file, FORMATS[format], replace(layout, render=marked)).batches():
        for line, row in zip(batch.origin.lines or (), batch.frame.iter_rows(), strict=True):
            for number in (text.replace("\0", ".") for text in row if text and "\0" in text):
                if re.match(LIKE_THOUSANDS, number):
                    hint = "Format the cell as text, and type the value as the source spells it."
                    problem = f"the number cell {number} could be taken for thousands"
                    raise CartageError(problem, hint, location=Location(path.name, line))
