"""Short delimited files read together, as from a folder of thousands of exports.

Each header line is recognised once, and the files that share it share a frame, unless dicts are wanted. That is only
for files whose rows cannot change what is recognised, and are all records. The others are left to `read.read_file`.
"""

from __future__ import annotations

import codecs
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from cartage_core.errors import FatalRunError
from cartage_core.records import SOURCE, Batch, Origin
from cartage_core.tables.delimited import one_line_rows
from cartage_core.tables.detect.content import is_delimited_text
from cartage_core.tables.detect.delimiter import CANDIDATES, recognise_dialect
from cartage_core.tables.detect.header import SAMPLE_ROWS, Header, read_header
from cartage_core.tables.detect.title_rows import filled, is_number, looks_like_units
from cartage_core.tables.file import END_OF_FILE, codec_for, has_misread_start, split_name
from cartage_core.tables.formats import FORMATS
from cartage_core.tables.layout import Layout
from cartage_core.tables.read import format_to_read

_CSV = FORMATS["csv"]
_Rows = list[list[str]]


class ShortTable(NamedTuple):
    """All of a short file, as `read_file` would give it."""

    recognised: list[str]
    batch: Batch


@dataclass(frozen=True, eq=False)
class _HeaderLine:
    """What a first line says on its own, where it is a whole header that leaves no doubt."""

    layout: Layout
    header: Header
    recognised: list[str]
    rivals: list[str]  # other delimiters that the rows could speak for


class ShortFiles:
    """The reader of a pipeline's short files. Without a `format`, the extension of each decides."""

    def __init__(self, format: str | None, layout: Layout) -> None:
        self._format, self._layout = format, layout
        self._decoder = codecs.getincrementaldecoder(codec_for(layout.encoding))
        self._header_lines: dict[str, _HeaderLine | None] = {}

    def read(self, contents: Mapping[str, bytes], *, as_dicts: bool) -> dict[str, ShortTable]:
        """By name, those of the files that it can vouch for."""
        if self._layout.escape_char or not set(self._layout.particular) <= set(_CSV.read_options):
            return {}
        texts = {name: self._text(name, content) for name, content in contents.items()}
        alike: dict[_HeaderLine, dict[str, _Rows]] = defaultdict(dict)
        for name, text in texts.items():
            line, _, below = text.partition("\n")
            if line not in self._header_lines:
                self._header_lines[line] = self._on_its_own(line, name)
            known = self._header_lines[line]
            if known and (rows := _records(below, known)) and not self._is_disputed(text, name, known):
                alike[known][name] = rows
        tables: dict[str, ShortTable] = {}
        for known, files in alike.items():
            columns = known.header.columns
            batches = _of_dicts if as_dicts and SOURCE not in columns else _of_one_frame
            tables |= {batch.origin.unit: ShortTable(known.recognised, batch) for batch in batches(columns, files)}
        return tables

    def _text(self, name: str, content: bytes) -> str:
        """Empty unless it is delimited text in the declared encoding."""
        extension, compression = split_name(name)
        if compression or format_to_read(self._format or extension) is not _CSV or not is_delimited_text(content):
            return ""
        try:
            return self._decoder().decode(content, True)
        except UnicodeError:
            return ""

    def _on_its_own(self, line: str, name: str) -> _HeaderLine | None:
        with suppress(FatalRunError):  # the file's own reading says what is wrong, or finds the header further down
            layout, recognised = recognise_dialect(line, name, self._layout)
            cells, *others = one_line_rows(f"{line}\n", layout) or [[]]
            if others or layout.skip_initial_space or any(map(is_number, cells)) or has_misread_start(line):
                return None
            header = read_header([(1, cells)], name, layout)
            if header.rows == 1 and 1 < len(header.columns) == filled(cells) == len(cells):
                # One that does not split this line can only win by a row further down that has the expected names.
                rivals = [one for one in CANDIDATES if one != layout.delimiter and (one in line or layout.expected)]
                return _HeaderLine(layout, header, recognised + header.recognised, rivals)
        return None

    def _is_disputed(self, text: str, name: str, known: _HeaderLine) -> bool:
        if self._layout.delimiter or not any(map(text.__contains__, known.rivals)):
            return False
        try:
            return recognise_dialect(text, name, self._layout)[0] != known.layout
        except FatalRunError:
            return True


def _records(text: str, known: _HeaderLine) -> _Rows | None:
    """None unless each line is a record as wide as the header, of which there is nothing to remark."""
    rows = one_line_rows(text.rstrip("\r\n"), known.layout)
    if not rows or END_OF_FILE in text or set(map(len, rows)) != {len(known.header.names)}:
        return None
    if not all(map(str.strip, map("".join, rows))) or any(map(known.header.repeats.of, rows)):
        return None
    return None if looks_like_units(rows[0], rows[1 : SAMPLE_ROWS - 1]) else rows


def _of_one_frame(columns: list[str], files: Mapping[str, _Rows]) -> Iterator[Batch]:
    import polars as pl

    named = zip(columns, zip(*(cells for rows in files.values() for cells in rows), strict=True), strict=True)
    frame, start = pl.DataFrame({name: pl.Series(cells, dtype=pl.String) for name, cells in named}), 0
    for name, rows in files.items():
        yield Batch.of(frame.slice(start, len(rows)), name, range(2, len(rows) + 2), format=_CSV.name)
        start += len(rows)


def _of_dicts(columns: list[str], files: Mapping[str, _Rows]) -> Iterator[Batch]:
    """As `Batch.of` would make them, which looks into every value for one that it must copy."""
    for name, rows in files.items():
        read = list(map(dict, map(zip, repeat(columns), rows)))
        records = [row | {SOURCE: f"{name}:{line}"} for line, row in enumerate(read, 2)]
        yield Batch(records, Origin(read, name, range(2, len(rows) + 2), format=_CSV.name), range(len(rows)))
