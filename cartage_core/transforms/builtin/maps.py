"""Where a lookup's map comes from: a table file, or another pipeline's ledger."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from cartage_core.config.project.steps import Lookup
from cartage_core.config.yaml.model import parse
from cartage_core.errors import CartageError, Location, suggest
from cartage_core.records import Batch
from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.read import read_table
from cartage_core.transforms.builtin.cells import text_of
from cartage_core.transforms.builtin.fields import matching, quoted

Key = tuple[str, ...]
ValueMap = dict[Key, str | None]


def file_map(lookup: Lookup, root: Path) -> ValueMap:
    """Errors give a line and quote no cell: the map may be one of personal data."""
    name = lookup.file or ""
    if not (root / name).is_file():
        hint = "The path is relative to the project."
        raise CartageError(f"there is no file '{name}'", hint, location=lookup.at("file"))
    options = parse(ReadOptions, lookup.read, "a lookup's file", lookup.at("read"))
    table = read_table(root / name, name, options, expected=[*lookup.from_, *filter(None, [lookup.to])])
    columns = _columns(lookup, table.columns)
    values: ValueMap = {}
    for batch in table.batches():
        for at, key, value in _entries(batch, columns):
            if values.setdefault(key, value) != value:
                problem = "this row maps a value that an earlier row maps to something else"
                raise CartageError(problem, "Keep one of them.", location=Location(batch.source(at) or name))
    return {key: value for key, value in values.items() if value}  # an empty cell is one that nobody has filled in yet


def created_map(lookup: Lookup, created: Mapping[Key, Mapping[str, str]]) -> ValueMap:
    width = len(next(iter(created), lookup.field))
    if width != len(lookup.field):
        problem = f"the key of {lookup.pipeline} has {width} parts, and this lookup gives {len(lookup.field)}"
        raise CartageError(problem, "List one field for each part, in the same order.", location=lookup.at("field"))
    names = list(dict.fromkeys(name for keys in created.values() for name in keys))
    name = matching(lookup.to, names, lookup.at("to")) if lookup.to else names[0] if len(names) == 1 else None
    if name is None and created:
        problem = f"{lookup.pipeline} created the keys {quoted(names) or '(none)'}, and 'to' must name one"
        raise CartageError(problem, suggest(lookup.to, names), location=lookup.at("to"))
    return {key: keys[name] for key, keys in created.items() if name and name in keys}


def _columns(lookup: Lookup, present: list[str]) -> list[str]:
    """The key's columns, then the value's. By default they are the first of the file."""
    keys = list(lookup.from_) or [column for column in present if column != lookup.to][: len(lookup.field)]
    value = [lookup.to] if lookup.to else [column for column in present if column not in keys][:1]
    for column in [*keys, *value]:
        if column not in present:
            location = lookup.at("to" if column == lookup.to else "from")
            raise CartageError(f"{lookup.file} has no column '{column}'", suggest(column, present), location=location)
    if len(keys) < len(lookup.field) or not value:
        hint = "It needs a header, a column for each field, and one for the new value."
        raise CartageError(f"{lookup.file} has too few columns for this lookup", hint, location=lookup.at("file"))
    return [*keys, *value]


def _entries(batch: Batch, columns: list[str]) -> Iterator[tuple[int, Key, str | None]]:
    for fault in batch.faults:
        raise CartageError(fault.cause or fault.message, "Correct the row.", location=Location(fault.source or ""))
    for at, (*key, value) in enumerate(zip(*(text_of(batch, column) for column in columns), strict=True)):
        yield at, tuple(part or "" for part in key), value
