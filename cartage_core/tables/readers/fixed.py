"""Text in columns of fixed widths, with no header."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, pairwise

from cartage_core.tables.detect.header import Header
from cartage_core.tables.file import BOM, END_OF_FILE, TableFile, open_lines
from cartage_core.tables.grid import read_grid
from cartage_core.tables.layout import InputTable, Layout, Malformed, Row
from cartage_core.tables.limits import MAX_CELL, MAX_COLUMNS


def read_fixed(file: TableFile, layout: Layout) -> InputTable:
    _check_options(file, layout)

    @contextmanager
    def rows(header: Header | None) -> Iterator[Iterator[Row]]:
        with open_lines(file, layout.encoding) as lines:
            yield _rows(lines, layout)

    return read_grid(rows, file.name, replace(layout, header_rows=(), columns=tuple(layout.widths)))


def _check_options(file: TableFile, layout: Layout) -> None:
    widths = layout.option("widths")
    if not layout.widths:
        raise file.error("needs_read_option", f"a fixed file needs {widths}", "For example: {id: 4, name: 30}.")
    if layout.header_rows:
        hint = f"The names come from {widths}. To skip a line of names, set {layout.option('first_row')}."
        raise file.error("invalid_option", f"{layout.option('header_row')} does not fit a fixed file", hint)
    if len(layout.widths) > MAX_COLUMNS or sum(layout.widths.values()) > MAX_CELL:
        problem = f"{widths} has more than {MAX_COLUMNS:,} columns or {MAX_CELL:,} characters, the limits"
        raise file.error("over_limit", problem, "Correct it.")


def _rows(lines: Iterable[str], layout: Layout) -> Iterator[Row]:
    """A short line lacks only its padding. Text past the last column is one more cell, which makes the row a reject."""
    edges = [0, *accumulate(layout.widths.values())]
    columns, end = [slice(*pair) for pair in pairwise(edges)], edges[-1]
    has_short_lines = False
    for number, ended in enumerate(lines, 1):
        line = ended.lstrip(f"\f{END_OF_FILE}{BOM}").rstrip(f"\r\n\f{END_OF_FILE}")
        cells = [line[column].strip(" ") for column in columns]
        if surplus := line[end:].strip():
            cells.append(surplus)
        elif "\t" in line.rstrip() and len(line) < end:
            cells = Malformed(cells, "the line is padded with tabs", "replace them with spaces, or check 'format'")
        elif 0 < len(line) < end and not has_short_lines:
            if len(line.encode(layout.encoding)) == end and not line.isascii():
                cause = "the line is padded by bytes"
                cells = Malformed(cells, cause, f"{layout.option('widths')} counts characters, so its cells shift")
            else:
                has_short_lines = number >= (layout.first_row or 1)
        yield number, cells
