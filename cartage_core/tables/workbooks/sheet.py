"""The table in a workbook: which sheet holds it, and that sheet's cells as rows and batches."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import polars as pl

from cartage_core.errors import suggest
from cartage_core.records import Batch
from cartage_core.tables.ahead import ahead
from cartage_core.tables.detect.header import Header, read_header, take_sample
from cartage_core.tables.detect.title_rows import filled, matches
from cartage_core.tables.grid import Grid
from cartage_core.tables.layout import InputTable, Layout, Row
from cartage_core.tables.workbooks.book import UNCALCULATED, Workbook, column_letters
from cartage_core.tables.workbooks.text import CellText

_SAMPLE_CELLS = 2_000
_BATCH_CELLS = 2**19
"""Cells in a span, the empty ones included."""

_WIDE = 1_000
"""From this many columns on, rows are quicker than columns."""


def read_sheet(book: Workbook, layout: Layout) -> InputTable:
    sheet = _choose(book, layout) if layout.sheet is None else _find(book, layout.sheet)
    recognised = [f"sheet '{sheet}'"] if layout.sheet is None and len(book.sheets) > 1 else []
    with closing(_calculated(book, sheet)) as blocks:
        header = read_header(_first_rows(book, blocks, layout), book.file.name, layout)
    batches = partial(_batches, book, sheet, header, layout)
    return InputTable(header.columns, recognised + header.recognised, batches, sheets=tuple(book.sheets))


@dataclass(frozen=True)
class _Span:
    """Rows that follow each other, and the `row`, `column` and `text` of those of their cells that hold something."""

    lines: range
    cells: pl.DataFrame

    def rows(self, width: int) -> Iterator[Row]:
        """A sheet has no short rows: each has `width` cells, or more if there is a value beyond them."""
        stored: dict[int, dict[int, str]] = {}
        for line, column, text in self.cells.iter_rows():
            if column <= width or text.strip():
                stored.setdefault(line, {})[column] = text
        for line in self.lines:
            texts = stored.get(line, {})
            cells = [""] * max(width, max(texts, default=0))
            for column, text in texts.items():
                cells[column - 1] = text
            yield line, cells

    def frame(self, width: int) -> pl.DataFrame | None:
        """None if there is a value beyond `width`."""
        if (self.cells["text"].filter(self.cells["column"] > width).str.strip_chars() != "").any():
            return None
        stored = self.cells.partition_by("column", as_dict=True, include_key=False)
        return pl.DataFrame({str(column): self._column(stored.get((column,))) for column in range(1, width + 1)})

    def _column(self, cells: pl.DataFrame | None) -> pl.Series:
        if cells is not None and cells["row"].n_unique() == len(cells) == len(self.lines):
            return cells["text"]
        texts = pl.Series([""]).new_from_index(0, len(self.lines))
        return texts if cells is None else texts.scatter(cells["row"] - self.lines.start, cells["text"])


def _spans(blocks: Iterator[pl.DataFrame], text: CellText, after: int, size: int, width: int = 1) -> Iterator[_Span]:
    """All rows below the row `after`, down to the last that holds something."""
    for block in blocks:
        rows = block["row"]
        height = max(1, size // max(width, len(block) // rows.n_unique()))
        for start in range(after + 1, rows[-1] + 1, height):
            lines = range(start, min(start + height, rows[-1] + 1))
            first, last = rows.search_sorted(pl.Series([lines.start, lines.stop]))
            yield _Span(lines, text.of(block[first:last]))
        after = max(after, rows[-1])


def _first_rows(book: Workbook, blocks: Iterator[pl.DataFrame], layout: Layout) -> Iterator[Row]:
    for span in _spans(blocks, CellText(layout.render, (), is_1904=book.is_1904), 0, _SAMPLE_CELLS):
        yield from span.rows(0)


def _batches(book: Workbook, sheet: str, header: Header, layout: Layout) -> Generator[Batch]:
    width, grid = len(header.names), Grid(header, book.file.name, layout)
    if not width:
        return
    text = CellText(layout.render, header.names, is_1904=book.is_1904)
    by_rows = layout.comment_char or layout.comment_rows or width >= _WIDE
    with closing(ahead(_calculated(book, sheet), lambda block: block)) as blocks:
        for span in _spans(blocks, text, header.rows, _BATCH_CELLS, width):
            if span.cells.is_empty() and not layout.keep_blank_rows:
                grid.rows += len(span.lines)
                continue
            frame = None if by_rows else span.frame(width)
            if frame is not None and (batch := grid.of_frame(frame, span.lines)) is not None:
                yield batch
            else:
                yield from grid.batches(span.rows(width))


def _calculated(book: Workbook, sheet: str) -> Generator[pl.DataFrame]:
    with closing(book.cells(sheet)) as blocks:
        for block in blocks:
            if len(formulas := block.filter(pl.col("kind") == UNCALCULATED)):
                row, column, *_ = formulas.row(0)
                problem = f"the formula in cell {column_letters(column)}{row} has no stored result"
                hint = "Open the workbook in Excel and save it. In LibreOffice, choose 'Recalculate Hard' first."
                raise book.file.error("unreadable_file", problem, hint, row)
            yield block


def _find(book: Workbook, sheet: str | int) -> str:
    if str(sheet) in book.sheets:
        return str(sheet)
    if isinstance(sheet, int) and 1 <= sheet <= len(book.sheets):
        return list(book.sheets)[sheet - 1]
    raise book.file.error("needs_read_option", f"the workbook has no sheet {sheet!r}", suggest(sheet, book.sheets))


def _choose(book: Workbook, layout: Layout) -> str:
    """The one visible sheet with the expected headers, or else the one that holds a table rather than notes."""
    visible = [sheet for sheet, is_visible in book.sheets.items() if is_visible]
    if len(visible) < 2:
        return visible[0] if visible else _find(book, 1)
    ranks: dict[str, tuple[int, bool, bool]] = {}
    for sheet in visible:
        with closing(book.cells(sheet)) as blocks:
            sample, _ = take_sample(_first_rows(book, blocks, layout), book.file.name, Layout())
        known = max((matches(cells, layout.expected) for _, cells in sample), default=0)
        ranks[sheet] = (known, any(filled(cells) > 1 for _, cells in sample), bool(sample))
    best = [sheet for sheet, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and any(ranks[best[0]]) and not layout.in_package:  # a dialect's default is the first
        problem = f"cannot tell which sheet to read: {', '.join(map(repr, best))} all hold data"
        raise book.file.error("needs_read_option", problem, f"Set {layout.option('sheet')}.")
    return best[0]
