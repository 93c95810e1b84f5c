"""From the first rows of a file to its columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from cartage_core.errors import FatalRunError, Location
from cartage_core.tables.detect.repeats import Repeats
from cartage_core.tables.detect.title_rows import (
    MAX_TITLE_ROWS,
    Sample,
    filled,
    find_header,
    folded,
    is_number,
    is_split_header,
    looks_like_record,
    looks_like_units,
    matches,
    may_name_series,
)
from cartage_core.tables.layout import Layout, Malformed, Row
from cartage_core.tables.limits import check_width

SAMPLE_ROWS = 100
SAMPLE_SIZE = 2**20


@dataclass(frozen=True)
class Header:
    """A table's header. `names` has one entry for each cell of a regular row: None where the cell must be empty."""

    names: list[str | None] = field(default_factory=list)
    rows: int = 0  # how many rows come before the data
    recognised: list[str] = field(default_factory=list)
    repeats: Repeats = field(default_factory=Repeats)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.names if name is not None]


def read_header(rows: Iterable[Row], name: str, layout: Layout) -> Header:
    top: list[list[str]] = []
    sample, lines = take_sample(_keeping_top(rows, top), name, layout)
    if not sample:
        return Header([*layout.columns], (layout.first_row or 1) - 1, ["an empty file"])
    numbers = _header_rows(sample, lines, name, layout)
    last = max(numbers, default=0)
    skipped = _rows_before_data(last, name, layout)
    header = [cells for number, cells in sample if number in numbers]
    titles = [*top[: min(numbers, default=1) - 1], *_notes(top[last:skipped], layout)]
    repeats = Repeats(header, titles) if layout.header_may_repeat else Repeats()
    data = [(number, cells) for number, cells in sample if number > skipped and not repeats.of(cells)]
    below = [cells for _, cells in data if not isinstance(cells, Malformed)]
    if numbers:
        labels = _labels(header, layout.header_join)
    else:
        _refuse_names_as_record(sample[0][1], Location(name, lines[sample[0][0]]), layout)
        # A package's schema lists the columns in their order. A pipeline's mapping need not.
        declared = layout.columns or (layout.expected if layout.in_package else ())
        labels = [*declared] or [f"field{at + 1}" for at in range(len(sample[0][1]))]
    names = _names(_to_width(labels, below), below, layout)

    recognised = [f"header on line {lines[last]}"] if layout.header_rows is None and last > 1 else []
    if layout.header_rows is None:
        _refuse_split_header(sample, last, below, Location(name, lines[last]), layout)
        recognised += _doubt_header(labels, below, Location(name, lines[last]), layout)
    refuse_duplicates(names, Location(name, lines.get(last)), layout)
    if any(repeats.of(cells) == "header" for number, cells in sample if number > skipped):
        recognised.append("the header again among the rows")
    if numbers and data:
        recognised += _doubt_rows([(lines[number], cells) for number, cells in data], len(names), layout)
    return Header(names, skipped, recognised + _remarks(labels, names), repeats)


def _notes(skipped: list[list[str]], layout: Layout) -> list[list[str]]:
    """Of the rows that `first_row` skips, those that are no records if they come again: notes, and replaced names."""
    texts = (cells for cells in skipped if filled(cells) > 1 and not any(map(is_number, cells)))
    return [cells for cells in texts if tuple(cells) != layout.columns]


def _refuse_names_as_record(first: list[str], place: Location, layout: Layout) -> None:
    if layout.first_row is None and layout.columns and matches(first, layout.columns) == len(layout.columns):
        problem = "the file is declared to have no header, but this row has the names of the columns"
        hint = f"Set {layout.option('first_row')} to the row where the records start."
        raise FatalRunError(problem, hint, location=place, code="needs_read_option")


def _keeping_top(rows: Iterable[Row], top: list[list[str]]) -> Iterator[Row]:
    """`rows`, of which those that may be titles are put into `top` as they pass."""
    for line, cells in rows:
        if len(top) < MAX_TITLE_ROWS:
            top.append(cells)
        yield line, cells


def take_sample(rows: Iterable[Row], name: str, layout: Layout) -> tuple[Sample, dict[int, int]]:
    """The sample, and the line of each of its rows."""
    declared = layout.header_rows or ()
    before = 0 if layout.header_rows is None else max(*declared, 0, (layout.first_row or 1) - 1)
    sample: list[tuple[int, list[str]]] = []
    lines, size = {}, 0
    for number, (line, cells) in enumerate(rows, 1):
        check_width(len(cells), Location(name, line))
        wanted = number > before and not layout.is_comment(number, cells)
        if (wanted or number in declared) and filled(cells):
            sample.append((number, cells))
            lines[number], size = line, size + sum(map(len, cells)) + len(cells)
        if len(sample) >= SAMPLE_ROWS or size > SAMPLE_SIZE:
            break
    if lines.keys().isdisjoint(declared) and declared and (sample or declared != (1,)):
        problem = f"row {declared[0]} is empty or missing, so it cannot be the header"
        hint = f"Correct {layout.option('header_row')}."
        raise FatalRunError(problem, hint, location=Location(name), code="needs_read_option")
    return sample, lines


def respell(labels: list[str], expected: Collection[str]) -> list[str]:
    """Each label in the spelling of the expected name that it stands for, or else less its surrounding spaces."""
    exact = set(labels) | {label.strip() for label in labels}
    wanted = {folded(name): name for name in expected if name not in exact}
    return [label if label in expected else wanted.get(folded(label), label.strip()) for label in labels]


def _header_rows(sample: Sample, lines: dict[int, int], name: str, layout: Layout) -> tuple[int, ...]:
    if layout.header_rows is not None:
        return layout.header_rows
    at = find_header(sample, layout.expected)
    if at is None:
        number, cells = sample[0]
        problem = "cannot tell which row is the header: the first may be a title, as rows below it have more cells"
        hint = f"Set {layout.option('header_row')}."
        if filled(cells) == 1:
            hint += " If the table has one column, put its values in quotes."
        raise FatalRunError(problem, hint, location=Location(name, lines[number]), code="needs_read_option")
    return (sample[at][0],)


def _refuse_split_header(sample: Sample, row: int, below: list[list[str]], place: Location, layout: Layout) -> None:
    """The row that was taken for the header may be its upper or its lower half."""
    rows = dict(sample)
    for upper in (row - 1, row):
        pair = rows.get(upper), rows.get(upper + 1)
        is_skipped = upper == row and layout.first_row is not None
        if pair[0] and pair[1] and not is_skipped and is_split_header(pair[0], pair[1], below[upper + 1 - row :]):
            hint = (
                f"Set {layout.option('header_row')} to [{upper}, {upper + 1}] to join them, or to the one that it is."
            )
            raise FatalRunError("the header seems to have two rows", hint, location=place, code="needs_read_option")


def _doubt_header(labels: list[str], below: list[list[str]], place: Location, layout: Layout) -> list[str]:
    """A record that is taken for the header would be in no count."""
    if matches(labels, layout.expected) or not looks_like_record(labels, below):
        return []
    columns = layout.option("columns")
    if may_name_series(labels):
        return [f"line {place.line} is read as the header, though it has numbers (if it is a record, set {columns})"]
    problem = "cannot tell whether this row is the header: it has numbers, as a record has"
    hint = f"If it is, set {layout.option('header_row')}. If the file has no header, name its columns in {columns}."
    raise FatalRunError(problem, hint, location=place, code="needs_read_option")


def _doubt_rows(rows: list[Row], width: int, layout: Layout) -> list[str]:
    """What the first rows below the header suggest of an option that is missing."""
    (line, first), others = rows[0], [cells for _, cells in rows[1:]]
    if looks_like_units(first, others):
        remark = f"line {line} is read as a record, though it has text where the others have numbers"
        return [f"{remark} (if it is a note, set {layout.option('first_row')})"]
    if layout.delimiter and all(len(cells) != width for _, cells in rows):
        options = f"{layout.option('delimiter')} and {layout.option('header_row')}"
        return [f"the first rows do not have as many cells as the header (check {options})"]
    if layout.delimiter and width == 1 and not layout.quote_is_declared:
        remark = f"has several lines (if they are rows, {layout.no_quotes()})"
        return [f"the cell that ends on line {line} {remark}" for line, cells in rows if "\n" in cells[0]][:1]
    return []


def _rows_before_data(header_row: int, name: str, layout: Layout) -> int:
    if layout.first_row is not None and layout.first_row <= header_row:
        problem = (
            f"{layout.option('first_row')} is {layout.first_row}, which is not below the header in row {header_row}"
        )
        hint = f"Correct it. If the file has no header, set {layout.option('columns')}."
        raise FatalRunError(problem, hint, location=Location(name), code="needs_read_option")
    return layout.first_row - 1 if layout.first_row else header_row


def _labels(rows: list[list[str]], joint: str) -> list[str]:
    """Several header rows are joined downwards, and a label that repeats the one above counts once.

    Where that gives two columns one name, an upper label also covers the blanks to its right, as a merged cell does.
    """
    if len(rows) == 1:
        return rows[0]
    columns = [[part.strip() for part in parts] for parts in zip_longest(*rows, fillvalue="")]
    named = [tuple(parts) for parts in columns if any(parts)]
    if len(set(named)) < len(named):
        for left, parts in pairwise(columns):
            if parts[-1]:
                parts[:-1] = [part or before for part, before in zip(parts[:-1], left[:-1], strict=True)]
    return [joint.join(dict.fromkeys(filter(None, parts))) for parts in columns]


def _to_width(labels: list[str], below: list[list[str]]) -> list[str]:
    """A trailing separator may be on the header alone, or on the rows alone. One row is no proof of either."""
    named = max(at + 1 for at, label in enumerate(labels) if label.strip())
    widths = Counter(len(cells) for cells in below if len(cells) >= named and not filled(cells[named:]))
    width = next((width for width, rows in widths.items() if 2 * rows > len(below)), len(labels))
    return (labels + [""] * width)[:width]


def _names(labels: list[str], below: list[list[str]], layout: Layout) -> list[str | None]:
    names: list[str | None] = [name or None for name in respell(labels, layout.expected)]
    for at in [at for at, name in enumerate(names) if name is None]:
        has_values = any(filled(cells[at : at + 1]) for cells in below)
        if layout.in_package and (f"field{at + 1}" in layout.expected or (has_values and not layout.expected)):
            names[at] = f"field{at + 1}"
        elif "" not in names and ("" in layout.expected or (at == 0 and has_values)):  # as pandas writes row labels
            names[at] = ""
    return names


def refuse_duplicates(names: Sequence[str | None], place: Location, layout: Layout) -> None:
    for name, count in Counter(names).items():
        if name is not None and count > 1:
            first, second, *_ = (at + 1 for at, other in enumerate(names) if other == name)
            # A package without its header row would show a value here, which may be personal.
            shown = f" '{name}'" if name in layout.expected or not layout.in_package else ""
            problem = f"duplicate header{shown} in columns {first} and {second}"
            hint = f"Rename one of them. If this row is not the header, set {layout.option('header_row')}."
            raise FatalRunError(problem, hint, location=place, code="needs_read_option")


def _remarks(labels: list[str], names: list[str | None]) -> list[str]:
    respelt = any(label.strip() and label != name for label, name in zip(labels, names, strict=False))
    remarks = {
        "a trailing separator": names[-1] is None,
        "an empty column": any(name is None and after is not None for name, after in pairwise(names)),
        "headers in another case or with spaces": respelt,
    }
    return [remark for remark, applies in remarks.items() if applies]
