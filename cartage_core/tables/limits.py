"""How large a table may be. Past these, reading stops before memory or time runs out."""

from __future__ import annotations

from cartage_core.errors import FatalRunError, Location

MAX_CELL = 16 * 2**20
"""Characters in one cell, and in one line of a text file."""

MAX_COLUMNS = 16_384
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_CELL = 32_767
"""These three are Excel's own."""

MAX_SHEET_AREA = MAX_SHEET_ROWS * 256
"""Cells from A1 to a sheet's last row and last column with a value. Each may have to become a cell of a record."""

MAX_REPEATED = 100_000_000
LEAST_REPEATED = 20
"""Characters that the repeated rows and cells of an ods sheet may add, and what each cell counts at the least."""

MAX_XLS = 256 * 2**20
"""Bytes of an xls workbook or an XML Spreadsheet, decompressed. Each is parsed to its end before a row is read."""

MAX_WORKBOOK = 2 * 2**30
"""Bytes of a workbook, decompressed."""

MAX_WORKBOOK_RATIO = 100
SMALL_WORKBOOK = 64 * 2**20
"""Real workbooks shrink 5 to 30 times. One that is small even when decompressed may shrink any amount."""

MAX_DOCUMENT = 256 * 2**20
"""Bytes of a JSON document or a web page, decompressed. They are read whole."""

MAX_DIGITS = 4_300
"""Of a JSON number, written out. It is Python's own limit for integers."""

MAX_ELEMENTS = 100_000
"""Elements and attributes in one XML record."""

MAX_SPANNED = 10_000_000
"""Cells of a web page's table that merged cells cover."""


def too_long(what: str, place: Location) -> FatalRunError:
    problem = f"a {what} is longer than {MAX_CELL:,} characters, the limit"
    hint = "Look for a quote that is never closed, and check 'format'."
    return FatalRunError(problem, hint, location=place, code="over_limit")


def check_width(cells: int, place: Location) -> None:
    if cells > MAX_COLUMNS:
        problem = f"a row has more than {MAX_COLUMNS:,} columns, the limit"
        hint = "Check 'delimiter', and that the file has line ends."
        raise FatalRunError(problem, hint, location=place, code="over_limit")
