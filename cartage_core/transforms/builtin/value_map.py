"""The map of a `lookup` step, from wherever it is kept. Errors quote no cell: it may be a map of personal data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from cartage_core.config.project.steps import Lookup
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.sources import Source
from cartage_core.errors import CartageError, Location, suggest
from cartage_core.records import Batch
from cartage_core.tables.cells import LIKE_THOUSANDS
from cartage_core.tables.formats import has_numbers_as_text
from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.read import read_table
from cartage_core.tables.tolerance import ignoring
from cartage_core.transforms.builtin.fields import matching, quoted, text_of

Key = tuple[str, ...]
Results = tuple[str | None, ...]


class ValueMap:
    """Keys with their results, one for each field that the lookup writes. `numbers` are for `Batch.looked_up`."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self.entries: dict[Key, Results] = {}
        self.numbers: set[str] = set()

    def compared(self, keys: Sequence[Key]) -> Sequence[Key]:
        """The keys as they stand in `entries`: without the differences that the lookup ignores."""
        if not self._lookup.ignore or not keys:
            return keys
        return pl.DataFrame(keys, orient="row").select(ignoring(pl.all(), self._lookup.ignore)).rows()

    @classmethod
    def inline(cls, lookup: Lookup) -> ValueMap:
        made, values = cls(lookup), lookup.values or {}
        if (at := made._add([(old,) for old in values], [(new,) for new in values.values()])) is not None:
            raise made._collision("entry", lookup.at("values", list(values)[at]))
        return made

    @classmethod
    def of_file(cls, lookup: Lookup, root: Path) -> ValueMap:
        name = lookup.file or ""
        if not (root / name).is_file():
            hint = "The path is relative to the project."
            raise CartageError(f"there is no file '{name}'", hint, location=lookup.at("file"))
        options = parse(ReadOptions, lookup.read, "a lookup's file", lookup.at("read"))
        table = read_table(root / name, name, options, expected=[*lookup.from_, *lookup.columns])
        return cls._of_rows(lookup, table.batches(), _columns(lookup, table.columns, name))

    @classmethod
    def of_source(cls, lookup: Lookup, source: Source) -> ValueMap:
        source.expect([*lookup.from_, *lookup.columns])
        made = cls._of_rows(lookup, source.read({}), None)
        if not made.entries:  # every record would be rejected, or would get the default
            hint = "Check its options, and that the map is there in this environment."
            raise CartageError("the lookup's source has no entry", hint, location=lookup.at("source"))
        return made

    @classmethod
    def of_ledger(cls, lookup: Lookup, created: Mapping[Key, Mapping[str, str]]) -> ValueMap:
        width = len(next(iter(created), lookup.field))
        if width != len(lookup.field):
            problem = f"the key of {lookup.pipeline} has {width} parts, and this lookup gives {len(lookup.field)}"
            raise CartageError(problem, "List one field for each part, in the same order.", location=lookup.at("field"))
        made = cls(lookup)
        names = _created_names(lookup, created) if created else []
        whole = {key: tuple(keys[name] for name in names) for key, keys in created.items() if set(names) <= set(keys)}
        if made._add(list(whole), list(whole.values())) is not None:
            problem = f"{lookup.pipeline} has loaded two keys that differ only in what this lookup ignores"
            raise CartageError(problem, "Ignore less.", location=lookup.at("ignore"))
        return made

    @classmethod
    def _of_rows(cls, lookup: Lookup, batches: Iterable[Batch], columns: list[str] | None) -> ValueMap:
        made, width = cls(lookup), len(lookup.field)
        for batch in batches:
            for fault in batch.faults:
                problem = fault.cause or fault.message
                raise CartageError(problem, "Correct the row.", location=Location(fault.source or ""))
            if not batch:
                continue
            name = batch.origin.unit or "the lookup's source"
            columns = columns or _columns(lookup, batch.fields, name)
            spelt = [_spelt(lookup, one, batch.fields, name) for one in columns] if batch.is_columnar else columns
            keys = list(zip(*(text_of(batch, column).fill_null("") for column in spelt[:width]), strict=True))
            results = list(zip(*(text_of(batch, column).fill_null("") for column in spelt[width:]), strict=True))
            if (at := made._add(keys, results)) is not None:
                raise made._collision("row", Location(line) if (line := batch.source(at)) else lookup.at("source"))
            if has_numbers_as_text(batch.origin.format):
                texts = {text for row in results for text in row}
                made.numbers |= {text for text in texts if re.match(LIKE_THOUSANDS, text) and text[-1] != "0"}
        # A row without any result is one that nobody has filled in.
        made.entries = {key: results for key, results in made.entries.items() if any(results)}
        return made

    def _add(self, keys: Sequence[Key], results: Sequence[Results]) -> int | None:
        """The index of the first entry that contradicts an earlier one, if any does."""
        for at, (key, result) in enumerate(zip(self.compared(keys), results, strict=True)):
            if self.entries.setdefault(key, result) != result:
                return at
        return None

    def _collision(self, what: str, location: Location | None) -> CartageError:
        problem = f"this {what} maps a value that an earlier {what} maps to something else"
        if ignored := ", ".join(self._lookup.ignore):
            return CartageError(
                f"{problem}, ignoring {ignored}", "Keep one of them, or ignore less.", location=location
            )
        return CartageError(problem, "Keep one of them.", location=location)


def _created_names(lookup: Lookup, created: Mapping[Key, Mapping[str, str]]) -> list[str]:
    names = list(dict.fromkeys(name for keys in created.values() for name in keys))
    if not lookup.columns and len(names) == 1:
        return names
    found = {wanted: matching(wanted, names, lookup.at("to")) for wanted in lookup.columns}
    if not found or None in found.values():
        problem = f"{lookup.pipeline} created the keys {quoted(names) or '(none)'}, and 'to' must name one"
        wrong = next((wanted for wanted, name in found.items() if name is None), None)
        raise CartageError(problem, suggest(wrong, names), location=lookup.at("to"))
    return list(filter(None, found.values()))


def _columns(lookup: Lookup, present: list[str], name: str) -> list[str]:
    """The key's columns, then those of the results. By default they are the first of the table."""
    results = [_spelt(lookup, column, present, name) for column in lookup.columns]
    keys = [_spelt(lookup, column, present, name) for column in lookup.from_]
    keys = keys or [column for column in present if column not in results][: len(lookup.field)]
    results = results or [column for column in present if column not in keys][:1]
    if lookup.source and len(present) == len(lookup.field) == 1:  # a list of the values that are allowed
        return present * 2
    if len(keys) < len(lookup.field) or not results:
        hint = "It needs a header, a column for each field, and one for the new value."
        location = lookup.at("file" if lookup.file else "source")
        raise CartageError(f"{name} has too few columns for this lookup", hint, location=location)
    return [*keys, *results]


def _spelt(lookup: Lookup, column: str, present: list[str], name: str) -> str:
    location = lookup.at("to" if column in lookup.columns else "from")
    if (found := matching(column, present, location)) is None:
        problem = f"{name} has no column '{column}'"
        raise CartageError(problem, suggest(column, present), location=location, code="missing_field")
    return found
