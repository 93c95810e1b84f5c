"""xlsx. Text stays text: it never becomes a formula, a number or a link."""

from __future__ import annotations

import datetime as dt
import shutil
import tempfile
from decimal import Decimal
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from cartage_core.errors import FatalRunError
from cartage_core.records import Record
from cartage_core.tables.limits import MAX_COLUMNS, MAX_SHEET_CELL, MAX_SHEET_ROWS
from cartage_core.tables.write import Data, Refusals, Unwritable, Writer, as_text, encode_each

_CREATED = dt.datetime(2000, 1, 1)
"""Fixed, so that the same records give the same bytes."""
_NUMBER_FORMATS = {str: "@", dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss"}
_OTHER_FORMAT = "Choose csv or parquet."


class WorkbookWriter(Writer):
    """The writer of xlsx."""

    def start(self) -> None:
        folder = self.temporary.enter_context(tempfile.TemporaryDirectory(dir=self.options.scratch))
        self._file = self.temporary.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._book = xlsxwriter.Workbook(self._file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        self._book.set_properties({"created": _CREATED})
        self._formats = {kind: self._book.add_format({"num_format": code}) for kind, code in _NUMBER_FORMATS.items()}
        self.start_sheet(self.options.sheet, self.columns)

    def start_sheet(self, name: str, columns: list[str]) -> None:
        """What is written from now on goes into a further sheet."""
        self.columns, self.rows, self._known = columns, 0, set(columns)
        if len(self.columns) > MAX_COLUMNS:
            raise FatalRunError(f"a worksheet holds at most {MAX_COLUMNS:,} columns", _OTHER_FORMAT, code="over_limit")
        self._sheet = self._book.add_worksheet(name)
        self.temporary.callback(self._sheet.row_data_fh.close)
        if any(len(str(name)) > MAX_SHEET_CELL for name in self.columns):
            problem = f"a header is longer than {MAX_SHEET_CELL:,} characters"
            raise FatalRunError(problem, _OTHER_FORMAT, code="over_limit")
        self._put(0, [str(name) for name in self.columns])

    def end(self) -> None:
        """Built apart, as a zip file cannot be written to a compressing stream."""
        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        self._file.seek(0)
        shutil.copyfileobj(self._file, self.stream)

    def _write(self, data: Data) -> Refusals:
        rows, refused = encode_each(data, self._row)
        if self.rows + len(rows) >= MAX_SHEET_ROWS:
            problem = f"a worksheet holds at most {MAX_SHEET_ROWS - 1:,} records"
            raise FatalRunError(problem, _OTHER_FORMAT, code="over_limit")
        for number, cells in enumerate(rows, self.rows + 1):
            self._put(number, cells)
        return refused

    def _row(self, record: Record) -> list[Any]:
        cells = [cell if type(cell) is str or _is_native(cell) else as_text(cell) for cell in self._cells(record)]
        for name, cell in zip(self.columns, cells, strict=True):
            if isinstance(cell, str) and len(cell.encode("utf-16-le")) > 2 * MAX_SHEET_CELL:
                problem = f"'{name}' is longer than {MAX_SHEET_CELL:,} characters, the most that a worksheet cell holds"
                raise Unwritable(problem, _OTHER_FORMAT)
        return cells

    def _put(self, row: int, cells: list[Any]) -> None:
        for column, cell in enumerate(cells):
            style = self._formats.get(type(cell))
            if not isinstance(cell, str):
                self._sheet.write(row, column, cell, style)
            elif cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for its own markup
                self._sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], style)
            elif cell:
                self._sheet.write_string(row, column, cell, style)


def _is_native(value: Any) -> bool:
    """Whether a cell of the value's own type gives it back. Excel keeps 15 digits and no time zone."""
    if type(value) in (int, float, Decimal):
        return bool(value == value and abs(value) < 10**15 and Decimal(f"{value:.15g}") == Decimal(str(value)))
    if type(value) is dt.datetime and (value.tzinfo or value.microsecond):
        return False
    return type(value) is bool or (type(value) in (dt.date, dt.datetime) and value.year > 1900)
