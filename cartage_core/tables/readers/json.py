"""A JSON document that is, or holds, a list of rows. In a pipeline, the values of objects keep their JSON types."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from cartage_core.config.yaml.yaml_file import MAX_DEPTH
from cartage_core.records import Batch, Record, in_chunks
from cartage_core.results import Reject
from cartage_core.tables.detect.header import respell
from cartage_core.tables.documents import check_size
from cartage_core.tables.file import TableFile, check_start, open_text
from cartage_core.tables.formats import GRID_OPTIONS, VALUES
from cartage_core.tables.grid import read_items
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.limits import check_width
from cartage_core.tables.long_numbers import TooManyDigits, read_decimal

BATCH_RECORDS = 5_000


class BadJson(ValueError):
    """JSON that is well formed, but that cannot be read without loss. The message quotes none of it."""


def unique_keys(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise BadJson("an object has the same key twice")
    return record


# orjson would be quicker, but turns long numbers into floats and lets the last of two equal keys win.
_TYPED = json.JSONDecoder(object_pairs_hook=unique_keys, parse_float=read_decimal)
_AS_WRITTEN = json.JSONDecoder(object_pairs_hook=unique_keys, parse_float=Decimal)


def read_json(file: TableFile, layout: Layout) -> InputTable:
    check_size(file, "Write it as JSON Lines, which has no limit.")
    with open_text(file, layout.encoding) as lines:
        text = lines.rest()
    check_start(text, file, layout.encoding)
    items = list_of_rows(parse_json(text, file, layout), "json", file, layout)
    if layout.in_package or not any(isinstance(item, dict) for item in items):
        return replace(read_items(items, file.name, layout), format=VALUES.name)
    speller = KeySpeller(layout)
    keys = dict.fromkeys(tuple(item) for item in items if isinstance(item, dict))
    columns = dict.fromkeys(chain.from_iterable(map(speller.names, keys)))
    check_width(len(columns), file.at())
    return InputTable(list(columns), [], lambda: _batches(items, file, speller))


def parse_json(text: str, file: TableFile, layout: Layout, lines_before: int = 0) -> Any:
    try:
        return decode(text, "the document", _AS_WRITTEN if layout.in_package else _TYPED)
    except json.JSONDecodeError as error:
        hint = "Correct it. If each line is one object, set 'format' to jsonl."
        raise file.error("unreadable_file", "not valid JSON", hint, lines_before + error.lineno) from None
    except BadJson as error:
        raise file.error("unreadable_file", str(error), "Correct it.", lines_before + 1) from None


def decode(text: str, what: str, decoder: json.JSONDecoder = _TYPED) -> Any:
    """The value of `text`, which messages call `what`."""
    try:
        value = decoder.decode(text)
        if text.count("[") + text.count("{") > MAX_DEPTH and _too_deep(value):
            raise RecursionError
        if "\\ud" in text or "\\uD" in text:  # half a surrogate pair is not text, and nothing could write it
            json.dumps(value, ensure_ascii=False, default=str).encode()
    except (json.JSONDecodeError, BadJson):
        raise
    except UnicodeError:
        raise BadJson(f"{what} is not valid JSON") from None
    except RecursionError:
        raise BadJson(f"{what} is nested more than {MAX_DEPTH} levels deep") from None
    except (ValueError, ArithmeticError):  # Python has the same limit for integers
        raise BadJson(str(TooManyDigits())) from None
    return value


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        inner = chain.from_iterable(one.values() if isinstance(one, dict) else one for one in level)
        level = [item for item in inner if isinstance(item, dict | list)]
    return bool(level)


def list_of_rows(document: Any, control: str, file: TableFile, layout: Layout) -> list[Any]:
    """The list that `records`, or the dialect's `property`, leads to. By default the document is the list."""
    rows, path = document, layout.records or layout.control(control).get("property")
    if path:
        for key in str(path).split("."):
            rows = rows.get(key) if isinstance(rows, dict) else None
        if rows is None and isinstance(document, dict):
            rows = document.get(path)  # a key with a dot in it
    if not isinstance(rows, list):
        problem = f"the data is not a table: there is no list at '{path}'" if path else "the data is not a table"
        hint = "It must hold a list of rows. If each line is one object, set 'format' to jsonl."
        if isinstance(document, list):
            hint = f"Remove {layout.option('records')}: the document is the list."
        elif paths := ", ".join(islice(_paths_to_lists(document), 5)):
            hint = f"Set {layout.option('records')} to the path of the list: {paths}."
        raise file.error("needs_read_option", problem, hint)
    for option in GRID_OPTIONS:
        if option in layout.particular and any(isinstance(row, dict) for row in rows):
            problem = f"{layout.option(option)} does not fit rows that name their own fields"
            raise file.error("invalid_option", problem, "Remove it.")
    return rows


def _paths_to_lists(holder: Any) -> Iterator[str]:
    if isinstance(holder, dict):
        for key, value in holder.items():
            if isinstance(value, list):
                yield str(key)
            yield from (f"{key}.{path}" for path in _paths_to_lists(value))


class KeySpeller:
    """What gives the keys of objects the spelling of the expected fields, as a header gets it."""

    def __init__(self, layout: Layout) -> None:
        self._expected = layout.expected
        self._known: dict[tuple[str, ...], list[str]] = {}

    def names(self, keys: tuple[str, ...]) -> list[str]:
        if keys not in self._known:
            self._known[keys] = respell(list(keys), self._expected) if self._expected else list(keys)
        return self._known[keys]

    def record(self, item: Any, what: str) -> Record:
        if not isinstance(item, dict):
            raise BadJson(f"{what} is not a JSON object")
        return unique_keys(list(zip(self.names(tuple(item)), item.values(), strict=True))) if self._expected else item


def malformed(cause: str, source: str, text: str) -> Reject:
    return Reject("source", cause, source, code="malformed_line", original={"_extra_line": text}, cause=cause)


def _batches(items: list[Any], file: TableFile, speller: KeySpeller) -> Generator[Batch]:
    for numbered in in_chunks(enumerate(items, 1), BATCH_RECORDS):
        records, faults = {}, []
        for number, item in numbered:
            try:
                records[number] = speller.record(item, "the item")
            except BadJson as error:
                text = json.dumps(item, ensure_ascii=False, default=str)
                faults.append(malformed(str(error), f"{file.name}:{number}", text))
        yield Batch.of(list(records.values()), file.name, list(records), faults=faults)
