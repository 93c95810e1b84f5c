"""Validate a resource's files as they are."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.datapackages.contents import Contents
from cartage_core.datapackages.foreign_keys import check_references, referenced_resources
from cartage_core.datapackages.table_checks import header_errors, new_tally, restricted, tally_faults
from cartage_core.errors import FatalRunError
from cartage_core.tables.resources import is_table
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.report import ValidationReport
from cartage_core.validation.stats import file_hash
from cartage_core.validation.tally import Tally


def validate_resource(package: Package, resource: Resource, *, parts: Sequence[Path] | None = None) -> ValidationReport:
    """A file that cannot be read is an invalid one. A mistake in the descriptor is raised.

    `parts` are downloads to check in place of the resource's files. Foreign keys to other resources are then left
    to the transform, as those may not have been fetched yet.
    """
    own, tally, rows = Contents(resource, package.folder, parts), new_tally(resource), None
    others = {other.name: Contents(other, package.folder) for other in referenced_resources(package, resource)}
    try:
        if is_table(resource):
            rows = check_table(own, tally)
            check_references(own, {} if parts else others, tally)
        elif parts and not all(part.stat().st_size for part in parts):
            tally.add("source-error", f"{resource.path}: the file is empty")
        if resource.parts and not own.is_remote:
            check_stats(own, tally)
    except FatalRunError as error:
        tally.add("source-error", str(error).replace("\n", ". "))
    path = resource.path or "<inline>"
    return ValidationReport(resource.name, path, "table" if is_table(resource) else "file", rows, tally.groups)


def check_table(contents: Contents, tally: Tally) -> int:
    """Check the header, the cells and the keys within the table. Returns the number of rows."""
    resource, table, rows = contents.resource, contents.table(), 0
    for code, message in header_errors(resource, table.columns):
        tally.add(code, message)
    schema = resource.table_schema
    checker = TableChecker(restricted(schema, table.columns)) if schema else None
    for batch in table.batches():
        rows += len(batch) + len(batch.faults)
        tally_faults(batch, tally)
        tally.add_findings(checker.check(batch.frame).findings if checker else (), batch)
    for key, code, found in (("rows", "row-count", rows), ("fields", "field-count", len(table.columns))):
        if isinstance(declared := resource.block.get(key), int) and declared != found:
            tally.add(code, f"{resource.path}: it has {found} {key}, and the descriptor says {declared}")
    return rows


def check_stats(contents: Contents, tally: Tally) -> None:
    contents.require_files()
    resource, size = contents.resource, sum(path.stat().st_size for path in contents.files)
    if resource.bytes is not None and resource.bytes != size:
        tally.add("byte-count", f"{resource.path}: it has {size} bytes, and the descriptor says {resource.bytes}")
    algorithm, declared = resource.declared_hash
    if declared and (algorithm not in hashlib.algorithms_guaranteed or algorithm.startswith("shake")):
        tally.add("hash-count", f"{resource.path}: '{algorithm}' is not a known hash algorithm")
    elif declared and (found := file_hash(contents.files, algorithm)) != f"{algorithm}:{declared}":
        tally.add("hash-count", f"{resource.path}: its hash is {found}, and the descriptor says {resource.hash}")
