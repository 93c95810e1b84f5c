"""Tell the header of a table from the titles and export details above it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

Sample = Sequence[tuple[int, list[str]]]
"""The first rows that are not empty, each with its row number."""

MAX_TITLE_ROWS = 30
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")


def folded(label: str) -> str:
    """What two spellings of one header have in common."""
    return unicodedata.normalize("NFC", label).strip().casefold()


def filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def matches(cells: Iterable[str], expected: Collection[str]) -> int:
    return len(set(map(folded, cells)) & set(map(folded, expected)) - {""}) if expected else 0


def find_header(sample: Sample, expected: Collection[str]) -> int | None:
    """The header's index in `sample`. None if the first row cannot be it, and no other surely is."""
    found, fullest = 0, filled(sample[0][1])
    for at, (_, cells) in enumerate(sample[1 : MAX_TITLE_ROWS + 1], 1):
        if filled(cells) > fullest:
            found = at if _starts_table(sample, at, fullest, expected) else found
            fullest = filled(cells)
    first = sample[0][1]
    labelled_rows = len(first) == 2 and not first[0]  # one column, as pandas writes it
    lone_title = filled(first) == 1 and not labelled_rows and not matches(first, expected)
    return None if not found and lone_title and _mostly(filled(cells) > 1 for _, cells in sample[1:]) else found


def _starts_table(sample: Sample, at: int, fullest_above: int, expected: Collection[str]) -> bool:
    """Rows above the header are not read, so being fuller than they are is not enough."""
    number, cells = sample[at]
    above, below = [row for _, row in sample[:at]], [row for _, row in sample[at + 1 :]]
    here, there = matches(cells, expected), max(matches(row, expected) for row in above)
    if here != there:
        return here > there
    if any(map(_NUMBER.fullmatch, cells)) or any(_NUMBER.fullmatch(row[0]) for row in above):
        return False
    if fullest_above > max(2, filled(cells) // 2):
        return False
    set_apart = number > sample[at - 1][0] + 1
    if not below:
        return fullest_above == 1 and (set_apart or (at == 1 and filled(cells) > 2))
    if _mostly(filled(row) <= fullest_above and not len(row) == len(cells) > len(above[-1]) for row in below):
        return False
    if set_apart or (fullest_above == 1 and filled(cells) > 2):
        return True
    like_titles = all(filled(row) == 1 or len(row) >= len(cells) or row[0].rstrip().endswith(":") for row in above)
    return like_titles and _heads_numbers(cells, below)


def _heads_numbers(cells: list[str], below: list[list[str]]) -> bool:
    columns = ([row[at] for row in below if at < len(row)] for at in range(len(cells)))
    return any(_mostly(bool(_NUMBER.fullmatch(cell)) for cell in column) for column in columns)


def looks_like_units(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row has no number, and has text in a column where every row below has a number."""
    texts = [at for at, cell in enumerate(cells) if cell.strip()]
    numeric = (all(at < len(row) and _NUMBER.fullmatch(row[at]) for row in below) for at in texts)
    return len(below) > 1 and not any(map(_NUMBER.fullmatch, cells)) and any(numeric)


def _mostly(facts: Iterable[bool]) -> bool:
    listed = list(facts)
    return listed.count(True) > listed.count(False)
