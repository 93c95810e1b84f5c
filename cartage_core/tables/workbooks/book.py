"""A workbook in any format: the names of its sheets, and their cells as they are stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import ClassVar, cast

import polars as pl

from cartage_core.errors import CartageError, FatalRunError
from cartage_core.tables import limits
from cartage_core.tables.file import TableFile

TEXT, NUMBER, TRUTH, MOMENT, UNCALCULATED = range(5)
"""The kinds of cell. A truth value is stored as 1 or 0, a moment in ISO 8601, and an error is text."""

Cell = tuple[int, int, int, str, str]
CELLS = pl.Schema({"row": pl.Int64, "column": pl.Int64, "kind": pl.UInt8, "stored": pl.String, "format": pl.String})
"""A cell that holds something: its row and column from 1, its kind, its value as text, and its number format."""

ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}
ERRORS |= {43: "#GETTING_DATA"}
"""By their numbers in xls and xlsb."""

_BLOCK_SIZE = 2**20


class Workbook(ABC):
    """A workbook. It keeps no file open: each call of `cells` reads its sheet again."""

    format: ClassVar[str]
    remedy: ClassVar[str] = "Save it again as .xlsx, or set 'format'."  # for a file that cannot be parsed

    def __init__(self, file: TableFile) -> None:
        self.file = file
        self.is_1904 = False  # days count from 1904, as on old Macs
        with self._parsing():
            self.sheets = self._read_sheets()

    @abstractmethod
    def _read_sheets(self) -> dict[str, bool]:
        """The worksheets by name, in order, each with whether it is visible."""

    @abstractmethod
    def _read_cells(self, sheet: str) -> Generator[pl.DataFrame]:
        """Frames of `CELLS`, from the top down. No row is in two of them."""

    def cells(self, sheet: str) -> Generator[pl.DataFrame]:
        """Frames of `CELLS` that are within the limits, sorted by row, and not empty."""
        height = width = 0
        with self._parsing(), closing(self._read_cells(sheet)) as blocks:
            for block in blocks:
                if block.is_empty():
                    continue
                rows, columns = block["row"], block["column"]
                if (rows <= height).any() or (columns < 1).any():
                    raise ValueError("the cells are out of order")
                block = block if rows.is_sorted() else block.sort("row", maintain_order=True)
                height, width = block["row"][-1], max(width, cast(int, columns.max()))
                self.check_extent(sheet, height, width)
                for at in (block["stored"].str.len_bytes() > limits.MAX_CELL).arg_true():
                    if len(block["stored"][at]) > limits.MAX_CELL:
                        raise limits.too_long("cell", self.file.at(block["row"][at]))
                yield block

    def check_extent(self, sheet: str, height: int, width: int) -> None:
        hint = "Delete the rows and columns beyond the table, or save the data as CSV."
        if height > limits.MAX_SHEET_ROWS:
            problem = f"sheet '{sheet}' has more than {limits.MAX_SHEET_ROWS:,} rows, the limit"
        elif width > limits.MAX_COLUMNS:
            problem = f"sheet '{sheet}' has more than {limits.MAX_COLUMNS:,} columns, the limit"
        elif height * width > limits.MAX_SHEET_AREA:
            problem = (
                f"the values of sheet '{sheet}' reach to row {height:,} and column {column_letters(width)}, "
                f"which spans more than {limits.MAX_SHEET_AREA:,} cells, the limit"
            )
        else:
            return
        raise self.file.error("over_limit", problem, hint)

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        """The libraries have no common class of error, and their messages may quote a cell."""
        try:
            yield
        except (CartageError, MemoryError):
            raise
        except Exception:
            problem = f"not a readable {self.format} workbook: it is damaged, has a password, or is in another format"
            raise self.file.error("needs_read_option", problem, self.remedy) from None


def too_large(file: TableFile, limit: int, note: str = "") -> FatalRunError:
    problem = f"decompressed, the workbook is larger than {limit >> 20:,} MiB, the limit{note}"
    return file.error("over_limit", problem, "Save the data as CSV.")


def in_blocks(cells: Iterable[Cell]) -> Generator[pl.DataFrame]:
    """For the formats that are read a cell at a time."""
    block: list[Cell] = []
    size = 0
    for cell in cells:
        if size > _BLOCK_SIZE and cell[0] != block[-1][0]:
            yield pl.DataFrame(block, CELLS, orient="row")
            block, size = [], 0
        block.append(cell)
        size += len(cell[3]) + 16
    yield pl.DataFrame(block, CELLS, orient="row")


def column_letters(column: int) -> str:
    before, last = divmod(column - 1, 26)
    return (column_letters(before) if before else "") + chr(ord("A") + last)


def column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))
