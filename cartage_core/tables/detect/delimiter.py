"""Which character separates the cells of a text file."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass, replace

from cartage_core.errors import FatalRunError, Location
from cartage_core.tables.delimited import lenient_rows
from cartage_core.tables.detect.header import take_sample
from cartage_core.tables.detect.title_rows import Sample, filled, find_header, matches
from cartage_core.tables.layout import Layout

CANDIDATES = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?\1*[ \t]*(?:\r|\n|$)', re.IGNORECASE)


@dataclass(frozen=True)
class _Split:
    """The start of a file, split at one candidate. `rows` begin at the header; `sure` is false if none stood out."""

    delimiter: str
    rows: Sample
    sure: bool

    @property
    def header(self) -> list[str]:
        return self.rows[0][1]

    @property
    def row(self) -> int:
        return self.rows[0][0]

    @property
    def splits_rows(self) -> bool:
        return len(self.rows) == 1 or any(len(cells) > 1 for _, cells in self.rows[1:])

    def reads_as_data(self, row: int) -> bool:
        return any(number == row and _width(cells, self.header) == len(self.header) for number, cells in self.rows[1:])

    def is_regular(self) -> bool:
        """The sniffer sees separators only, as its patterns for quotes take quadratic time on real cells."""
        skeleton = "\n".join(self.delimiter.join("x" * _width(cells, self.header)) for _, cells in self.rows)
        try:
            return bool(csv.Sniffer().sniff(skeleton, self.delimiter))
        except csv.Error:
            return False


def _shown(delimiter: str) -> str:
    return "tab" if delimiter == "\t" else f"'{delimiter}'"


def recognise_dialect(start: str, name: str, layout: Layout) -> tuple[Layout, list[str]]:
    """`layout` with its delimiter and its treatment of spaces settled, and what was recognised on the way."""
    recognised, announced = [], _SEP_LINE.match(start)
    if announced:
        layout = replace(layout, comment_rows=(1, *layout.comment_rows))
        recognised.append("a 'sep=' line")
    if layout.delimiter is None:
        delimiter = announced[1] if announced else _choose(start, name, layout)
        layout = replace(layout, delimiter=delimiter)
        if delimiter != ",":
            recognised.append(f"delimiter {_shown(delimiter)}")
    if layout.skip_initial_space is None and _is_spaced(start, name, layout):
        layout = replace(layout, skip_initial_space=True)
        recognised.append("a space after each separator")
    return layout, recognised


def _choose(start: str, name: str, layout: Layout) -> str:
    readings = [_read(start, name, replace(layout, delimiter=one)) for one in CANDIDATES if one in start or one == ","]
    found = [reading for reading in readings if reading]
    found = [reading for reading in found if len(reading.header) == len(layout.columns)] or found
    best = max((matches(reading.header, layout.expected) for reading in found), default=0)
    found = [reading for reading in found if matches(reading.header, layout.expected) == best]
    splitting = [reading for reading in found if len(reading.header) > 1]
    unsure = [reading for reading in found if not reading.sure]
    if unsure and not best and not any(reading.splits_rows for reading in splitting):
        return unsure[0].delimiter  # reading its header says what is unclear
    if len(splitting) > 1:
        return _among(splitting, name, layout)
    return (splitting or found)[0].delimiter if found else ","


def _among(readings: list[_Split], name: str, layout: Layout) -> str:
    """Several candidates split a header. Those that split only a title, or only some cells, drop out."""
    regular = [reading for reading in readings if reading.is_regular()]
    left = [one for one in readings if one in regular or all(one.reads_as_data(other.row) for other in regular)]
    top = min(reading.row for reading in left)
    first, *others = (reading for reading in left if reading.row == top)
    # Where commas make the most columns, the file is an ordinary CSV with another candidate in one of its headers.
    if others and not (first.delimiter == "," and all(len(first.header) > len(one.header) for one in others)):
        choices = " or ".join(_shown(one.delimiter) for one in (first, *others))
        problem = f"cannot tell whether {choices} separates cells"
        hint = f"Set {layout.option('delimiter')}."
        raise FatalRunError(problem, hint, location=Location(name, top), code="needs_read_option")
    return first.delimiter


def _read(start: str, name: str, layout: Layout) -> _Split | None:
    sample, _ = take_sample(lenient_rows(start, layout), name, layout)
    if not sample:
        return None
    at = find_header(sample, layout.expected) if layout.header_rows is None else 0
    return _Split(layout.delimiter or ",", sample[at or 0 :], at is not None)


def _width(cells: list[str], header: list[str]) -> int:
    """A trailing separator does not make a row irregular."""
    return len(cells) if filled(cells[len(header) :]) else min(len(cells), len(header))


def _is_spaced(start: str, name: str, layout: Layout) -> bool:
    """Judged by the header alone: in the rows, a leading space may be data."""
    reading = _read(start, name, layout)
    labels = [label for label in reading.header[1:] if label] if reading else []
    return bool(labels) and all(label.startswith(" ") for label in labels)
