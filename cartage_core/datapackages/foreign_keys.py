"""Check the foreign keys between the tables of a package."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import polars as pl

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.config.package.table_schema import ForeignKey, Schema
from cartage_core.datapackages.contents import Contents
from cartage_core.errors import CartageError, suggest
from cartage_core.validation.column import ColumnChecker
from cartage_core.validation.declarations import source_names
from cartage_core.validation.keys import KeySet, fingerprints
from cartage_core.validation.report import ErrorCounts, RowFinding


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

    def check(self, frame: pl.DataFrame) -> list[RowFinding]:
        rows = self._known.lacks(self._own.of(frame))
        return [RowFinding("foreign-key", self._own.names, self._problem, rows)] if len(rows) else []


def referenced_names(key: ForeignKey, referenced: Schema) -> tuple[str, ...]:
    names, known = source_names(referenced, key.reference.fields), [field.name for field in referenced.fields]
    for name in names:
        if name not in known:
            problem = f"this foreign key refers to '{name}', which is not a field there"
            hint = suggest(name, known)
            raise CartageError(problem, hint, location=key.at("reference", "fields"), code="unknown_name")
    return names


class _Key:
    def __init__(self, schema: Schema, names: tuple[str, ...]) -> None:
        self.names = names
        self._fields = [next(field for field in schema.fields if field.name == name) for name in names]
        self._checkers = [ColumnChecker(field, schema.missing_values_of(field)) for field in self._fields]

    def of(self, frame: pl.DataFrame) -> pl.Series:
        pairs = zip(self.names, self._checkers, strict=True)
        return fingerprints(self._fields, [checker.check(frame[name], spell=True).text for name, checker in pairs])


def referenced_resources(package: Package, resource: Resource) -> Iterable[Resource]:
    """One for each foreign key."""
    known = {other.name: other for other in package.resources}
    for key in resource.table_schema.foreign_keys if resource.table_schema else ():
        name = key.reference.resource or resource.name
        if name not in known:
            problem = f"this foreign key refers to '{name}', which is not a resource"
            hint = suggest(name, known)
            raise CartageError(problem, hint, location=key.at("reference", "resource"), code="unknown_name")
        yield known[name]


def check_references(own: Contents, others: Mapping[str, Contents], errors: ErrorCounts) -> None:
    """Check the foreign keys that lead to `own` itself or to one of `others`."""
    schema = own.resource.table_schema
    if schema is None or not schema.foreign_keys:
        return
    table, checkers = own.table(), list[ReferenceChecker]()
    for key in schema.foreign_keys:
        other = own if key.reference.resource in ("", own.resource.name) else others.get(key.reference.resource)
        if other is not None and set(source_names(schema, key.fields)) <= set(table.columns):
            checkers += _reference_checker(key, schema, other)
    for batch in table.batches() if checkers else ():
        errors.add_findings([finding for checker in checkers for finding in checker.check(batch.frame)], batch)


def _reference_checker(key: ForeignKey, schema: Schema, other: Contents) -> list[ReferenceChecker]:
    """None where the referenced table lacks the column, which is an error of that table."""
    table = other.table()
    untyped = Schema.model_validate({"fields": [{"name": name} for name in table.columns]})
    referenced = other.resource.table_schema or untyped
    if not set(referenced_names(key, referenced)) <= set(table.columns):
        return []
    return [ReferenceChecker(key, schema, referenced, (batch.frame for batch in table.batches()))]
