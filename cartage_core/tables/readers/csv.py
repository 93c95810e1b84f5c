"""CSV. Polars reads each block that is proven regular, and the exact parser reads the others."""

from __future__ import annotations

import io
from collections import deque
from collections.abc import Generator
from itertools import islice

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
            block, frame = (block, None) if numbered_comments else _try_frame(block, text, width, layout)
            if frame is not None:
                lines = _lines(frame, block, parser.line)
                is_sound = isinstance(lines, range) or not _has_swallowed(frame, layout)
                if is_sound and (batch := grid.of_frame(frame, lines)) is not None:
                    parser.line = lines[-1]
                    yield batch
                    continue
            yield from grid.batches(parser.rows(io.StringIO(block, newline=""), text))


def _try_frame(block: str, text: Lines, width: int, layout: Layout) -> tuple[str, pl.DataFrame | None]:
    """A block that seems to end inside a quoted cell gets a few more lines, and a second try."""
    frame = _regular_frame(block, width, layout)
    if frame is not None or block.count('"') % 2 == 0:
        return block, frame
    more, inside, size = [], True, 0
    while inside and size < _START and (line := text.line()):
        more.append(line)
        inside, size = line.count('"') % 2 == 0, size + len(line)
    block += "".join(more)
    return block, _regular_frame(block, width, layout)


def _regular_frame(block: str, width: int, layout: Layout) -> pl.DataFrame | None:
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
        is_regular = pl.Series([rows]).cast(pl.String).str.contains(_pattern(width, delimiter, layout)).item()
    else:
        is_regular = _has_even_rows(rows, width, delimiter.encode())
    if not is_regular:
        return None
    # A header keeps Polars from taking the first bytes of the data for a BOM, or for those of a compressed file.
    names = delimiter.join(f'"c{at}"' for at in range(width))
    data = f"{names}\n".encode() + rows
    return pl.read_csv(data, separator=delimiter, infer_schema=False, empty_string_is_null=False)


def _has_even_rows(rows: bytes, width: int, delimiter: bytes) -> bool:
    """Without quotes, the delimiters and line ends alone tell what the pattern would, in a third of its time."""
    cell_bytes = bytes(range(256)).translate(None, delimiter + b"\r\n")
    marks = (rows.replace(b"\r\n", b"\n") if b"\r" in rows else rows).translate(None, cell_bytes)
    return marks == (delimiter * (width - 1) + b"\n") * (len(marks) // width)


def _pattern(width: int, delimiter: str, layout: Layout) -> str:
    separator = rf"\x{ord(delimiter):02x}"
    plain = rf'[^"\r\n{separator}]'
    bare = rf"(?:[{plain}--\x20]{plain}*)?" if layout.skip_initial_space else f"{plain}*"
    cell = rf'(?:{bare}|"(?:[^"\r]|""|\r\n)*")'
    return rf"\A(?:{cell}(?:{separator}{cell}){{{width - 1}}}\r?\n)+\z"


def _has_swallowed(frame: pl.DataFrame, layout: Layout) -> bool:
    for at, column in enumerate(frame.get_columns()):
        broken = column.filter(column.str.contains("\n", literal=True))
        suspects = broken.filter(broken.str.count_matches(layout.delimiter or ",", literal=True) >= frame.width - 1)
        if any(holds_rows(cell, at, frame.width, layout) for cell in suspects):
            return True
    return False


def _lines(frame: pl.DataFrame, block: str, before: int) -> range | pl.Series:
    if '"' not in block or block.count("\n", 0, -1) + 1 == len(frame):
        return range(before + 1, before + 1 + len(frame))
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)).cast(pl.Int64)
    return frame.select((breaks + 1).cum_sum() + before).to_series()
