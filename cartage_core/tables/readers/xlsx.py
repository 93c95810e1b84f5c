"""xlsx, in its transitional and its strict form.

calamine decodes the text. The other cells are taken from the sheet's XML, since calamine's bindings give neither
number formats nor errors, and fastexcel rounds the numbers in a column that also has text to nine decimals.
"""

from __future__ import annotations

import re
from collections.abc import Generator
from contextlib import closing
from functools import cached_property, partial

import polars as pl

from cartage_core.tables.file import TableFile
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.number_formats import BUILT_IN
from cartage_core.tables.workbooks.archive import local_name, open_archive
from cartage_core.tables.workbooks.book import CELLS, MOMENT, NUMBER, TEXT, TRUTH, UNCALCULATED, Workbook
from cartage_core.tables.workbooks.sheet import read_sheet
from cartage_core.tables.workbooks.sheet_xml import cell_elements
from cartage_core.tables.workbooks.strings import inline_strings, shared_strings

_KINDS = {"n": NUMBER, "b": TRUTH, "d": MOMENT}
_MEANINGS = pl.Schema({"type": pl.String, "kind": pl.UInt8, "format": pl.String})
_YES = ("1", "true")
_TYPE, _STORED, _IS_FORMULA = pl.col("type"), pl.col("stored"), pl.col("is_formula")


def read_xlsx(file: TableFile, layout: Layout) -> InputTable:
    return read_sheet(XlsxWorkbook(file), layout)


class XlsxWorkbook(Workbook):
    """A workbook of Excel 2007 and later."""

    format = "xlsx"

    def _read_sheets(self) -> dict[str, bool]:
        with open_archive(self.file) as archive:
            self._main = archive.part_for("officeDocument", "", "xl/workbook.xml") or ""
            book, related = archive.xml(self._main), archive.related(self._main)
        self.is_1904 = any(one.get("date1904") in _YES for one in book.iterfind("{*}workbookPr"))
        self._asks_to_calculate = any(one.get("fullCalcOnLoad") in _YES for one in book.iterfind("{*}calcPr"))
        self._parts: dict[str, str] = {}
        self._calculated: dict[str, list[int]] = {}
        sheets = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            told = {local_name(key): value for key, value in sheet.items()}
            if told.get("id") and related[told["id"]].role == "worksheet":
                self._parts[told["name"]] = related[told["id"]].part
                sheets[told["name"]] = told.get("state", "visible") == "visible"
        return sheets

    @cached_property
    def _strings(self) -> pl.Series:
        with open_archive(self.file) as archive:
            part = archive.part_for("sharedStrings", self._main, "sharedStrings.xml")
            return shared_strings(archive.read(part) if part else b"")

    @cached_property
    def _formats(self) -> dict[int, str]:
        """By the number of a cell's style."""
        with open_archive(self.file) as archive:
            if (part := archive.part_for("styles", self._main, "styles.xml")) is None:
                return {}
            styles = archive.xml(part)
        declared = styles.iterfind("{*}numFmts/{*}numFmt")
        formats = BUILT_IN | {int(one.attrib["numFmtId"]): one.get("formatCode", "") for one in declared}
        used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        return {number: formats.get(int(style.get("numFmtId") or 0), "") for number, style in used}

    def _read_cells(self, sheet: str) -> Generator[pl.DataFrame]:
        for cells in self._stored(sheet):
            cells = self._with_text(self._with_uncalculated(cells, sheet))
            holds_something = (cells["stored"] != "") | (cells["kind"] == UNCALCULATED)
            cells = cells[CELLS.names()]
            yield cells if holds_something.all() else cells.filter(holds_something)

    def _stored(self, sheet: str) -> Generator[pl.DataFrame]:
        """`stored` is still XML, or the number of a shared string."""
        with (
            open_archive(self.file) as archive,
            closing(cell_elements(partial(archive.open, self._parts[sheet]))) as blocks,
        ):
            for cells in blocks:
                distinct = cells["attributes"].unique()
                meanings = pl.DataFrame(map(self._meaning, distinct), _MEANINGS, orient="row")
                yield cells.hstack(meanings[cells["attributes"].cast(pl.Enum(distinct)).to_physical()])

    def _meaning(self, attributes: str) -> tuple[str, int, str]:
        told = dict(re.findall(r'(\w+)="(\w+)"', attributes))
        style, kind = told.get("s", "0"), told.get("t", "n")
        return kind, _KINDS.get(kind, TEXT), self._formats.get(int(style), "") if style.isdigit() else ""

    def _with_uncalculated(self, cells: pl.DataFrame, sheet: str) -> pl.DataFrame:
        """A script stores no result for a formula, or else stores 0 and asks Excel to calculate on opening."""
        lacks_result = (_STORED == "") & ~_TYPE.is_in(["str", "inlineStr"])
        is_zero = (_STORED == "0") & (_TYPE == "n")
        if not cells["is_formula"].any():
            return cells
        if self._asks_to_calculate and not cells.filter(_IS_FORMULA & is_zero).is_empty():
            lacks_result |= is_zero & ~pl.col("column").is_in(self._calculated_columns(sheet))
        kind = pl.when(_IS_FORMULA & lacks_result).then(pl.lit(UNCALCULATED, pl.UInt8)).otherwise("kind")
        return cells.with_columns(kind=kind)

    def _calculated_columns(self, sheet: str) -> list[int]:
        """Where the script has stored other results too, it has worked them out, and a 0 is one of them."""
        if sheet not in self._calculated:
            results = (cells.filter(_IS_FORMULA & ~_STORED.is_in(["", "0"])) for cells in self._stored(sheet))
            self._calculated[sheet] = [column for cells in results for column in cells["column"].unique()]
        return self._calculated[sheet]

    def _with_text(self, cells: pl.DataFrame) -> pl.DataFrame:
        stored = cells["stored"].clone()
        is_text, is_shared = (cells["kind"] == TEXT) & (stored != ""), cells["type"] == "s"
        if len(shared := (is_text & is_shared).arg_true()):
            numbers = stored.gather(shared).cast(pl.UInt32, strict=False)
            if numbers.has_nulls():
                numbers = stored.gather(shared).str.strip_chars().cast(pl.UInt32)
            stored.scatter(shared, self._strings.gather(numbers))
        if len(inline := (is_text & ~is_shared).arg_true()):
            items = stored.gather(inline)
            stored.scatter(inline, inline_strings(items.zip_with(items.str.starts_with("<"), "<t>" + items + "</t>")))
        return cells.with_columns(stored)
