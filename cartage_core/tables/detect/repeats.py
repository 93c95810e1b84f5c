"""The header and the titles, where they come again among the data: in joined files, and on each page of a list."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from cartage_core.tables.detect.title_rows import filled, is_page_title
from cartage_core.tables.file import BOM

Repeat = Literal["header", "reordered header", "perhaps data"]


class Repeats:
    """The rows at the top of a table, to compare the others with.

    `marks` tells cheaply which rows are worth comparing: those with one of its texts in that column.
    """

    def __init__(self, header: Sequence[list[str]] = (), titles: Sequence[list[str]] = ()) -> None:
        self._header = {_key(cells) for cells in header}
        self._titles = {_key(cells) for cells in titles}
        self._labels = {tuple(sorted(key)) for key in self._header if filled(key) > 1}
        marks: dict[int, set[str]] = defaultdict(set)
        for key in filter(filled, self._header | self._titles):
            at = next(at for at, cell in enumerate(key) if cell.strip())
            for text in filter(None, key if key in self._header else [key[at]]):
                marks[at] |= {text, f"{BOM}{text}", f'{BOM}"{text}"'}
        self.marks = dict(marks)

    def of(self, cells: list[str]) -> Repeat | None:
        for at, texts in self.marks.items():
            if at < len(cells) and cells[at] in texts:
                break
        else:
            return None
        key = _key(cells)
        if key in self._header:
            return "header" if filled(key) > 1 or cells[0].startswith(BOM) else "perhaps data"
        if tuple(sorted(key)) in self._labels:
            return "reordered header"
        return "perhaps data" if key in self._titles else None


def _key(cells: list[str]) -> tuple[str, ...]:
    """A row less its byte-order mark, its trailing separators and its page number."""
    cells = list(cells)
    if cells and cells[0].startswith(BOM):
        cells[0] = cells[0][1:].strip('"')  # the mark hid the opening quote from the parser
    while cells and not cells[-1].strip():
        cells.pop()
    return tuple(cells[:-1] if is_page_title(cells) else cells)
