"""Delimited text to rows, one by one, with the standard library's parser. It is exact on every input."""

from __future__ import annotations

import importlib.util
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from cartage_core.errors import FatalRunError, Location
from cartage_core.tables.file import BOM
from cartage_core.tables.layout import Layout, Malformed, Row
from cartage_core.tables.limits import MAX_CELL, MAX_COLUMNS, too_long

_LINE_END = re.compile(r"\r\n?|\n")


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
    marks = layout.delimiter, layout.quote_char or None, layout.double_quote, layout.escape_char
    return _csv().reader(lines, _dialect(*marks, bool(layout.skip_initial_space), strict))


@cache
def _dialect(delimiter: str, quote: str | None, doubled: bool, escape: str | None, skips: bool, strict: bool) -> Any:
    return _csv().Dialect(
        delimiter=delimiter,
        quotechar=quote,
        doublequote=doubled,
        escapechar=escape,
        skipinitialspace=skips,
        strict=strict,
    )


def lenient_rows(text: str, layout: Layout) -> Iterator[Row]:
    """For trying a delimiter out: whatever can be made of `text`."""
    reader = _reader(io.StringIO(text, newline=""), layout, strict=False)
    with suppress(_csv().Error):
        for cells in reader:
            yield reader.line_num, cells[:MAX_COLUMNS]  # the wrong delimiter must not trip the limit


def one_line_rows(text: str, layout: Layout) -> list[list[str]] | None:
    """The cells of each line. None unless every line is a whole row, with its quotes in order."""
    reader = _reader(io.StringIO(text, newline=""), layout, strict=True)
    try:
        rows = list(reader)
    except _csv().Error:
        return None
    return rows if len(rows) == reader.line_num else None


def holds_rows(cell: str, at: int, width: int, layout: Layout) -> bool:
    """Whether a quoted cell in column `at` is just what a stray quote, and another further down, make of whole rows.

    Separators that all have a space after them are punctuation, as in an address of two lines.
    """
    delimiter = layout.delimiter or ","
    first, *others = (line.count(delimiter) for line in _LINE_END.split(cell))
    if layout.quote_is_declared or width == 1 or not others:
        return False
    if delimiter in ",;" and not layout.skip_initial_space and cell.count(delimiter) == cell.count(f"{delimiter} "):
        return False
    between, last = [count for count in others[:-1] if count], others[-1]
    return first == width - 1 - at and last == at and 2 * between.count(width - 1) >= len(between)


def _has_code(text: str, escape: str) -> bool:
    """The parser would make `N` of a database's `\\N` for null, and `C:temp` of a path."""
    return escape in text and any(map(str.isalnum, re.findall(f"{re.escape(escape)}(.)", text, re.DOTALL)))


class RowParser:
    """A parser of delimited rows that counts lines.

    `line` is the last line of the last row. `unread` has the lines after it that were taken from the file already.
    """

    def __init__(self, name: str, layout: Layout, width: int | None = None, line: int = 0) -> None:
        self.line = line
        self.unread: deque[str] = deque()
        self._name, self._layout, self._width = name, layout, width

    def rows(self, lines: Iterable[str], more: Iterable[str] = ()) -> Iterator[Row]:
        """The rows that start in `lines`. The last of them may go on in `more`."""
        lines, more = iter(lines), iter(more)
        taken: list[str] = []
        escape = None if self._layout.in_package else self._layout.escape_char  # the standard defines a package's
        if self._layout.header_rows == ():  # otherwise the mark tells the header of a joined file
            lines = (line if taken else line.removeprefix(BOM) for line in lines)

        def feed() -> Iterator[str]:
            while self.unread:
                taken.append(self.unread.popleft())
                yield taken[-1]
            for line in lines:
                taken.append(line)
                yield line
            while taken and (line := next(more, "")):
                taken.append(line)
                yield line

        while True:
            try:
                for cells in _reader(feed(), self._layout, strict=True):
                    if len(taken) > 1:
                        self._refuse_swallowed(cells, self.line + len(taken))
                    if escape and _has_code("".join(taken), escape):
                        detail = f"it may be a code, as {escape}N and {escape}t are, so export the file without them"
                        cells = Malformed(cells, "the escape character stands before a letter or digit", detail)
                    self.line += len(taken)
                    taken.clear()
                    yield self.line, cells
                return
            except _csv().Error as error:
                cells = self._misquoted(str(error), taken)
                self.unread.extendleft(reversed(taken[1:]))
                self.line += 1
                taken.clear()
                yield self.line, cells

    def _misquoted(self, error: str, taken: list[str]) -> Malformed:
        """The first of the lines as a row of its own, if it surely is one."""
        layout, line = self._layout, taken[0].rstrip("\r\n")
        if self._is_backslashed(line):
            cause, detail = "a quote follows a backslash", f"set {layout.option('escape')} to '\\'"
        elif "field limit" in error:
            raise too_long("cell", Location(self._name, self.line + 1))
        elif len(taken) > 1 or "end of data" in error:
            raise self._unclosed()
        else:
            cause = "text follows a closing quote"
            detail = f"put the whole cell in quotes and double those inside it, or {layout.no_quotes()}"
        return Malformed(next(_reader([line], layout, strict=False)), cause, detail)

    def _is_backslashed(self, line: str) -> bool:
        if self._layout.escape_char or f"\\{self._layout.quote_char}" not in line:
            return False
        with suppress(_csv().Error, ValueError):
            return bool(next(_reader([line], replace(self._layout, escape_char="\\"), strict=True)))
        return False

    def _refuse_swallowed(self, cells: list[str], end: int) -> None:
        """An open quote that a later stray one happens to close leaves a row with other rows inside it."""
        layout = self._layout
        broken = {at: cell for at, cell in enumerate(cells) if "\n" in cell or "\r" in cell}
        if self._width is not None and len(cells) != self._width:
            if any(cell.count(layout.delimiter or ",") >= self._width - 1 for cell in broken.values()):
                raise self._unclosed()
        elif any(holds_rows(cell, at, len(cells), layout) for at, cell in broken.items()):
            problem = f"a quote that opens in this row closes on line {end}, and the lines up to there look like rows"
            hint = f"If they are, {layout.no_quotes()}. If they are one cell, set it to '{layout.quote_char}'."
            raise FatalRunError(problem, hint, location=Location(self._name, self.line + 1), code="needs_read_option")

    def _unclosed(self) -> FatalRunError:
        problem = "a quote that opens in this row is not closed"
        hint = (
            f"Close it. A quote inside a quoted cell is written twice. If quotes are text, {self._layout.no_quotes()}."
        )
        return FatalRunError(problem, hint, location=Location(self._name, self.line + 1), code="unreadable_file")
