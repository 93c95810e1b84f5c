"""The table on a worksheet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from cartage_core.errors import FatalRunError, suggest
from cartage_core.tables.grid import read_grid
from cartage_core.tables.header import Header, take_sample
from cartage_core.tables.layout import Layout
from cartage_core.tables.stored import Stored
from cartage_core.tables.table import Render, Row, Table
from cartage_core.tables.titles import filled, matches
from cartage_core.tables.workbook import Cell, Workbook, open_workbook


def read_sheet(file: Stored, layout: Layout, render: Render) -> Table:
    with open_workbook(file) as book:
        sheet = _choose(book, file, layout, render) if layout.sheet is None else _find(book, file, layout.sheet)
        recognised = [f"sheet '{sheet}'"] if layout.sheet is None and len(book.sheets) > 1 else []

    @contextmanager
    def open_rows(header: Header | None) -> Iterator[Iterable[Row]]:
        with open_workbook(file) as book:
            yield _as_text(book.rows(sheet), header, render)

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


def _find(book: Workbook, file: Stored, sheet: str | int) -> str:
    if str(sheet) in book.sheets:
        return str(sheet)
    if isinstance(sheet, int) and 1 <= sheet <= len(book.sheets):
        return book.sheets[sheet - 1]
    raise FatalRunError(f"the workbook has no sheet {sheet!r}", suggest(sheet, book.sheets), location=file.at())


def _choose(book: Workbook, file: Stored, layout: Layout, render: Render) -> str:
    """The one visible sheet with the expected headers, or else the one that holds a table rather than notes."""
    if len(book.visible) < 2:
        return book.visible[0] if book.visible else _find(book, file, 1)
    ranks: dict[str, tuple[int, bool, bool]] = {}
    for sheet in book.visible:
        sample, _ = take_sample(_as_text(book.rows(sheet), None, render), file.name, Layout())
        known = max((matches(cells, layout.expected) for _, cells in sample), default=0)
        ranks[sheet] = (known, any(filled(cells) > 1 for _, cells in sample), bool(sample))
    best = [sheet for sheet, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and any(ranks[best[0]]) and not layout.in_package:  # a dialect's default is the first
        problem = f"cannot tell which sheet to read: {', '.join(map(repr, best))} all hold data"
        raise FatalRunError(problem, f"Set {layout.option('sheet')}.", location=file.at())
    return best[0]
