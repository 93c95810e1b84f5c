"""Foreign keys: the keys of one table, looked up in those of another."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from cartage_core.config.package.table_schema import ForeignKey, Schema
from cartage_core.errors import CartageError, suggest
from cartage_core.validation.column import ColumnChecker
from cartage_core.validation.declarations import source_names
from cartage_core.validation.findings import Finding
from cartage_core.validation.keys import KeySet, fingerprints


class ReferenceChecker:
    """Reads `frames`, the referenced table with the schema `referenced`, when it is made."""

    def __init__(self, key: ForeignKey, schema: Schema, referenced: Schema, frames: Iterable[pl.DataFrame]) -> None:
        self._own = _Key(schema, source_names(schema, key.fields))
        target = _Key(referenced, referenced_names(key, referenced))
        table = f"'{key.reference.resource}'" if key.reference.resource else "this table"
        self._problem = f"has no match in {', '.join(target.names)} of {table}"
        self._known = KeySet()
        for frame in frames:
            self._known.add(target.of(frame))

    def check(self, frame: pl.DataFrame) -> list[Finding]:
        rows = self._known.lacks(self._own.of(frame))
        return [Finding("foreign-key", self._own.names, self._problem, rows)] if len(rows) else []


def referenced_names(key: ForeignKey, referenced: Schema) -> tuple[str, ...]:
    names, known = source_names(referenced, key.reference.fields), [field.name for field in referenced.fields]
    for name in names:
        if name not in known:
            problem = f"this foreign key refers to '{name}', which is not a field there"
            raise CartageError(problem, suggest(name, known), location=key.at("reference", "fields"))
    return names


class _Key:
    def __init__(self, schema: Schema, names: tuple[str, ...]) -> None:
        self.names = names
        self._fields = [next(field for field in schema.fields if field.name == name) for name in names]
        self._checkers = [ColumnChecker(field, schema.missing_values_of(field)) for field in self._fields]

    def of(self, frame: pl.DataFrame) -> pl.Series:
        pairs = zip(self.names, self._checkers, strict=True)
        return fingerprints(self._fields, [checker.check(frame[name], spell=True).text for name, checker in pairs])
