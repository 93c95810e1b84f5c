"""Validate a resource's files as they are: header, rows, foreign keys, size and hash."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.config.package.table_schema import ForeignKey, Schema
from cartage_core.errors import CartageError, FatalRunError, suggest
from cartage_core.progress import OnProgress
from cartage_core.records import Batch
from cartage_core.tables.grid import TOO_FEW_CELLS, TOO_MANY_CELLS
from cartage_core.tables.resources import ResourceFiles, is_table
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.column import ColumnChecker, source_names
from cartage_core.validation.keys import KeySet, fingerprints
from cartage_core.validation.report import ErrorCounts, RowFinding, ValidationReport
from cartage_core.validation.stats import HASH_ALGORITHMS, file_hash


def validate_resource(
    package: Package, resource: Resource, *, parts: Sequence[Path] | None = None, on_progress: OnProgress | None = None
) -> ValidationReport:
    """A file that cannot be read is an invalid one. A mistake in the descriptor is raised.

    `parts` are downloads to check in place of the resource's files. Foreign keys to other resources are then left
    to the transform, as those may not have been fetched yet.
    """
    path, folder = resource.path or "<inline>", package.folder
    own = ResourceFiles(resource.expanded(folder), folder, parts, on_progress)
    errors, rows = error_counts_for(resource), None
    others = {one.name: ResourceFiles(one.expanded(folder), folder) for one in referenced_resources(package, resource)}
    try:
        if is_table(resource):
            rows = check_table(own, errors)
            check_references(own, {} if parts else others, errors)
        elif parts and not all(part.stat().st_size for part in parts):
            errors.add("source-error", f"{resource.path}: the file is empty")
        if resource.parts and not own.is_remote:
            check_stats(own, errors)
    except FatalRunError as error:
        errors.add("source-error", str(error).replace("\n", ". "))
    return ValidationReport(resource.name, path, "table" if is_table(resource) else "file", rows, errors.groups)


def check_table(contents: ResourceFiles, errors: ErrorCounts) -> int:
    """Check the header, the cells and the keys within the table. Returns the number of rows."""
    resource, table, rows = contents.resource, contents.table(), 0
    for code, message in header_errors(resource, table.columns):
        errors.add(code, message)
    schema = resource.table_schema
    checker = TableChecker(restricted(schema, table.columns)) if schema else None
    for batch in table.batches():
        rows += len(batch) + len(batch.faults)
        count_faults(batch, errors)
        errors.add_findings(checker.check(batch.frame).findings if checker else (), batch)
    for key, code, found in (("rows", "row-count", rows), ("fields", "field-count", len(table.columns))):
        if isinstance(declared := resource.block.get(key), int) and declared != found:
            errors.add(code, f"{resource.path}: it has {found} {key}, and the descriptor says {declared}")
    return rows


def check_stats(contents: ResourceFiles, errors: ErrorCounts) -> None:
    contents.require_files()
    resource, size = contents.resource, sum(path.stat().st_size for path in contents.files)
    if resource.bytes is not None and resource.bytes != size:
        errors.add("byte-count", f"{resource.path}: it has {size} bytes, and the descriptor says {resource.bytes}")
    algorithm, declared = resource.declared_hash
    if declared and algorithm not in HASH_ALGORITHMS:
        errors.add("hash-count", f"{resource.path}: '{algorithm}' is not a known hash algorithm")
    elif declared and (found := file_hash(contents.files, algorithm)) != f"{algorithm}:{declared}":
        errors.add("hash-count", f"{resource.path}: its hash is {found}, and the descriptor says {resource.hash}")


_FAULT_CODES = {TOO_MANY_CELLS: "extra-cell", TOO_FEW_CELLS: "missing-cell"}


def header_errors(resource: Resource, columns: Sequence[str]) -> list[tuple[str, str]]:
    """The code and text of each difference between the columns and the schema. Their order does not count."""
    if resource.table_schema is None:
        return []
    names = [field.name for field in resource.table_schema.fields]
    published = [field.name for field in resource.table_schema.published_fields]
    absent = [name for name in published if name not in columns]
    # If few labels are known, the row may be no header but somebody's data.
    quote = not resource.withholds or 2 * len(absent) < len(published)
    extra = [repr(name) if quote else str(at) for at, name in enumerate(columns, 1) if name not in names]
    place = resource.path or resource.name
    return [
        *(("extra-label", f"{place}: column {label} is not in the schema") for label in extra),
        *(("missing-label", f"{place}: there is no column for the field '{name}'") for name in absent),
    ]


def restricted(schema: Schema, columns: Collection[str]) -> Schema:
    """The part of `schema` that a table with these columns can be held to. A dropped field is held to nothing."""
    has_key = all(name in columns for name in source_names(schema, schema.primary_key))
    fields = tuple(field for field in schema.published_fields if field.name in columns)
    return schema.model_copy(update={"fields": fields, "primary_key": schema.primary_key if has_key else ()})


def error_counts_for(resource: Resource) -> ErrorCounts:
    fields = resource.table_schema.fields if resource.table_schema else ()
    return ErrorCounts({name for one in fields if one.anonymize or one.drop for name in (one.name, one.output_name)})


def count_faults(batch: Batch, errors: ErrorCounts) -> None:
    for fault in batch.faults:
        errors.add(_FAULT_CODES.get(fault.cause or "", "source-error"), f"{fault.source}: {fault.message}")


class ReferenceChecker:
    """The check of one foreign key.

    Reads `frames`, the referenced table with the schema `referenced`, when it is made.
    """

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
    names, known = source_names(referenced, key.reference.fields), [one.name for one in referenced.published_fields]
    for name in names:
        if name not in known:
            problem = f"this foreign key refers to '{name}', which is not a field there, or is dropped"
            hint = suggest(name, known)
            raise CartageError(problem, hint, location=key.at("reference", "fields"), code="unknown_name")
    return names


class _Key:
    """The fields on one side of a foreign key, whose cells it turns into fingerprints."""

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
    keys = resource.table_schema.foreign_keys if resource.table_schema else ()
    for key in keys:
        name = key.reference.resource or resource.name
        if name not in known:
            problem = f"this foreign key refers to '{name}', which is not a resource"
            hint = suggest(name, known)
            raise CartageError(problem, hint, location=key.at("reference", "resource"), code="unknown_name")
        yield known[name]


def check_references(own: ResourceFiles, others: Mapping[str, ResourceFiles], errors: ErrorCounts) -> None:
    """Check the foreign keys that lead to `own` itself or to one of `others`."""
    schema = own.resource.table_schema
    if schema is None or not schema.foreign_keys:
        return
    table, checkers = own.table(), list[ReferenceChecker]()
    for key in schema.foreign_keys:
        other = own if key.reference.resource in ("", own.resource.name) else others.get(key.reference.resource)
        if other is not None and set(source_names(schema, key.fields)) <= set(table.columns):
            checkers += _reference_checker(key, schema, other)
    if not checkers:
        return
    for batch in table.batches():
        errors.add_findings([finding for checker in checkers for finding in checker.check(batch.frame)], batch)


def _reference_checker(key: ForeignKey, schema: Schema, other: ResourceFiles) -> list[ReferenceChecker]:
    """None where the referenced table lacks the column, which is an error of that table."""
    table = other.table()
    untyped = Schema.model_validate({"fields": [{"name": name} for name in table.columns]})
    referenced = other.resource.table_schema or untyped
    if not set(referenced_names(key, referenced)) <= set(table.columns):
        return []
    return [ReferenceChecker(key, schema, referenced, (batch.frame for batch in table.batches()))]
