"""JSON Lines: one object on each line. In a pipeline, values keep their JSON types."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterator
from itertools import chain
from typing import Any

from cartage_core.config.yaml.yaml_file import MAX_DEPTH
from cartage_core.records import Batch, Record
from cartage_core.results import Reject
from cartage_core.tables.detect.header import respell
from cartage_core.tables.file import TableFile, check_start, open_text
from cartage_core.tables.grid import read_items
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.limits import check_width
from cartage_core.tables.readers.json import parse_json

_BATCH_SIZE = 2**20
_BATCH_LINES = 5_000
_TOO_DEEP = f"the line is nested more than {MAX_DEPTH} levels deep"


def read_jsonlines(file: TableFile, layout: Layout) -> InputTable:
    """The columns are the keys of the first records. Later ones may have others."""
    with open_text(file, layout.encoding) as text:
        if layout.in_package:
            items = [parse_json(line, file, before) for before, line in enumerate(text) if line.strip()]
            return read_items(items, file.name, layout)
        first = next((line for line in text if line.strip()), "")
    check_start(first, file, layout.encoding)
    if first.lstrip().startswith("[") or first.strip() == "{":
        hint = "Write one object on each line, for example with: jq -c '.[]'"
        raise file.error("unreadable_file", "this is a JSON document, not JSON Lines", hint, 1)
    start = next(_batches(file, layout), Batch.of([]))
    columns = dict.fromkeys(name for row in start.origin.data for name in row)
    return InputTable(list(columns), [], lambda: _batches(file, layout))


def _batches(file: TableFile, layout: Layout) -> Generator[Batch]:
    with open_text(file, layout.encoding) as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
        while (batch := _next_batch(lines, file, layout)) is not None:
            yield batch


def _next_batch(lines: Iterator[tuple[int, str]], file: TableFile, layout: Layout) -> Batch | None:
    records: dict[int, Record] = {}
    faults, size = [], 0
    spellings: dict[tuple[str, ...], list[str]] = {}
    for number, line in lines:
        try:
            record = _record(line)
            check_width(len(record), file.at(number))
            if layout.expected:
                keys = tuple(record)
                names = spellings.get(keys) or spellings.setdefault(keys, respell(list(keys), layout.expected))
                record = _object(list(zip(names, record.values(), strict=True)))
            records[number] = record
        except ValueError as error:
            cause, source, original = str(error), f"{file.name}:{number}", {"_extra_line": line.rstrip("\r\n")}
            faults.append(Reject("source", cause, source, code="malformed_line", original=original, cause=cause))
        size += len(line)
        if size > _BATCH_SIZE or len(records) + len(faults) >= _BATCH_LINES:
            break
    return Batch.of(list(records.values()), file.name, list(records), faults=faults) if size else None


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("an object has the same key twice")
    return record


# orjson would be quicker, but turns long integers into floats and lets the last of two equal keys win.
_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _record(line: str) -> Record:
    try:
        record = _DECODER.decode(line)
        if "\\ud" in line or "\\uD" in line:  # half a surrogate pair is not text, and nothing could write it
            json.dumps(record, ensure_ascii=False).encode()
    except (json.JSONDecodeError, UnicodeError):
        raise ValueError("the line is not valid JSON") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if not isinstance(record, dict):
        raise ValueError("the line is not a JSON object")
    if line.count("[") + line.count("{") > MAX_DEPTH and _too_deep(record):
        raise ValueError(_TOO_DEEP)
    return record


def _too_deep(record: Record) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_DEPTH):
        inner = chain.from_iterable(one.values() if isinstance(one, dict) else one for one in level)
        level = [item for item in inner if isinstance(item, dict | list)]
    return bool(level)
