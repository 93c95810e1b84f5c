"""xls, read by xlrd, which unlike calamine gives the cells' number formats and errors."""

from __future__ import annotations

import io
from collections.abc import Generator, Iterator

import polars as pl
import xlrd

from cartage_core.tables import limits
from cartage_core.tables.file import TableFile
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.number_formats import BUILT_IN
from cartage_core.tables.workbooks.book import (
    ERRORS,
    NUMBER,
    TEXT,
    TRUTH,
    UNCALCULATED,
    Cell,
    Workbook,
    in_blocks,
    too_large,
)
from cartage_core.tables.workbooks.sheet import read_sheet

_SIGNED_BY_XLWT = b"\x5c\x00\x70\x00None "
"""The record of the author's name as xlwt writes it. That library stores empty text as the result of every formula."""


def read_xls(file: TableFile, layout: Layout) -> InputTable:
    return read_sheet(XlsWorkbook(file, layout), layout)


class XlsWorkbook(Workbook):
    """A workbook of Excel 2003 or earlier. It is held in memory."""

    format = "xls"

    def __init__(self, file: TableFile, layout: Layout) -> None:
        self._encoding = None if layout.encoding == "utf-8" else layout.encoding  # for text from before Excel 97
        self._fills_merged = bool(layout.control("excel").get("fillMergedCells"))
        super().__init__(file)

    def _read_sheets(self) -> dict[str, bool]:
        with self.file.open() as stream:
            content = stream.read(limits.MAX_XLS + 1)
        if len(content) > limits.MAX_XLS:
            raise too_large(self.file, limits.MAX_XLS)
        self._is_by_xlwt = _SIGNED_BY_XLWT in content
        self._book = xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            encoding_override=self._encoding,
            formatting_info=True,
            ragged_rows=True,
        )
        self.is_1904 = self._book.datemode == 1
        return {sheet.name: sheet.visibility == 0 for sheet in self._book.sheets()}

    def _read_cells(self, sheet: str) -> Generator[pl.DataFrame]:
        cells = self._cells(self._book.sheet_by_name(sheet))
        return in_blocks(self._with_merged(cells, sheet) if self._fills_merged else cells)

    def _cells(self, sheet: xlrd.sheet.Sheet) -> Iterator[Cell]:
        formats = [self._format(style.format_key) for style in self._book.xf_list]
        for row in range(sheet.nrows):
            for column, (kind, value) in enumerate(zip(sheet.row_types(row), sheet.row_values(row), strict=True)):
                if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    style = sheet.cell_xf_index(row, column)
                    yield row + 1, column + 1, NUMBER, repr(value), formats[style] if style < len(formats) else ""
                elif kind == xlrd.XL_CELL_BOOLEAN:
                    yield row + 1, column + 1, TRUTH, str(value), ""
                elif kind == xlrd.XL_CELL_ERROR:
                    yield row + 1, column + 1, TEXT, ERRORS[value], ""
                elif kind == xlrd.XL_CELL_TEXT and (value or self._is_by_xlwt):
                    yield row + 1, column + 1, TEXT if value else UNCALCULATED, value, ""

    def _format(self, number: int) -> str:
        declared = self._book.format_map.get(number)
        return (declared and declared.format_str) or BUILT_IN.get(number, "")

    def _with_merged(self, cells: Iterator[Cell], sheet: str) -> list[Cell]:
        """The value of merged cells in each of them."""
        by_place = {cell[:2]: cell for cell in cells}
        for top, bottom, left, right in self._book.sheet_by_name(sheet).merged_cells:
            if first := by_place.get((top + 1, left + 1)):
                for row in range(top + 1, bottom + 1):
                    by_place |= {(row, at): (row, at, *first[2:]) for at in range(left + 1, right + 1)}
        return sorted(by_place.values())
