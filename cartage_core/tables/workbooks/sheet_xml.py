"""The cell elements in the XML of an xlsx sheet, a block of rows at a time.

Sheets as Excel and most libraries write them are cut up by a pattern, many times as fast as a parser would. At the
first block that has a cell in any other form, a parser takes over, and spells each cell in the usual form.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Generator
from contextlib import closing
from functools import lru_cache
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polars as pl

from cartage_core.tables.ahead import ahead
from cartage_core.tables.workbooks.archive import local_name
from cartage_core.tables.workbooks.book import column_letters, column_number

_BLOCK_SIZE = 4 * 2**20
_FIRST_BLOCK_SIZE = 2**18
"""Small, since the header is all that is wanted of the first reading."""

_END = b"</sheetData>"
_CELL_START = '<c r="'
_USUAL_CELL = (
    r'^[A-Z]{1,3}[0-9]{1,10}"(?: [a-z]+="[0-9A-Za-z]*")*>'
    r"(?:<f(?: [^<>]*)?(?:/>|>[^<]*</f>))?"
    r'(?:<v ?/>|<v(?: xml:space="preserve")?>[^<]*</v>|<is>(?s:.*?)</is>)?</c>'
)
"""What follows `_CELL_START`."""

_INNER = r"(?s)<(?:is|v(?: [^/>]+)?)>(.*)</(?:is|v)></c>"
_SIGNS_OF_CONTENT = b"vfS"
"""A cell that holds something has `<v>`, `<f>` or `inlineStr`. One letter is found far more quickly than a tag."""

_ADDRESS = re.compile(r"\$?([A-Za-z]{1,3})\$?([0-9]+)")


def cell_elements(open_sheet: Callable[[], IO[bytes]]) -> Generator[pl.DataFrame]:
    """The cells that are not `<c/>`: `row`, `column`, other `attributes`, `is_formula`, and what is `stored`."""
    done = 0
    # Each block is put into a list, as `ahead` would take a None for the end.
    with open_sheet() as stream, closing(ahead(_matched(stream), lambda elements: [elements])) as blocks:
        for (elements,) in blocks:
            if elements is None:
                break
            if len(elements):
                cells = _split(elements)
                done = cells["row"][-1]
                yield cells
        else:
            return
    with open_sheet() as stream:
        yield from map(_split, _parsed(stream, done))


def _matched(stream: IO[bytes]) -> Generator[pl.Series | None]:
    """Ends with None if there is more than the pattern can tell."""
    head, opened, rest = stream.read(_FIRST_BLOCK_SIZE).partition(b"<sheetData>")
    declared = re.search(rb"""encoding=["']([\w-]+)""", head[:100])
    if not opened or b"<!" in head or (declared and declared[1].lower() != b"utf-8"):
        yield None
        return
    while (end := rest.find(_END, cut := max(rest.rfind(b"<row "), 0))) < 0:
        yield _usual_cells(rest[:cut])
        more = stream.read(_BLOCK_SIZE)
        if not more or len(rest) - cut > _BLOCK_SIZE:
            yield None
            return
        rest = rest[cut:] + more
    yield _usual_cells(rest[:end])
    while stream.read(_BLOCK_SIZE):  # the checksum is tested at the end
        pass


def _usual_cells(rows: bytes) -> pl.Series | None:
    """None unless the pattern finds every cell that has an end tag."""
    if not any(letter in rows for letter in _SIGNS_OF_CONTENT):
        return pl.Series([], dtype=pl.String)
    if b":c>" in rows or (b"!" in rows and b"<!" in rows):  # cells with a prefix, comments and CDATA
        return None
    pieces = pl.Series([rows]).cast(pl.String).str.split(_CELL_START)[0]
    elements = pieces.filter(pieces.str.contains(_USUAL_CELL))
    return elements if len(elements) == rows.count(b"</c") else None


def _split(elements: pl.Series) -> pl.DataFrame:
    """Each is in the usual form."""
    tags, opened, values = elements.str.split_exact(">", 2).struct.unnest()
    addresses, attributes = tags.str.splitn('"', 2).struct.unnest()
    stored = values.str.strip_suffix("</v")
    if len(others := (opened != "<v").arg_true()):
        stored.scatter(others, elements.gather(others).str.extract(_INNER).fill_null(""))
    rows, columns = _places(addresses)
    is_formula = opened.str.starts_with("<f")
    return pl.DataFrame(
        {"row": rows, "column": columns, "attributes": attributes, "is_formula": is_formula, "stored": stored}
    )


def _places(addresses: pl.Series, before: pl.Series | int = 0) -> tuple[pl.Series, pl.Series]:
    """The rows and the columns, a letter at a time: to cut at a fixed place is much quicker than to find a digit."""
    columns = addresses.str.head(1).str.to_integer(base=36) - (int("A", 36) - 1) + before * 26
    rest = addresses.str.slice(1)
    rows = rest.cast(pl.Int64, strict=False)
    if len(longer := rows.is_null().arg_true()):
        their_rows, their_columns = _places(rest.gather(longer), columns.gather(longer))
        return rows.scatter(longer, their_rows), columns.scatter(longer, their_columns)
    return rows, columns


def _parsed(stream: IO[bytes], after: int) -> Generator[pl.Series]:
    """A row or a cell that has no address follows the one before it."""
    elements: list[str] = []
    line = size = 0
    for _, row in ElementTree.iterparse(stream):
        if _name(row.tag) != "row":
            continue
        line, column = int(float(row.get("r") or line + 1)), 0
        for cell in row.iterfind("{*}c"):
            address = _ADDRESS.fullmatch(cell.get("r", ""))
            line, column = (int(address[2]), column_number(address[1].upper())) if address else (line, column + 1)
            if len(cell) and line > after:
                elements.append(_in_usual_form(cell, f"{column_letters(column)}{line}"))
                size += len(elements[-1])
        row.clear()
        if size > _BLOCK_SIZE:
            yield pl.Series(elements, dtype=pl.String)
            elements, size = [], 0
    yield pl.Series(elements, dtype=pl.String)


_name = lru_cache(256)(local_name)


def _in_usual_form(cell: Element, address: str) -> str:
    parts = {_name(part.tag): part for part in cell}
    content = "<f/>" if "f" in parts else ""
    if "is" in parts:
        runs = [*parts["is"].iterfind("{*}t"), *parts["is"].iterfind("{*}r/{*}t")]
        content += f"<is><t>{_escaped(''.join(run.text or '' for run in runs))}</t></is>"
    elif "v" in parts:
        content += f"<v>{_escaped(parts['v'].text or '')}</v>"
    style, kind = (re.sub(r"[^0-9A-Za-z]", "", cell.get(name, "")) for name in "st")
    return f'{address}" s="{style}" t="{kind}">{content}</c>'


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")
