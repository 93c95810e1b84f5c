"""JSON Lines: one object on each line. In a pipeline, values keep their JSON types."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterable, Iterator

from cartage_core.records import Batch, Record
from cartage_core.tables.file import BOM, TableFile, check_start, open_text
from cartage_core.tables.grid import read_items
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.limits import check_width
from cartage_core.tables.readers.json import BATCH_RECORDS, BadJson, KeySpeller, decode, malformed, parse_json

_BATCH_SIZE = 2**20


def read_jsonlines(file: TableFile, layout: Layout) -> InputTable:
    """The columns are the keys of the first records. Later ones may have others."""
    with open_text(file, layout.encoding) as text:
        if layout.in_package:
            items = [parse_json(line, file, layout, number - 1) for number, line in _numbered(text)]
            return read_items(items, file.name, layout)
        first = next((line for line in text if line.strip()), "")
    check_start(first, file, layout.encoding)
    if first.lstrip().startswith("[") or first.strip() == "{":
        raise file.error("unreadable_file", "this is a JSON document, not JSON Lines", "Set 'format' to json.", 1)
    start = next(_batches(file, layout), Batch.of([]))
    columns = dict.fromkeys(name for row in start.origin.data for name in row)
    return InputTable(list(columns), [], lambda: _batches(file, layout))


def _batches(file: TableFile, layout: Layout) -> Generator[Batch]:
    with open_text(file, layout.encoding) as text:
        lines = _numbered(text)
        while (batch := _next_batch(lines, file, KeySpeller(layout))) is not None:
            yield batch


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    unmarked = (line.removeprefix(BOM) for line in lines)
    return ((number, line) for number, line in enumerate(unmarked, 1) if line.strip())


def _next_batch(lines: Iterator[tuple[int, str]], file: TableFile, speller: KeySpeller) -> Batch | None:
    records: dict[int, Record] = {}
    faults, size = [], 0
    for number, line in lines:
        try:
            records[number] = speller.record(decode(line, "the line"), "the line")
            check_width(len(records[number]), file.at(number))
        except (json.JSONDecodeError, BadJson) as error:
            cause = str(error) if isinstance(error, BadJson) else "the line is not valid JSON"
            faults.append(malformed(cause, f"{file.name}:{number}", line.rstrip("\r\n")))
        size += len(line)
        if size > _BATCH_SIZE or len(records) + len(faults) >= BATCH_RECORDS:
            break
    return Batch.of(list(records.values()), file.name, list(records), faults=faults) if size else None
