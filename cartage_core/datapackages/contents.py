"""A resource together with the files that hold it now, and the checks of its table."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cartage_core.config.descriptors import Package, Resource
from cartage_core.config.schemas import ForeignKey, Schema
from cartage_core.errors import CartageError, FatalRunError, Location, suggest
from cartage_core.records import Batch
from cartage_core.tables.resources import read_resource
from cartage_core.tables.table import Table
from cartage_core.validation.declarations import source_names
from cartage_core.validation.references import ReferenceChecker, referenced_names
from cartage_core.validation.tally import Tally

_FAULT_CODES = {"the row has too many cells": "extra-cell", "the row has too few cells": "missing-cell"}


@dataclass(frozen=True)
class Contents:
    """`substitutes` stand in for the resource's parts: a download, or an output that is not in place yet."""

    resource: Resource
    folder: Path
    substitutes: Sequence[Path] | None = None

    @property
    def files(self) -> Sequence[Path]:
        return self.substitutes or [self.folder / part for part in self.resource.parts]

    @property
    def is_remote(self) -> bool:
        return any("://" in part for part in self.resource.parts)

    def require_files(self) -> None:
        if self.is_remote:
            hint = "Give it a local 'path', and fetch it with 'dpetl_extract: {mode: api}'."
            raise FatalRunError("a table is not read from a URL", hint, location=self.resource.at("path"))
        for part, path in zip(self.resource.parts, self.files, strict=True):
            if not path.is_file():
                hint = "Run 'dpetl extract' first." if self.resource.extract else f"Looked for {path}."
                raise FatalRunError(f"there is no file '{part}'", hint, location=self.resource.at("path"))

    def table(self) -> Table:
        self.require_files()
        table = read_resource(self.resource, self.folder, self.substitutes)
        if not table.columns:
            place = Location(self.resource.path or self.resource.name)
            raise FatalRunError("the table is empty: it has not even a header", "Check the export.", location=place)
        return table


def header_errors(resource: Resource, columns: Sequence[str]) -> list[tuple[str, str]]:
    """The code and text of each difference between the columns and the schema. Their order does not count."""
    if resource.table_schema is None:
        return []
    names = [field.name for field in resource.table_schema.fields]
    absent = [name for name in names if name not in columns]
    # If few labels are known, the row may be no header but somebody's data.
    quote = not resource.anonymizes or 2 * len(absent) < len(names)
    extra = [repr(name) if quote else str(at) for at, name in enumerate(columns, 1) if name not in names]
    place = resource.path or resource.name
    return [
        *(("extra-label", f"{place}: column {label} is not in the schema") for label in extra),
        *(("missing-label", f"{place}: there is no column for the field '{name}'") for name in absent),
    ]


def restricted(schema: Schema, columns: Collection[str]) -> Schema:
    """The part of `schema` that a table with these columns can be held to."""
    has_key = all(name in columns for name in source_names(schema, schema.primary_key))
    fields = tuple(field for field in schema.fields if field.name in columns)
    return schema.model_copy(update={"fields": fields, "primary_key": schema.primary_key if has_key else ()})


def new_tally(resource: Resource) -> Tally:
    fields = resource.table_schema.fields if resource.table_schema else ()
    return Tally({name for field in fields if field.anonymize for name in (field.name, field.output_name)})


def tally_faults(batch: Batch, tally: Tally) -> None:
    for fault in batch.faults:
        tally.add(_FAULT_CODES.get(fault.cause or "", "source-error"), f"{fault.source}: {fault.message}")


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
