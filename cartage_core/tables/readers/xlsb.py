"""xlsb: the parts of an xlsx workbook as binary records, laid down in [MS-XLSB].

No library gives their number formats, so the few records that hold values are read here.
"""

from __future__ import annotations

import struct
from collections.abc import Generator, Iterator
from functools import cached_property

import polars as pl

from cartage_core.tables.file import TableFile
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.number_formats import BUILT_IN
from cartage_core.tables.workbooks.archive import open_archive
from cartage_core.tables.workbooks.book import ERRORS, NUMBER, TEXT, TRUTH, Cell, Workbook, in_blocks
from cartage_core.tables.workbooks.sheet import read_sheet

_ROW, _BLANK, _RK, _ERROR, _TRUTH, _REAL, _STRING, _SHARED = range(8)
_RICH_STRING = 62
_CELLS = {
    **{record: record for record in (_BLANK, _RK, _ERROR, _TRUTH, _REAL, _STRING, _SHARED, _RICH_STRING)},
    **{8: _STRING, 9: _REAL, 10: _TRUTH, 11: _ERROR},  # formulas, which start with their result
}
_SHORT_CELLS = dict(enumerate(range(_BLANK, _SHARED + 1), 12))
"""Cells that leave out their column, and follow the one before."""

_SHARED_STRING, _FORMAT, _STYLE, _END_OF_CELLS, _PROPERTIES, _SHEET, _CELL_STYLES = 19, 44, 47, 146, 153, 156, 617
_NO_STRING = 0xFFFFFFFF


def read_xlsb(file: TableFile, layout: Layout) -> InputTable:
    return read_sheet(XlsbWorkbook(file), layout)


class XlsbWorkbook(Workbook):
    """Excel's binary workbook."""

    format = "xlsb"

    def _read_sheets(self) -> dict[str, bool]:
        with open_archive(self.file) as archive:
            self._main = archive.part_for("officeDocument", "", "xl/workbook.bin") or ""
            book, related = archive.read(self._main), archive.related(self._main)
        if not self._main.lower().endswith(".bin"):
            raise ValueError("not a binary workbook")
        self._parts: dict[str, str] = {}
        sheets = {}
        for record, data in _records(book):
            if record == _PROPERTIES:
                self.is_1904 = bool(data[0] & 1)
            elif record == _SHEET and (link := _string(data, 8)) and related[link].role == "worksheet":
                name = _string(data, 12 + 2 * len(link))
                self._parts[name], sheets[name] = related[link].part, _integer(data, 0) == 0
        return sheets

    def _related(self, role: str) -> Iterator[tuple[int, bytes]]:
        with open_archive(self.file) as archive:
            part = archive.part_for(role, self._main, f"{role}.bin")
            return _records(archive.read(part) if part else b"")

    @cached_property
    def _strings(self) -> list[str]:
        return [_string(data, 1) for record, data in self._related("sharedStrings") if record == _SHARED_STRING]

    @cached_property
    def _formats(self) -> dict[int, str]:
        """By the number of a cell's style."""
        formats, used = dict(BUILT_IN), []
        for record, data in self._related("styles"):
            if record == _FORMAT:
                formats[_integer(data, 0, 2)] = _string(data, 2)
            elif record == _STYLE:
                used.append(_integer(data, 2, 2))
            elif record == _CELL_STYLES:  # those before it are the named styles
                used.clear()
        return {style: formats.get(number, "") for style, number in enumerate(used)}

    def _read_cells(self, sheet: str) -> Generator[pl.DataFrame]:
        with open_archive(self.file) as archive:
            return in_blocks(self._cells(archive.read(self._parts[sheet])))

    def _cells(self, sheet: bytes) -> Iterator[Cell]:
        row = column = 0
        for record, data in _records(sheet):
            if record == _END_OF_CELLS:
                return
            if record == _ROW:
                row, column = _integer(data, 0) + 1, 0
                continue
            if record in _CELLS:
                holds, column, data = _CELLS[record], _integer(data, 0) + 1, data[4:]
            elif record in _SHORT_CELLS:
                holds, column = _SHORT_CELLS[record], column + 1
            else:
                continue
            kind, stored = self._value(holds, data[4:])
            if stored:
                yield row, column, kind, stored, self._formats.get(_integer(data, 0, 3), "")
        raise ValueError("the sheet is cut short")

    def _value(self, holds: int, data: bytes) -> tuple[int, str]:
        if holds == _SHARED:
            return TEXT, self._strings[_integer(data, 0)]
        if holds == _RK:
            return NUMBER, repr(_packed_number(data))
        if holds == _REAL:
            return NUMBER, repr(struct.unpack_from("<d", data)[0])
        if holds == _TRUTH:
            return TRUTH, str(data[0])
        if holds == _ERROR:
            return TEXT, ERRORS[data[0]]
        return TEXT, "" if holds == _BLANK else _string(data, 1 if holds == _RICH_STRING else 0)


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    """Each starts with its type and its size, in bytes of seven bits."""
    at = 0
    while at < len(part):
        record, at = _seven_bits(part, at)
        size, at = _seven_bits(part, at)
        yield record, part[at : at + size]
        at += size


def _seven_bits(part: bytes, at: int) -> tuple[int, int]:
    if part[at] < 0x80:
        return part[at], at + 1
    higher, end = _seven_bits(part, at + 1)
    return part[at] & 0x7F | higher << 7, end


def _integer(data: bytes, at: int, size: int = 4) -> int:
    return int.from_bytes(data[at : at + size], "little")


def _string(data: bytes, at: int) -> str:
    length = _integer(data, at)
    return "" if length == _NO_STRING else data[at + 4 : at + 4 + 2 * length].decode("utf-16-le")


def _packed_number(data: bytes) -> float:
    """An RkNumber: 30 bits of an integer or the upper ones of a double, and a flag for hundredths."""
    bits: int = struct.unpack_from("<i", data)[0]
    number: float = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<ii", 0, bits & ~3))[0]
    return number / 100 if bits & 1 else number
