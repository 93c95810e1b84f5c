"""Check the foreign keys between the tables of a package."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.config.package.table_schema import ForeignKey, Schema
from cartage_core.datapackages.contents import Contents
from cartage_core.errors import CartageError, suggest
from cartage_core.validation.declarations import source_names
from cartage_core.validation.references import ReferenceChecker, referenced_names
from cartage_core.validation.tally import Tally


def referenced_resources(package: Package, resource: Resource) -> Iterable[Resource]:
    """One for each foreign key."""
    known = {other.name: other for other in package.resources}
    for key in resource.table_schema.foreign_keys if resource.table_schema else ():
        name = key.reference.resource or resource.name
        if name not in known:
            problem = f"this foreign key refers to '{name}', which is not a resource"
            raise CartageError(problem, suggest(name, known), location=key.at("reference", "resource"))
        yield known[name]


def check_references(own: Contents, others: Mapping[str, Contents], tally: Tally) -> None:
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
        tally.add_findings([finding for checker in checkers for finding in checker.check(batch.frame)], batch)


def _reference_checker(key: ForeignKey, schema: Schema, other: Contents) -> list[ReferenceChecker]:
    """None where the referenced table lacks the column, which is an error of that table."""
    table = other.table()
    untyped = Schema.model_validate({"fields": [{"name": name} for name in table.columns]})
    referenced = other.resource.table_schema or untyped
    if not set(referenced_names(key, referenced)) <= set(table.columns):
        return []
    return [ReferenceChecker(key, schema, referenced, (batch.frame for batch in table.batches()))]
