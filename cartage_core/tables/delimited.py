"""Delimited text to rows, one by one, with the standard library's parser. It is exact on every input."""

from __future__ import annotations

import importlib.util
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from cartage_core.errors import FatalRunError, Location
from cartage_core.tables.grid import Misquoted
from cartage_core.tables.layout import Layout, Row
from cartage_core.tables.limits import MAX_CELL, MAX_COLUMNS, too_long


@cache
def _csv() -> Any:
    """A private instance of the parser's module, as the shared one has one cell limit for the whole process."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_CELL)
    return module


def _reader(lines: Iterable[str], layout: Layout, *, strict: bool) -> Any:
    return _csv().reader(
        lines,
        delimiter=layout.delimiter,
        quotechar=layout.quote_char or None,
        doublequote=layout.double_quote,
        escapechar=layout.escape_char,
        skipinitialspace=bool(layout.skip_initial_space),
        strict=strict,
    )


def lenient_rows(text: str, layout: Layout) -> Iterator[Row]:
    """For trying a delimiter out: whatever can be made of `text`."""
    reader = _reader(io.StringIO(text, newline=""), layout, strict=False)
    with suppress(_csv().Error):
        for cells in reader:
            yield reader.line_num, cells[:MAX_COLUMNS]  # the wrong delimiter must not trip the limit


class RowParser:
    """A parser of delimited rows that counts lines. `line` is the last line that has been read."""

    def __init__(self, name: str, layout: Layout, width: int | None = None, line: int = 0) -> None:
        self.line = line
        self._name, self._layout, self._width = name, layout, width
        self._last = ""

    def rows(self, lines: Iterable[str], more: Iterable[str] = ()) -> Iterator[Row]:
        """The rows that start in `lines`. The last of them may go on in `more`."""
        start = self.line + 1

        def feed() -> Iterator[str]:
            for self._last in lines:
                self.line += 1
                yield self._last
            rest = iter(more)
            while self.line >= start and (line := next(rest, "")):
                self.line += 1
                yield line

        reader = _reader(feed(), self._layout, strict=True)
        while True:
            try:
                for cells in reader:
                    if self.line > start:
                        self._refuse_swallowed(cells, start)
                    yield self.line, cells
                    start = self.line + 1
                return
            except _csv().Error as error:
                yield self.line, self._misquoted(str(error), start)
                start = self.line + 1

    def _misquoted(self, error: str, start: int) -> list[str]:
        if "field limit" in error:
            raise too_long("cell", Location(self._name, start))
        if self.line > start or "end of data" in error:
            raise self._unclosed(start)
        cells = next(_reader([self._last.rstrip("\r\n")], self._layout, strict=False))
        return Misquoted(cells)

    def _refuse_swallowed(self, cells: list[str], start: int) -> None:
        """An open quote that a later stray one happens to close leaves a ragged row with other rows inside it."""
        if self._width is not None and len(cells) != self._width:
            broken = (cell for cell in cells if "\n" in cell or "\r" in cell)
            if any(cell.count(self._layout.delimiter or ",") >= self._width - 1 for cell in broken):
                raise self._unclosed(start)

    def _unclosed(self, start: int) -> FatalRunError:
        hint = "Close it. A quote inside a quoted cell is written twice."
        problem = "a quote that opens in this row is not closed"
        return FatalRunError(problem, hint, location=Location(self._name, start), code="unreadable_file")
