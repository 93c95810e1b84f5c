"""Tell the header of a table from the titles and export details above it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

Sample = Sequence[tuple[int, list[str]]]
"""The first rows that are not empty, each with its row number."""

MAX_TITLE_ROWS = 30
_USUAL_TITLE_ROWS = 5
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")
_DATE = re.compile(r"\d+([./-])\d+\1\d+")
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![\d.,])")


def folded(label: str) -> str:
    """What two spellings of one header have in common."""
    return unicodedata.normalize("NFC", label).strip().casefold()


def filled(cells: Iterable[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def matches(cells: Iterable[str], expected: Collection[str]) -> int:
    return len(set(map(folded, cells)) & set(map(folded, expected)) - {""}) if expected else 0


def find_header(sample: Sample, expected: Collection[str]) -> int | None:
    """The header's index in `sample`. None if the first row may not be it, and no other surely is."""
    if _starts_with_page_title(sample):
        below = find_header(sample[1:], expected)
        return None if below is None else below + 1
    found, fullest = 0, filled(sample[0][1])
    for at, (_, cells) in enumerate(sample[1 : MAX_TITLE_ROWS + 1], 1):
        if filled(cells) > fullest:
            found = at if _starts_table(sample, at, fullest, expected) else found
            fullest = filled(cells)
    first = sample[0][1]
    if found:
        is_named = matches(sample[found][1], expected) > matches(first, expected)
        if is_named or not _may_be_table(sample, found):
            return found
        return 0 if _is_labelled_row(sample, found) else None
    lone_title = filled(first) == 1 and not _has_row_labels(first) and not matches(first, expected)
    return None if lone_title and _mostly(filled(cells) > 1 for _, cells in sample[1:]) else 0


def is_page_title(cells: Sequence[str]) -> bool:
    """As SAP heads each page of a list: the date, the list's name, and the page's number."""
    texts = [cell.strip() for cell in cells if cell.strip()]
    return len(texts) == 3 and bool(_DATE.fullmatch(cells[0])) and not is_number(texts[1]) and texts[2].isdigit()


def is_number(cell: str) -> bool:
    """Dates and times count."""
    return bool(_NUMBER.fullmatch(cell))


def _starts_with_page_title(sample: Sample) -> bool:
    if len(sample) < 2 or not is_page_title(sample[0][1]):
        return False
    number, cells = sample[1]
    return number > sample[0][0] + 1 and not any(map(is_number, cells))


def _has_row_labels(cells: list[str]) -> bool:
    """Whether this is a header as pandas writes it: every column has a name but the first."""
    return len(cells) > 1 and not cells[0] and filled(cells) == len(cells) - 1


def _may_be_table(sample: Sample, at: int) -> bool:
    """Whether the rows above `at` may be no titles, but a header, or a header and its records."""
    numbers, (first, *others) = [number for number, _ in sample], [cells for _, cells in sample[:at]]
    if at == 1:
        evenly_spaced = len(numbers) > 2 and numbers[1] - numbers[0] == numbers[2] - numbers[1]
        return evenly_spaced and _has_row_labels(first) and len(first) == len(sample[1][1])
    is_block = numbers[at - 1] - numbers[0] + 1 == at and at > max(3, len(sample) - at)
    alike = all(filled(row) == filled(first) and ":" not in row[0] for row in others)
    return is_block and alike and (at > _USUAL_TITLE_ROWS or looks_like_units(first, others))


def _is_labelled_row(sample: Sample, at: int) -> bool:
    """Whether a row of two cells is no header: its first is capitalised as the labels below, and its second is not."""
    if at > 1 or len(sample[at][1]) != 2:
        return False
    label, value = sample[at][1]
    below = (cells[0][:1].isalpha() and cells[0][0].isupper() == label[0].isupper() for _, cells in sample[at + 1 :])
    return label[0].isupper() != value[0].isupper() and all(below)


def _starts_table(sample: Sample, at: int, fullest_above: int, expected: Collection[str]) -> bool:
    """Rows above the header are not read, so being fuller than they are is not enough."""
    number, cells = sample[at]
    above, below = [row for _, row in sample[:at]], [row for _, row in sample[at + 1 :]]
    here, there = matches(cells, expected), max(matches(row, expected) for row in above)
    if here != there:
        return here > there
    if any(map(is_number, cells)) or any(is_number(row[0]) for row in above):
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
    return any(_mostly(map(is_number, column)) for column in columns)


def looks_like_units(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row has no number, and has text in a column where every row below has a number."""
    if len(below) < 2 or any(map(is_number, cells)):
        return False
    texts = (at for at, cell in enumerate(cells) if cell.strip())
    return any(all(at < len(row) and is_number(row[at]) for row in below) for at in texts)


def looks_like_record(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row has numbers, and has them in just the columns where the rows below do."""
    columns = ([row[at] for row in below if filled(row[at : at + 1])] for at in range(len(cells)))
    pairs = ((cell, column) for cell, column in zip(cells, columns, strict=True) if column and cell.strip())
    return any(map(is_number, cells)) and all(
        is_number(cell) == _mostly(map(is_number, column)) for cell, column in pairs
    )


def may_name_series(cells: list[str]) -> bool:
    """Whether the numbers in a row may name columns: as years do, or sizes that stand side by side."""
    places = [at for at, cell in enumerate(cells) if is_number(cell)]
    side_by_side = len(places) > 1 and places[-1] - places[0] + 1 == len(places)
    return side_by_side or all(at > 0 and _YEAR.search(cells[at]) for at in places)


def is_split_header(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Whether each of two rows names a column of values that the other leaves blank."""
    used = {at for row in below for at, cell in enumerate(row) if cell.strip()}
    first, second = ({at for at, cell in enumerate(row) if cell.strip()} & used for row in (upper, lower))
    interlock = len(first) > 1 and bool(first - second) and bool(second - first - {0})
    return interlock and not any(map(is_number, lower)) and _heads_numbers(lower, below)


def _mostly(facts: Iterable[bool]) -> bool:
    listed = list(facts)
    return listed.count(True) > listed.count(False)
