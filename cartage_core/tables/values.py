"""Rows of typed values, read as text: what packages make of inline data and of formats that are not text cells."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from cartage_core.errors import FatalRunError, Location
from cartage_core.tables.detect.header import Header
from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_grid
from cartage_core.tables.layout import Layout, Row, Table


def read_document(document: Any, control: str, file: TableFile, layout: Layout) -> Table:
    """The rows that the dialect's `property` leads to. By default the document is the list of rows."""
    holder = layout.control(control).get("property")
    if holder:
        for key in str(holder).split("."):
            document = document.get(key) if isinstance(document, dict) else None
    return read_items(document, file.name, layout)


def read_items(items: Any, name: str, layout: Layout) -> Table:
    """Rows as lists, or as mappings. Every key becomes a column, so that no value is dropped unseen."""
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        keys = list(dict.fromkeys(key for item in items for key in item))
        known = {key.strip().casefold() for key in keys}
        keys += [field for field in layout.expected if field.strip().casefold() not in known]
        items = [keys, *([item.get(key) for key in keys] for item in items)]
        layout = replace(layout, header_rows=(1,))
    if not isinstance(items, list) or not all(isinstance(item, list) for item in items):
        hint = "Give a list of rows, each a list or each a mapping. 'dialect.json.property' can name where it is."
        raise FatalRunError("the data is not a table", hint, location=Location(name), code="needs_read_option")
    return read_values(lambda: items, name, layout)


def read_values(rows: Callable[[], Iterable[Iterable[Any]]], name: str, layout: Layout) -> Table:
    def as_text(header: Header | None) -> Iterator[Row]:
        names = dict(enumerate(header.names if header else []))
        for number, row in enumerate(rows(), 1):
            yield number, ["" if one is None else layout.render(one, "", names.get(at)) for at, one in enumerate(row)]

    return read_grid(lambda header: nullcontext(as_text(header)), name, layout)


def read_by_frictionless(content: bytes, kind: str, control: str, file: TableFile, layout: Layout) -> Table:
    """It gets bytes, so that paths, compression and decoding stay ours."""
    from frictionless import Dialect, system
    from frictionless.resources import TableResource

    try:
        dialect = Dialect.from_descriptor({control: layout.control(control)})
        source = TableResource(data=content, scheme="buffer", format=kind, encoding="utf-8", dialect=dialect)
        with system.create_parser(source) as parser:
            rows = [list(cells) for cells in parser.cell_stream]
    except Exception:  # its parsers pass on the errors of their libraries, which may quote cells
        rows = []
    if not rows:
        hint = "Check 'format' and the dialect, or save it as csv or xlsx."
        raise file.error("needs_read_option", f"no table can be read from it as {kind}", hint)
    return read_items(rows, file.name, layout)
