"""`lookup`: replace values by a map that is inline, in a table file, or in another pipeline's ledger."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import polars as pl

from cartage_core.config.project.steps import Lookup, StepSpec
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.errors import CartageError, Location, suggest
from cartage_core.records import Batch
from cartage_core.state.hashing import key_text
from cartage_core.tables.cells import LIKE_THOUSANDS
from cartage_core.tables.formats import has_numbers_as_text
from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.read import read_table
from cartage_core.transforms.builtin.fields import Fields, matching, quoted, rejecting, text_of, with_cells
from cartage_core.validation.stats import file_hash

Key = tuple[str, ...]
ValueMap = dict[Key, str | None]

LISTED = 1000
"""How many unmapped values the summary lists."""


class ApplyLookup(Step):
    """The `lookup` step.

    Values are compared as text, exactly. An empty one stays empty, unless the map has an entry for it.
    """

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        assert spec.lookup is not None
        self._lookup, self._context, self._fields = spec.lookup, context, Fields(spec, context)
        self._unmapped: Counter[Key] = Counter()
        self._declared: ValueMap = {(old,): new for old, new in (spec.lookup.values or {}).items()}
        self._numbers: frozenset[str] = frozenset()
        if spec.lookup.file:
            self._declared, self._numbers = _file_map(spec.lookup, context.root)
            context.has_read("lookup", spec.lookup.file, file_hash([context.root / spec.lookup.file]))

    def apply(self, batch: Batch) -> StepResult:
        lookup = self._lookup
        found = self._fields.find(batch, lookup.field, "field")
        parts = pl.DataFrame({str(at): text_of(batch, found[name]) for at, name in enumerate(lookup.field)})
        answers = parts.join(self._answers(parts), parts.columns, "left", nulls_equal=True, maintain_order="left")
        target = matching(lookup.target, batch.fields, lookup.at("target")) if lookup.target else None
        after = with_cells(batch, [answers["result"].alias(target or lookup.target or found[lookup.field[0]])])
        after.looked_up |= self._numbers
        if lookup.has_default or lookup.unmapped == "keep":
            return StepResult(after)
        rows, cause = answers["unmapped"].arg_true(), f"{quoted(lookup.field)} {self._lacks}"
        messages = (f"{self._fields.quote(lookup.field, key)} {self._lacks}" for key in parts[rows].iter_rows())
        return rejecting(
            batch, after, "unmapped", {at: (message, cause) for at, message in zip(rows, messages, strict=True)}
        )

    def summary(self) -> list[str]:
        if not self._unmapped:
            return []
        line = f"unmapped values of {quoted(self._lookup.field)}"
        if self._fields.is_withheld(self._lookup.field):
            return [f"{line}: {len(self._unmapped):,}, not listed because the field is anonymized"]
        listed = [f"{'/'.join(map(repr, key))} ({count:,})" for key, count in self._unmapped.most_common(LISTED)]
        more = f" and {len(self._unmapped) - LISTED:,} more" if len(self._unmapped) > LISTED else ""
        return [f"{line}: {', '.join(listed)}{more}"]

    @cached_property
    def _map(self) -> ValueMap:
        """Another pipeline's ledger is read only once data flows, so that `validate` passes before that one has run."""
        name = self._lookup.pipeline
        return _created_map(self._lookup, self._context.created_keys(name)) if name else self._declared

    @property
    def _lacks(self) -> str:
        name = self._lookup.pipeline
        return f"was not loaded by {name}" if name else f"is not in {self._lookup.file or 'the lookup'}"

    def _answers(self, parts: pl.DataFrame) -> pl.DataFrame:
        distinct = parts.group_by(parts.columns, maintain_order=True).len()
        answers = [self._answer(row, count) for *row, count in distinct.iter_rows()]
        return distinct.hstack(pl.DataFrame(answers, {"result": pl.String, "unmapped": pl.Boolean}, orient="row"))

    def _answer(self, row: list[str | None], count: int) -> tuple[str | None, bool]:
        key = tuple(map(key_text, row)) if self._lookup.pipeline else tuple(part or "" for part in row)
        if key in self._map:
            return self._map[key], False
        if not any(key):
            return row[0], False
        self._unmapped[key] += count
        return self._lookup.default if self._lookup.has_default else row[0], True


def _file_map(lookup: Lookup, root: Path) -> tuple[ValueMap, frozenset[str]]:
    """The map, and its values for `Batch.looked_up`. Errors quote no cell: the map may be one of personal data."""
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
    filled = {key: value for key, value in values.items() if value}  # an empty cell is one that nobody has filled in
    numbers = filled.values() if has_numbers_as_text(table.format) else ()
    return dict(filled), frozenset(text for text in numbers if re.match(LIKE_THOUSANDS, text) and text[-1] != "0")


def _created_map(lookup: Lookup, created: Mapping[Key, Mapping[str, str]]) -> ValueMap:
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
            raise CartageError(
                f"{lookup.file} has no column '{column}'",
                suggest(column, present),
                location=location,
                code="missing_field",
            )
    if len(keys) < len(lookup.field) or not value:
        hint = "It needs a header, a column for each field, and one for the new value."
        raise CartageError(f"{lookup.file} has too few columns for this lookup", hint, location=lookup.at("file"))
    return [*keys, *value]


def _entries(batch: Batch, columns: list[str]) -> Iterator[tuple[int, Key, str | None]]:
    for fault in batch.faults:
        raise CartageError(fault.cause or fault.message, "Correct the row.", location=Location(fault.source or ""))
    for at, (*key, value) in enumerate(zip(*(text_of(batch, column) for column in columns), strict=True)):
        yield at, tuple(part or "" for part in key), value
