"""CSV. Polars reads each block that is proven regular, and the exact parser reads the others."""

from __future__ import annotations

import io
from collections import deque
from collections.abc import Generator
from itertools import islice
from typing import NamedTuple

import polars as pl

from cartage_core.records import Batch
from cartage_core.tables.delimited import RowParser, holds_rows
from cartage_core.tables.detect.delimiter import recognise_dialect
from cartage_core.tables.detect.header import Header, read_header
from cartage_core.tables.file import BOM, Lines, TableFile, check_start, open_text
from cartage_core.tables.grid import BATCH_SIZE, Grid
from cartage_core.tables.layout import InputTable, Layout

_START = 2**17
_FAST_COLUMNS = 1_000
"""The pattern that proves a block regular grows with the columns."""


class _Regular(NamedTuple):
    """A block that Polars has read."""

    frame: pl.DataFrame
    has_breaks: bool  # some cell has several lines


def read_delimited(file: TableFile, layout: Layout) -> InputTable:
    with open_text(file, layout.encoding) as text:
        start = text.block(_START)
        check_start(start, file, layout.encoding)
        layout, recognised = recognise_dialect(start, file.name, layout)
        rows = RowParser(file.name, layout).rows(io.StringIO(start, newline=""), text)
        header = read_header(rows, file.name, layout)
    recognised += header.recognised
    return InputTable(header.columns, recognised, lambda: _batches(file, layout, header), layout.delimiter)


def _batches(file: TableFile, layout: Layout, header: Header) -> Generator[Batch]:
    width = len(header.names)
    grid, above = Grid(header, file.name, layout), RowParser(file.name, layout)
    with open_text(file, layout.encoding) as text:
        deque(islice(above.rows(text), header.rows), maxlen=0)
        parser = RowParser(file.name, layout, width, above.line)
        if above.unread:
            yield from grid.batches(parser.rows(above.unread, text))
        while block := text.block(BATCH_SIZE):
            numbered_comments = grid.rows < max(layout.comment_rows, default=0)
            block, regular = (block, None) if numbered_comments else _try_frame(block, text, width, layout)
            if regular is not None:
                lines = _lines(regular, parser.line)
                is_sound = not (regular.has_breaks and _has_swallowed(regular.frame, layout))
                if is_sound and (batch := grid.of_frame(regular.frame, lines)) is not None:
                    parser.line = lines[-1]
                    yield batch
                    continue
            yield from grid.batches(parser.rows(io.StringIO(block, newline=""), text))


def _try_frame(block: str, text: Lines, width: int, layout: Layout) -> tuple[str, _Regular | None]:
    """A block that seems to end inside a quoted cell gets a few more lines, and a second try."""
    regular = _read_regular(block, width, layout)
    if regular is not None or block.count('"') % 2 == 0:
        return block, regular
    more, inside, size = [], True, 0
    while inside and size < _START and (line := text.line()):
        more.append(line)
        inside, size = line.count('"') % 2 == 0, size + len(line)
    block += "".join(more)
    return block, _read_regular(block, width, layout)


def _read_regular(block: str, width: int, layout: Layout) -> _Regular | None:
    """Polars pads short rows and misreads stray quotes, so it only gets what matches RFC 4180 cell for cell."""
    delimiter = layout.delimiter or ","
    if not (1 < width <= _FAST_COLUMNS and delimiter.isascii() and layout.quote_char == '"' and layout.double_quote):
        return None
    if any(mark and mark in block for mark in (layout.escape_char, layout.comment_char)):
        return None
    if layout.header_rows == () and BOM in block:
        return None
    rows = block.encode() if block.endswith("\n") else f"{block}\n".encode()
    if b'"' in rows or layout.skip_initial_space:
        has_breaks = not _all_match(_halves(rows), _pattern(width, delimiter, layout, breaks=False))
        is_regular = not has_breaks or _all_match([rows], _pattern(width, delimiter, layout, breaks=True))
    else:
        has_breaks, is_regular = False, _has_even_rows(rows, width, delimiter.encode())
    if not is_regular:
        return None
    # A header keeps Polars from taking the first bytes of the data for a BOM, or for those of a compressed file.
    names = delimiter.join(f'"c{at}"' for at in range(width))
    data = f"{names}\n".encode() + rows
    return _Regular(pl.read_csv(data, separator=delimiter, infer_schema=False, empty_string_is_null=False), has_breaks)


def _halves(rows: bytes) -> list[bytes]:
    middle = rows.index(b"\n", len(rows) // 2) + 1
    return [half for half in (rows[:middle], rows[middle:]) if half]


def _all_match(texts: list[bytes], pattern: str) -> bool:
    """Each is a column, as Polars gives each column a thread."""
    columns = pl.DataFrame({str(at): [text] for at, text in enumerate(texts)})
    return all(columns.select(pl.all().cast(pl.String).str.contains(pattern)).row(0))


def _has_even_rows(rows: bytes, width: int, delimiter: bytes) -> bool:
    """Without quotes, the delimiters and line ends alone tell what the pattern would, in a third of its time."""
    cell_bytes = bytes(range(256)).translate(None, delimiter + b"\r\n")
    marks = (rows.replace(b"\r\n", b"\n") if b"\r" in rows else rows).translate(None, cell_bytes)
    return marks == (delimiter * (width - 1) + b"\n") * (len(marks) // width)


def _pattern(width: int, delimiter: str, layout: Layout, *, breaks: bool) -> str:
    """With `breaks`, a quoted cell may hold line ends."""
    separator = rf"\x{ord(delimiter):02x}"
    plain = rf'[^"\r\n{separator}]'
    bare = rf"(?:[{plain}--\x20]{plain}*)?" if layout.skip_initial_space else f"{plain}*"
    quoted = r'[^"\r]|""|\r\n' if breaks else r'[^"\r\n]|""'
    cell = f'(?:{bare}|"(?:{quoted})*")'
    return rf"\A(?:{cell}(?:{separator}{cell}){{{width - 1}}}\r?\n)+\z"


def _has_swallowed(frame: pl.DataFrame, layout: Layout) -> bool:
    for at, column in enumerate(frame.get_columns()):
        broken = column.filter(column.str.contains("\n", literal=True))
        suspects = broken.filter(broken.str.count_matches(layout.delimiter or ",", literal=True) >= frame.width - 1)
        if any(holds_rows(cell, at, frame.width, layout) for cell in suspects):
            return True
    return False


def _lines(regular: _Regular, before: int) -> range | pl.Series:
    if not regular.has_breaks:
        return range(before + 1, before + 1 + len(regular.frame))
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)).cast(pl.Int64)
    return regular.frame.select((breaks + 1).cum_sum() + before).to_series()
