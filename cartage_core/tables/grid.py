"""Rows of cells become batches of text, and those that do not fit the header become rejects."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

import polars as pl

from cartage_core.errors import FatalRunError, Location
from cartage_core.records import Batch
from cartage_core.results import Reject
from cartage_core.tables.detect.header import Header, read_header
from cartage_core.tables.detect.repeats import Repeat
from cartage_core.tables.file import END_OF_FILE
from cartage_core.tables.layout import InputTable, Layout, Malformed, Row
from cartage_core.tables.limits import check_width

BATCH_SIZE = 4 * 2**20
"""Characters in a batch."""

BATCH_FAULTS = 5_000
TOO_MANY_CELLS, TOO_FEW_CELLS = "the row has too many cells", "the row has too few cells"
_CELL_COST = 8


def read_grid(
    open_rows: Callable[[Header | None], AbstractContextManager[Iterable[Row]]], name: str, layout: Layout
) -> InputTable:
    """The table in the rows that `open_rows` gives. It gets the header once that is known."""
    with open_rows(None) as rows:
        header = read_header(rows, name, layout)

    def batches() -> Generator[Batch]:
        with open_rows(header) as rows:
            yield from Grid(header, name, layout).batches(islice(rows, header.rows, None))

    return InputTable(header.columns, header.recognised, batches)


class Grid:
    """The maker of batches from the rows below a header, which it takes in order."""

    def __init__(self, header: Header, name: str, layout: Layout) -> None:
        self.rows = header.rows
        self._names, self._name, self._layout = header.names, name, layout
        self._repeats = header.repeats
        self._unnamed = [at for at, name in enumerate(header.names) if name is None]
        self._named = max((at + 1 for at, name in enumerate(header.names) if name is not None), default=0)
        self._columns = {name: at for at, name in enumerate(header.names) if name is not None}

    def batches(self, rows: Iterable[Row]) -> Generator[Batch]:
        rows = iter(rows)
        while self._names and (batch := self._next_batch(rows)) is not None:
            yield batch

    def of_frame(self, frame: pl.DataFrame, lines: range | pl.Series) -> Batch | None:
        """Rows that all have the regular width. None if one of them needs a closer look."""
        cells = frame.get_columns()
        if any((cells[at] != "").any() for at in self._unnamed) or self._has_repeat(frame):
            return None
        self.rows += len(frame)
        frame = pl.DataFrame({name: cells[at] for name, at in self._columns.items()})
        if not self._layout.keep_blank_rows and _is_blank(pl.first(), frame).any():
            kept = ~_is_blank(pl.all(), frame)
            frame, lines = frame.filter(kept), pl.Series(lines).filter(kept)
        return self._batch(frame, lines if isinstance(lines, range) else lines.to_list())

    def _has_repeat(self, frame: pl.DataFrame) -> bool:
        marks = self._repeats.marks
        marked = (frame.to_series(at).is_in(list(texts)) for at, texts in marks.items() if at < frame.width)
        suspects = (cells for rows in marked if rows.any() for cells in frame.filter(rows).iter_rows())
        return any(self._repeats.of(list(cells)) for cells in suspects)

    def _next_batch(self, rows: Iterator[Row]) -> Batch | None:
        kept: list[list[str]] = []
        lines: list[int] = []
        faults: list[Reject] = []
        size, width, layout = 0, len(self._names), self._layout
        has_comments = layout.comment_char or layout.comment_rows
        for line, cells in rows:
            self.rows += 1
            text = "".join(cells)
            if (has_comments and layout.is_comment(self.rows, cells)) or not (text.strip() or layout.keep_blank_rows):
                continue
            if text == END_OF_FILE:
                continue
            if repeat := self._repeats.of(cells):
                if repeat == "header":
                    continue
                cells = self._repeated(repeat, line, cells)
            irregular = len(cells) != width or self._unnamed or type(cells) is Malformed
            if irregular and text.strip() and (fault := self._fault(line, cells)):
                faults.append(fault)
            else:
                kept.append(cells if len(cells) == width else self._padded(cells, text))
                lines.append(line)
            size += len(text) + _CELL_COST * max(width, len(cells))
            if size > BATCH_SIZE or len(faults) >= BATCH_FAULTS:
                break
        if not kept and not faults:
            return None
        columns = [pl.Series(name, [cells[at] for cells in kept], pl.String) for name, at in self._columns.items()]
        return self._batch(pl.DataFrame({column.name: column for column in columns}), lines, faults)

    def _repeated(self, repeat: Repeat, line: int, cells: list[str]) -> Malformed:
        as_data = f"name the columns in {self._layout.option('columns')} and set {self._layout.option('first_row')}"
        if repeat == "reordered header":
            problem = "the header comes again, with its columns in another order"
            hint = f"Split the file here. If this row is a record, {as_data}."
            raise FatalRunError(problem, hint, location=Location(self._name, line), code="unreadable_file")
        return Malformed(cells, "the row repeats a title or the header", f"if it is a record, {as_data}")

    def _padded(self, cells: list[str], text: str) -> list[str]:
        cells = cells if text.strip() else []
        return cells + [""] * (len(self._names) - len(cells))

    def _batch(self, frame: pl.DataFrame, lines: range | list[int], faults: Sequence[Reject] = ()) -> Batch:
        if self._layout.null_sequence:
            frame = frame.select(pl.all().replace(self._layout.null_sequence, ""))
        if lines and lines[-1] - lines[0] + 1 == len(lines):
            lines = range(lines[0], lines[-1] + 1)
        return Batch.of(frame, self._name, lines, faults=faults)

    def _fault(self, line: int, cells: list[str]) -> Reject | None:
        check_width(len(cells), Location(self._name, line))
        found, width = len(cells), len(self._names)
        stray = next((at for at in self._unnamed if at < found and cells[at].strip()), None)
        if isinstance(cells, Malformed):
            cause, detail = cells.cause, cells.detail
        elif stray is not None and found == width:
            cause, detail = "a value has no header", f"it is in column {stray + 1}"
        elif found > width or stray is not None:
            cause, detail = TOO_MANY_CELLS, f"{found} for {len(self._columns)} columns"
        elif found < width and not (found == self._named and cells[-1]):  # else it only lacks the trailing separator
            cause, detail = TOO_FEW_CELLS, f"{found} in place of {width}"
        else:
            return None
        source, original = f"{self._name}:{line}", self._by_header(cells)
        return Reject("source", f"{cause}: {detail}", source, code="malformed_line", original=original, cause=cause)

    def _by_header(self, cells: list[str]) -> dict[str, str]:
        named = {name: cells[at] for name, at in self._columns.items() if at < len(cells)}
        surplus = (at for at, cell in enumerate(cells) if cell and (at >= len(self._names) or self._names[at] is None))
        return named | {f"_extra_{at + 1}": cells[at] for at in surplus}


def _is_blank(cells: pl.Expr, frame: pl.DataFrame) -> pl.Series:
    # Python also counts the four ASCII separators as space.
    return frame.select(pl.all_horizontal(~cells.str.contains(r"[^\s\x1c-\x1f]"))).to_series()


def read_items(items: Any, name: str, layout: Layout) -> InputTable:
    """Rows as lists, or as mappings. Every key becomes a column, so that no value is dropped unseen."""
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        keys = list(dict.fromkeys(key for item in items for key in item))
        known = {key.strip().casefold() for key in keys}
        keys += [field for field in layout.expected if layout.in_package and field.strip().casefold() not in known]
        items = [keys, *([item.get(key) for key in keys] for item in items)]
        layout = replace(layout, header_rows=(1,), first_row=None)
    if not isinstance(items, list) or not all(isinstance(item, list) for item in items):
        hint = f"Give a list of rows, each a list or each a mapping. {layout.option('records')} can name where it is."
        raise FatalRunError("the data is not a table", hint, location=Location(name), code="needs_read_option")
    return read_values(lambda: items, name, layout)


def read_values(rows: Callable[[], Iterable[Iterable[Any]]], name: str, layout: Layout) -> InputTable:
    def as_text(header: Header | None) -> Iterator[Row]:
        names = dict(enumerate(header.names if header else []))
        for number, row in enumerate(rows(), 1):
            if isinstance(row, Malformed):
                yield number, row
            else:
                yield number, [text_of(one, names.get(at)) for at, one in enumerate(row)]

    def text_of(value: Any, column: str | None) -> str:
        if isinstance(value, dict | list) and not layout.in_package:
            return json.dumps(value, ensure_ascii=False, default=str)
        if isinstance(value, float) and not layout.in_package:  # unlike a workbook's number, it has no noise to hide
            return format(Decimal(repr(value)).normalize(), "f")
        return "" if value is None else layout.render(value, "", column)

    return read_grid(lambda header: nullcontext(as_text(header)), name, replace(layout, header_may_repeat=False))
