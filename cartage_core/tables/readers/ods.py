"""ods: the spreadsheet of OpenDocument, which LibreOffice saves.

It is streamed, as calamine would give neither its number formats nor its errors.
"""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polars as pl

from cartage_core.tables import limits
from cartage_core.tables.file import TableFile
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.number_formats import DATE, DURATION, TIME
from cartage_core.tables.workbooks.archive import open_archive
from cartage_core.tables.workbooks.book import MOMENT, NUMBER, TEXT, TRUTH, UNCALCULATED, Cell, Workbook, in_blocks
from cartage_core.tables.workbooks.sheet import read_sheet

_OFFICE, _TABLE, _TEXT, _STYLE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "datastyle")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_SHEET, _COLUMN, _ROW = f"{_TABLE}table", f"{_TABLE}table-column", f"{_TABLE}table-row"
_COLUMNS_REPEATED, _ROWS_REPEATED = f"{_TABLE}number-columns-repeated", f"{_TABLE}number-rows-repeated"
_DEFAULT_STYLE = f"{_TABLE}default-cell-style-name"
_BREAKS = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_TRUTHS = {"of:=TRUE()": "1", "of:=FALSE()": "0"}  # LibreOffice makes these of Excel's, and types them as numbers
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def read_ods(file: TableFile, layout: Layout) -> InputTable:
    return read_sheet(OdsWorkbook(file), layout)


class OdsWorkbook(Workbook):
    """An OpenDocument spreadsheet."""

    format = "ods"

    def _elements(self, part: str = "content.xml") -> Iterator[Element]:
        """Each when it ends. Rows are emptied once they have been seen."""
        with open_archive(self.file) as archive:
            if part == "content.xml" or part in archive:
                with archive.open(part) as stream:
                    for _, element in ElementTree.iterparse(stream):
                        yield element
                        if element.tag == _ROW:
                            element.clear()

    def _read_sheets(self) -> dict[str, bool]:
        styles: dict[str, Element] = {}
        tables: list[Element] | None = None
        for part in ("styles.xml", "content.xml"):
            for element in self._elements(part):
                if element.tag in (f"{_OFFICE}styles", f"{_OFFICE}automatic-styles"):
                    styles |= {style.get(f"{_STYLE}name", ""): style for style in element}
                elif element.tag == f"{_OFFICE}spreadsheet":
                    tables = element.findall(_SHEET)
        if tables is None:
            raise ValueError("not a spreadsheet")
        self._formats = {name: _cell_format(name, styles) for name in styles if name}
        hidden = {name for name, style in styles.items() if style.find(f"*[@{_TABLE}display='false']") is not None}
        return {table.attrib[f"{_TABLE}name"]: table.get(f"{_TABLE}style-name") not in hidden for table in tables}

    def _read_cells(self, sheet: str) -> Generator[pl.DataFrame]:
        return in_blocks(self._cells(sheet))

    def _cells(self, sheet: str) -> Iterator[Cell]:
        before, line, repeated = list(self.sheets).index(sheet), 1, 0
        column_styles: list[str | None] = []
        for element in self._elements():
            if element.tag == _SHEET:
                if not before:
                    return
                before -= 1
            elif element.tag == _COLUMN and not before:
                copies = min(_count(element, _COLUMNS_REPEATED), limits.MAX_COLUMNS - len(column_styles))
                column_styles += [element.get(_DEFAULT_STYLE)] * copies
            elif element.tag == _ROW and not before:
                height = _count(element, _ROWS_REPEATED)
                if runs := list(self._runs(element, column_styles)):
                    self.check_extent(sheet, line + height - 1, runs[-1][0].stop - 1)
                    for columns, _, stored, _ in runs:
                        repeated += (height * len(columns) - 1) * max(len(stored), limits.LEAST_REPEATED)
                    self._check_repeated(repeated, line)
                    for row in range(line, line + height):
                        for columns, kind, stored, shown in runs:
                            yield from ((row, column, kind, stored, shown) for column in columns)
                line += height

    def _runs(self, row: Element, column_styles: list[str | None]) -> Iterator[tuple[range, int, str, str]]:
        """The cells that hold something, each with the columns over which it is repeated."""
        start = 1
        for cell in row:
            columns = range(start, start + _count(cell, _COLUMNS_REPEATED))
            start = columns.stop
            kind, stored = self._value(cell)
            if not stored and kind != UNCALCULATED:
                continue
            own = cell.get(f"{_TABLE}style-name") or row.get(_DEFAULT_STYLE)
            by_column = not own and kind != TEXT and columns.stop - 1 <= len(column_styles)
            runs = [range(column, column + 1) for column in columns] if by_column else [columns]
            for some in runs:
                shown = self._formats.get((column_styles[some.start - 1] if by_column else own) or "", "")
                yield some, kind, stored, _fitting(shown, cell, stored) if kind == NUMBER else shown

    def _value(self, cell: Element) -> tuple[int, str]:
        kind = "error" if cell.get(_CALC_TYPE) == "error" else cell.get(f"{_OFFICE}value-type")
        if truth := _TRUTHS.get(cell.get(f"{_TABLE}formula", "")):
            return TRUTH, truth
        if kind in ("float", "percentage", "currency"):
            return NUMBER, cell.attrib[f"{_OFFICE}value"]
        if kind == "date":
            day = cell.attrib[f"{_OFFICE}date-value"]
            return MOMENT, day if "T" in day else f"{day}T00:00:00"
        if kind == "time" and (duration := _DURATION.fullmatch(cell.attrib[f"{_OFFICE}time-value"])):
            return NUMBER, repr(_days(duration))
        if kind == "boolean":
            return TRUTH, cell.attrib[f"{_OFFICE}boolean-value"]
        paragraphs = cell.findall(f"{_TEXT}p")
        if kind is None and not paragraphs and cell.get(f"{_TABLE}formula"):
            return UNCALCULATED, ""
        if kind == "string" and (text := cell.get(f"{_OFFICE}string-value")):
            return TEXT, text
        spaces = (_count(space, f"{_TEXT}c") for paragraph in paragraphs for space in paragraph.iter(f"{_TEXT}s"))
        if sum(spaces) > limits.MAX_SHEET_CELL:
            problem = f"a cell has more than {limits.MAX_SHEET_CELL:,} repeated spaces, the limit"
            raise self.file.error("over_limit", problem, "Save the data as CSV.")
        return TEXT, "\n".join(map(_text, paragraphs))

    def _check_repeated(self, size: int, line: int) -> None:
        if size > limits.MAX_REPEATED:
            problem = f"repeated rows and cells add more than {limits.MAX_REPEATED:,} characters, the limit"
            hint = "Delete what is filled down beyond the table, or save the data as CSV."
            raise self.file.error("over_limit", problem, hint, line)


def _count(element: Element, attribute: str) -> int:
    return max(int(element.get(attribute, 1)), 1)


def _text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * _count(element, f"{_TEXT}c")
    if element.tag == f"{_OFFICE}annotation":
        return ""
    return _BREAKS.get(element.tag) or (element.text or "") + "".join(_text(one) + (one.tail or "") for one in element)


def _days(duration: re.Match[str]) -> float:
    days, hours, minutes, seconds = (float(part or 0) for part in duration.groups()[1:])
    total = days + (hours * 3600 + minutes * 60 + seconds) / 86_400
    return -total if duration[1] else total


def _fitting(shown: str, cell: Element, stored: str) -> str:
    """In ods it is the cell's type that makes a number a time, and not its format."""
    if cell.get(f"{_OFFICE}value-type") == "time":
        return TIME if shown != DURATION and 0 <= float(stored) < 1 else DURATION
    return "" if shown in (DATE, TIME, DURATION) else shown


def _cell_format(name: str, styles: dict[str, Element]) -> str:
    """The number format of a cell style, as Excel would spell it."""
    seen = set()
    while name in styles and name not in seen:
        seen.add(name)
        if (data_style := styles.get(styles[name].get(f"{_STYLE}data-style-name", "-"))) is not None:
            return _number_format(data_style, styles)
        name = styles[name].get(f"{_STYLE}parent-style-name", "")
    return ""


def _number_format(style: Element, styles: dict[str, Element]) -> str:
    if style.get(f"{_NUMBER}truncate-on-overflow") == "false":
        return DURATION
    if style.tag in (f"{_NUMBER}date-style", f"{_NUMBER}time-style"):
        return DATE if style.find(f"{_NUMBER}hours") is None else TIME
    sections = []
    for case in style.iterfind(f"{_STYLE}map"):
        condition = case.get(f"{_STYLE}condition", "").removeprefix("value()").replace("!=", "<>")
        if (applied := styles.get(case.get(f"{_STYLE}apply-style-name", "-"))) is not None:
            sections.append(f"[{condition}]{_section(applied)}")
    return ";".join([*sections, _section(style)])


def _section(style: Element) -> str:
    """Empty unless it shows a whole number with no separator of thousands."""
    number = style.find(f"{_NUMBER}number")
    if style.tag != f"{_NUMBER}number-style" or number is None:
        return ""
    if number.get(f"{_NUMBER}decimal-places", "0") != "0" or number.get(f"{_NUMBER}grouping") == "true":
        return ""
    inner = {int(one.attrib[f"{_NUMBER}position"]): _quoted(one) for one in number}
    zeros = int(number.get(f"{_NUMBER}min-integer-digits", 0))
    places = range(min(max([zeros, *(position + 1 for position in inner)]), 255))
    digits = "".join(("0" if place < zeros else "#") + inner.get(place, "") for place in reversed(places))
    return "".join(digits if one is number else _quoted(one) for one in style if one.tag.endswith(("}number", "}text")))


def _quoted(element: Element) -> str:
    return "".join(f"\\{character}" for character in element.text or "")
