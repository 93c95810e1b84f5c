"""A list that SAP saved "unconverted": cells between bars, rules of dashes, and a title and header on every page."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, pairwise

from cartage_core.tables.detect.header import Header
from cartage_core.tables.detect.title_rows import is_number
from cartage_core.tables.file import BOM, TableFile, open_lines
from cartage_core.tables.grid import read_grid
from cartage_core.tables.layout import InputTable, Layout, Malformed, Row
from cartage_core.tables.limits import check_width

_RULE = re.compile(r"(?=.*---)[-|+]+")
_TOTAL = re.compile(r"\|\*+[ |]")


def read_sap_list(file: TableFile, layout: Layout) -> InputTable:
    @contextmanager
    def rows(header: Header | None) -> Iterator[Iterator[Row]]:
        with open_lines(file, layout.encoding) as lines:
            found = _rows(lines, file, len(header.names) if header else 0)
            found = _of_one_list(header, found, file, layout) if header and header.rows else found
            is_declared = layout.header_rows is not None or layout.first_row
            yield _with_rule_below(header, found, file, layout) if header and not is_declared else found

    table = read_grid(rows, file.name, replace(layout, keep_blank_rows=False))
    with open_lines(file, layout.encoding) as lines:
        if not table.columns and any(line.strip() for line in lines):
            raise file.error(
                "needs_read_option", "no line has cells between bars, as a SAP list has", "Check 'format'."
            )
    return table


class _Heading(list[str]):
    """The cells of a row that opens a frame, and has a rule below it."""


def _rows(lines: Iterable[str], file: TableFile, width: int) -> Iterator[Row]:
    """Rules and the titles of pages are empty rows. `width` is the header's, or 0 while that is not known."""
    above, among_rows = "", False
    is_list_row = [False, False]  # of the last two lines
    for number, (ended, following) in enumerate(pairwise(chain(lines, [""])), 1):
        line = ended.strip().removeprefix(BOM)
        among_rows = among_rows and not ended.startswith("\f")
        check_width(line.count("|") - 1, file.at(number))
        cells: list[str] = []
        if not line or _RULE.fullmatch(line):
            pass
        elif line.startswith("|") and line.endswith("|") and len(line) > 1:
            cells, above = _cut(line, above)
            if len(cells) == 1 and width > 1 and not among_rows:  # a title in a frame
                cells = []
            elif _TOTAL.match(line) and ("" in cells or not among_rows):
                cells = Malformed(cells, "the row is marked as a total", "save the list without totals")
            elif not any(is_list_row) and _RULE.fullmatch(following.strip()):
                cells = _Heading(cells)
        elif among_rows or line.startswith("|") or line.endswith("|"):
            cells = [cell.strip() for cell in line.strip("|").split("|")]
            cells = Malformed(cells, "the row is not between bars", "look for a line break in it")
        among_rows = bool(cells)
        is_list_row = [is_list_row[1], among_rows]
        yield number, cells


def _cut(line: str, above: str) -> tuple[list[str], str]:
    """The cells, and the line to compare the next one with. A bar is text if the row above has none in its place."""
    if len(line) == len(above) and line.count("|") > above.count("|") > 2:
        bars = [found.start() for found in re.finditer(r"\|", above)]
        if all(line[at] == "|" for at in bars):
            return [line[left + 1 : right].strip(" ") for left, right in pairwise(bars)], above
    return [cell.strip(" ") for cell in line[1:-1].split("|")], line


def _of_one_list(header: Header, rows: Iterator[Row], file: TableFile, layout: Layout) -> Iterator[Row]:
    """A heading below the header must be one from above, even where `columns` replaces its names."""
    known: set[tuple[str, ...]] = set()
    for number, cells in rows:
        if number <= header.rows:
            known.add(tuple(cells))
        elif isinstance(cells, _Heading) and tuple(cells) in known:
            cells = []
        elif isinstance(cells, _Heading) and not header.repeats.of(cells) and not any(map(is_number, cells)):
            hint = f"If its records are the ones to read, set {layout.option('header_row')} to {number}. "
            problem = "another list starts here, with other columns"
            raise file.error("needs_read_option", problem, f"{hint}Otherwise split the file here.", number)
        yield number, cells


def _with_rule_below(header: Header, rows: Iterator[Row], file: TableFile, layout: Layout) -> Iterator[Row]:
    """SAP draws one there. Without it, the header has several lines, and so may each record."""
    for number, cells in rows:
        if number == header.rows + 1 and cells:
            hint = f"If each record is on one line, set {layout.option('header_row')}. Otherwise save a wider list."
            raise file.error("needs_read_option", "the header is not followed by a rule of dashes", hint, header.rows)
        yield number, cells
