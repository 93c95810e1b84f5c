"""excel_xml: XML Spreadsheet 2003, in which SAP's migration templates come, and many exports named .xls."""

from __future__ import annotations

import datetime as dt
from collections.abc import Generator, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polars as pl

from cartage_core.tables import limits
from cartage_core.tables.documents import is_larger
from cartage_core.tables.file import TableFile
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.number_formats import DATE, TIME, time_kind
from cartage_core.tables.workbooks.book import (
    MOMENT,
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

_SS, _EXCEL = "{urn:schemas-microsoft-com:office:spreadsheet}", "{urn:schemas-microsoft-com:office:excel}"
_WORKBOOK, _SHEET, _COLUMN, _ROW, _CELL = (_SS + name for name in ("Workbook", "Worksheet", "Column", "Row", "Cell"))
_KINDS = {"Number": NUMBER, "Boolean": TRUTH, "DateTime": MOMENT}
_NAMED_FORMATS = {
    **dict.fromkeys(("Long Date", "Medium Date", "Short Date"), DATE),
    **dict.fromkeys(("General Date", "Long Time", "Medium Time", "Short Time"), TIME),
    **dict.fromkeys(("General Number", "Currency", "Euro Currency", "Fixed", "Standard", "Percent", "Scientific"), ""),
    **dict.fromkeys(("Yes/No", "True/False", "On/Off"), ""),
}
_DAY_ZERO = dt.datetime(1899, 12, 31)


def read_excel_xml(file: TableFile, layout: Layout) -> InputTable:
    return read_sheet(XmlWorkbook(file, layout), layout)


class XmlWorkbook(Workbook):
    """A workbook that is one XML document."""

    format = "excel_xml"
    remedy = "Save it again as .xlsx, or set 'encoding' or 'format'."

    def __init__(self, file: TableFile, layout: Layout) -> None:
        self._encoding = None if layout.encoding == "utf-8" else layout.encoding  # or else the declaration gives it
        if is_larger(file, limits.MAX_XLS):
            raise too_large(file, limits.MAX_XLS)
        super().__init__(file)

    def _elements(self) -> Iterator[Element]:
        """Each when it ends. Rows are emptied once they have been seen."""
        with self.file.open_seekable(limits.MAX_XLS) as stream:
            start = stream.read(1024)
            stream.seek(len(start) - len(start.lstrip()))  # web servers put empty lines before the declaration
            for _, element in ElementTree.iterparse(stream, ["end"], ElementTree.XMLParser(encoding=self._encoding)):
                yield element
                if element.tag == _ROW:
                    element.clear()

    def _read_sheets(self) -> dict[str, bool]:
        (book,) = (element for element in self._elements() if element.tag == _WORKBOOK)
        self._formats: dict[str | None, str] = {}
        for style in book.iterfind(f"{_SS}Styles/{_SS}Style"):
            declared = style.find(f"{_SS}NumberFormat")
            inherited = self._formats.get(_told(style, "Parent"), "")
            shown = inherited if declared is None else _told(declared, "Format") or ""
            self._formats[_told(style, "ID")] = _NAMED_FORMATS.get(shown, shown)
        state = f"{_EXCEL}WorksheetOptions/{_EXCEL}Visible"
        sheets = book.findall(_SHEET)
        named = {_told(sheet, "Name") or "": "Hidden" not in sheet.findtext(state, "") for sheet in sheets}
        if len(named) < len(sheets):
            raise ValueError("two sheets have one name")
        return named

    def _read_cells(self, sheet: str) -> Generator[pl.DataFrame]:
        return in_blocks(self._cells(sheet))

    def _cells(self, sheet: str) -> Iterator[Cell]:
        before, line, column = list(self.sheets).index(sheet), 0, 0
        column_styles: dict[int, str | None] = {}
        for element in self._elements():
            if element.tag == _SHEET:
                if not before:
                    return
                before -= 1
            elif element.tag == _COLUMN and not before:
                first, column = _place(element, column, "Span")
                styled = range(first, min(column, limits.MAX_COLUMNS) + 1)
                column_styles |= dict.fromkeys(styled, _told(element, "StyleID"))
            elif element.tag == _ROW and not before:
                first, line = _place(element, line, "Span")
                yield from self._row(element, first, column_styles)

    def _row(self, row: Element, line: int, column_styles: dict[int, str | None]) -> Iterator[Cell]:
        last = 0
        for cell in row.iterfind(_CELL):
            column, last = _place(cell, last, "MergeAcross")
            data = cell.find(f"{_SS}Data")
            kind = NUMBER if data is None else _KINDS.get(_told(data, "Type") or "", TEXT)
            stored = "" if data is None else "".join(data.itertext())
            if kind == TEXT:
                if stored:
                    yield line, column, TEXT, stored, ""
            elif stored := stored.strip():
                style = _told(cell, "StyleID") or _told(row, "StyleID") or column_styles.get(column) or "Default"
                yield line, column, *_typed(kind, stored, self._formats.get(style, ""))
            elif _told(cell, "Formula"):
                yield line, column, UNCALCULATED, "", ""


def _told(element: Element, attribute: str) -> str | None:
    return element.get(_SS + attribute) or element.get(attribute)


def _place(element: Element, before: int, more: str) -> tuple[int, int]:
    """The first and the last row or column that it takes. Without an index, it follows the one before."""
    first = int(_told(element, "Index") or before + 1)
    if first <= before:
        raise ValueError("an index leads backwards")
    return first, first + int(_told(element, more) or 0)


def _typed(kind: int, stored: str, shown: str) -> tuple[int, str, str]:
    """A time of day or a duration is stored as a moment, counted from the last day of 1899."""
    if kind != MOMENT or not (stored.startswith("1899-12-31T") or time_kind(shown) == "duration"):
        return kind, stored, shown
    days = (dt.datetime.fromisoformat(stored) - _DAY_ZERO) / dt.timedelta(days=1)
    return NUMBER, repr(days if days < 60 else days + 1), shown if time_kind(shown) else TIME
