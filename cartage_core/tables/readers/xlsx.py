"""xlsx: the cells of a workbook, and the table on one of its sheets."""

from __future__ import annotations

import os
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from cartage_core.errors import CartageError, suggest
from cartage_core.tables import limits
from cartage_core.tables.detect.header import Header, take_sample
from cartage_core.tables.detect.title_rows import filled, matches
from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_grid
from cartage_core.tables.layout import InputTable, Layout, Render, Row

Cell = tuple[Any, str]
"""A value, and its number format."""

_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
"""How a workbook stores the characters that XML cannot hold. openpyxl leaves them as they are."""


class Workbook:
    """An open xlsx workbook."""

    def __init__(self, file: TableFile, stream: IO[bytes], stack: ExitStack) -> None:
        self._file, self._stream, self._stack = file, stream, stack
        self._values = self._load(data_only=True)
        self.sheets: list[str] = [sheet.title for sheet in self._values.worksheets]
        self.visible: list[str] = [sheet.title for sheet in self._values.worksheets if sheet.sheet_state == "visible"]

    def rows(self, sheet: str) -> Iterator[list[Cell]]:
        """Every row from the first, each up to its last value."""
        formulas = self._formula_rows(sheet)
        for number, row in enumerate(self._rows(self._values, sheet), 1):
            if number > limits.MAX_SHEET_ROWS:
                problem = f"the sheet has more than {limits.MAX_SHEET_ROWS:,} rows, the limit"
                raise self._file.error("over_limit", problem, "Save the data as CSV.")
            if not row:
                yield []
                continue
            stored = [cell for cell in row if cell is not EMPTY_CELL]
            if unset := [cell.column for cell in stored if cell.value is None and cell.data_type != "str"]:
                self._refuse_uncalculated(next(row for at, row in formulas if at == number), unset, number)
            cells = {cell.column: self._cell(cell) for cell in stored if cell.value is not None}
            yield [cells.get(column, ("", "")) for column in range(1, max(cells, default=0) + 1)]

    def _cell(self, cell: Any) -> Cell:
        if not isinstance(cell.value, str):
            return cell.value, cell.number_format or ""
        if len(cell.value) > limits.MAX_CELL:
            raise limits.too_long("cell", self._file.at(cell.row))
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell.value), ""

    def _formula_rows(self, sheet: str) -> Iterator[tuple[int, Any]]:
        """A second reading, which starts only if a cell has no value: the first cannot tell if it has a formula."""
        yield from enumerate(self._rows(self._load(data_only=False), sheet), 1)

    def _refuse_uncalculated(self, row: Any, columns: list[int], number: int) -> None:
        for column in columns:
            if row[column - 1].data_type == "f":
                problem = f"the formula in cell {row[column - 1].coordinate} has no stored result"
                hint = "Open the workbook in a spreadsheet program and save it, so that it is calculated."
                raise self._file.error("unreadable_file", problem, hint, number)

    def _load(self, *, data_only: bool) -> Any:
        with _parsing(self._file):
            book = openpyxl.load_workbook(self._stream, read_only=True, data_only=data_only, keep_links=False)
        return self._stack.enter_context(closing(book))

    def _rows(self, book: Any, sheet: str) -> Iterator[Any]:
        book[sheet].reset_dimensions()  # some programs declare too small a size, and openpyxl would stop there
        rows = book[sheet].iter_rows()
        while True:
            with _parsing(self._file):
                some = list(islice(rows, 100))
            if not some:
                return
            yield from some


@contextmanager
def open_workbook(file: TableFile) -> Iterator[Workbook]:
    with file.open_seekable(limits.MAX_WORKBOOK) as stream, ExitStack() as stack:
        with _parsing(file), zipfile.ZipFile(stream) as archive:
            _check_size(sum(entry.file_size for entry in archive.infolist()), stream.seek(0, os.SEEK_END), file)
        yield Workbook(file, stream, stack)


def _check_size(unpacked: int, packed: int, file: TableFile) -> None:
    """The declared sizes can be trusted, as zipfile reads no further than they say."""
    limit = min(limits.MAX_WORKBOOK, max(limits.SMALL_WORKBOOK, packed * limits.MAX_WORKBOOK_RATIO))
    if unpacked > limit:
        problem = f"decompressed, the workbook is larger than {limit >> 20:,} MiB, the limit for a file of its size"
        raise file.error("over_limit", problem, "Save the data as CSV.")


@contextmanager
def _parsing(file: TableFile) -> Iterator[None]:
    """openpyxl has no error class of its own, and its warnings are about styles, or quote a cell."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except CartageError:
        raise
    except Exception:
        problem = "not a readable xlsx workbook: it is damaged, has a password, or is in another format"
        raise file.error("needs_read_option", problem, "Save it again as .xlsx, or set 'format'.") from None


def read_sheet(file: TableFile, layout: Layout) -> InputTable:
    with open_workbook(file) as book:
        sheet = _choose(book, file, layout) if layout.sheet is None else _find(book, file, layout.sheet)
        recognised = [f"sheet '{sheet}'"] if layout.sheet is None and len(book.sheets) > 1 else []

    @contextmanager
    def open_rows(header: Header | None) -> Iterator[Iterable[Row]]:
        with open_workbook(file) as book:
            yield _as_text(book.rows(sheet), header, layout.render)

    table = read_grid(open_rows, file.name, layout)
    return replace(table, recognised=recognised + table.recognised)


def _as_text(rows: Iterable[list[Cell]], header: Header | None, render: Render) -> Iterator[Row]:
    """A sheet has no short rows: each is as wide as the widest so far, or as the header once that is known."""
    names = dict(enumerate(header.names if header else []))
    for number, row in enumerate(rows, 1):
        cells = [
            value if isinstance(value, str) else render(value, shown, names.get(at))
            for at, (value, shown) in enumerate(row)
        ]
        while cells and len(cells) > len(names) and not cells[-1].strip():
            cells.pop()
        yield number, cells + [""] * (len(names) - len(cells))


def _find(book: Workbook, file: TableFile, sheet: str | int) -> str:
    if str(sheet) in book.sheets:
        return str(sheet)
    if isinstance(sheet, int) and 1 <= sheet <= len(book.sheets):
        return book.sheets[sheet - 1]
    raise file.error("needs_read_option", f"the workbook has no sheet {sheet!r}", suggest(sheet, book.sheets))


def _choose(book: Workbook, file: TableFile, layout: Layout) -> str:
    """The one visible sheet with the expected headers, or else the one that holds a table rather than notes."""
    if len(book.visible) < 2:
        return book.visible[0] if book.visible else _find(book, file, 1)
    ranks: dict[str, tuple[int, bool, bool]] = {}
    for sheet in book.visible:
        sample, _ = take_sample(_as_text(book.rows(sheet), None, layout.render), file.name, Layout())
        known = max((matches(cells, layout.expected) for _, cells in sample), default=0)
        ranks[sheet] = (known, any(filled(cells) > 1 for _, cells in sample), bool(sample))
    best = [sheet for sheet, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and any(ranks[best[0]]) and not layout.in_package:  # a dialect's default is the first
        problem = f"cannot tell which sheet to read: {', '.join(map(repr, best))} all hold data"
        raise file.error("needs_read_option", problem, f"Set {layout.option('sheet')}.")
    return best[0]
