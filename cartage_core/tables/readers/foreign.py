"""A package's rarer inputs, with their values as text: inline data, JSON, YAML, Parquet, HTML and xls."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from decimal import Decimal
from typing import Any

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.package.publishable import jsonable
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import FatalRunError, Location
from cartage_core.tables.detect.header import Header
from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_grid
from cartage_core.tables.layout import Layout, Render, Row, Table
from cartage_core.tables.text import open_text


def read_inline(resource: Resource, layout: Layout, render: Render) -> Table:
    return _from_items(resource.data, resource.name, layout, render)


def read_foreign(resource: Resource, file: TableFile, kind: str, layout: Layout, render: Render) -> Table:
    if kind in ("parquet", "pq"):
        return _from_parquet(file, layout, render)
    items: Any
    if kind in ("jsonl", "ndjson"):
        with open_text(file, layout.encoding) as text:
            items = [_json(line, file, before) for before, line in enumerate(text) if line.strip()]
    elif kind in ("json", "yaml", "yml"):
        items = _json(_text(file, layout), file) if kind == "json" else jsonable(read_yaml(file.path, file.name))
        holder = _control(resource, "json" if kind == "json" else "yaml").get("property")
        for key in str(holder).split(".") if holder else ():
            items = items.get(key) if isinstance(items, dict) else None
    else:
        items = _through_frictionless(resource, file, "html" if kind == "htm" else kind, layout)
    return _from_items(items, file.name, layout, render)


def _from_items(items: Any, name: str, layout: Layout, render: Render) -> Table:
    """Rows as lists, or as mappings. Every key becomes a column, so that no value is dropped unseen."""
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        keys = list(dict.fromkeys(key for item in items for key in item))
        known = {key.strip().casefold() for key in keys}
        keys += [field for field in layout.expected if field.strip().casefold() not in known]
        items = [keys, *([item.get(key) for key in keys] for item in items)]
        layout = replace(layout, header_rows=(1,))
    if not isinstance(items, list) or not all(isinstance(item, list) for item in items):
        hint = "Give a list of rows, each a list or each a mapping. 'dialect.json.property' can name where it is."
        raise FatalRunError("the data is not a table", hint, location=Location(name))
    return _from_values(lambda: items, name, layout, render)


def _from_values(rows: Callable[[], Iterable[Iterable[Any]]], name: str, layout: Layout, render: Render) -> Table:
    def as_text(header: Header | None) -> Iterator[Row]:
        names = dict(enumerate(header.names if header else []))
        for number, row in enumerate(rows(), 1):
            yield number, ["" if value is None else render(value, "", names.get(at)) for at, value in enumerate(row)]

    return read_grid(lambda header: nullcontext(as_text(header)), name, layout)


def _from_parquet(file: TableFile, layout: Layout, render: Render) -> Table:
    from cartage_core.tables.readers.parquet import read_parquet

    table = read_parquet(file, layout)

    def rows() -> Iterator[Iterable[Any]]:
        yield table.columns
        for batch in table.batches():
            yield from batch.frame.iter_rows()

    return _from_values(rows, file.name, replace(layout, header_rows=(1,)), render)


def _text(file: TableFile, layout: Layout) -> str:
    with open_text(file, layout.encoding) as text:
        return text.rest()


def _json(text: str, file: TableFile, lines_before: int = 0) -> Any:
    try:
        return json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError) as error:
        line = lines_before + (error.lineno if isinstance(error, json.JSONDecodeError) else 1)
        raise FatalRunError("not valid JSON", "Correct it, or check 'format'.", location=file.at(line)) from None


def _control(resource: Resource, name: str) -> dict[str, Any]:
    declared = resource.dialect.descriptor().get(name)
    return declared if isinstance(declared, dict) else {}


def _through_frictionless(resource: Resource, file: TableFile, kind: str, layout: Layout) -> list[list[Any]]:
    """It gets bytes, so that paths, compression and decoding stay ours."""
    from frictionless import Dialect, system
    from frictionless.resources import TableResource

    with file.open() as stream:
        content = _text(file, layout).encode() if kind == "html" else stream.read()
    control = "excel" if kind == "xls" else kind
    try:
        dialect = Dialect.from_descriptor({control: _control(resource, control)})
        source = TableResource(data=content, scheme="buffer", format=kind, encoding="utf-8", dialect=dialect)
        with system.create_parser(source) as parser:
            rows = [list(cells) for cells in parser.cell_stream]
    except Exception:  # its parsers pass on the errors of their libraries, which may quote cells
        rows = []
    if not rows:
        hint = "Check 'format' and the dialect, or save it as csv or xlsx."
        raise FatalRunError(f"no table can be read from it as {kind}", hint, location=file.at())
    return rows
