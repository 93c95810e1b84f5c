"""Entries for resources that a run does not write."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from cartage_core.config.package.descriptor import Package, Resource, load_package
from cartage_core.datapackages.contents import Contents
from cartage_core.datapackages.table_checks import new_tally
from cartage_core.datapackages.transform import entries
from cartage_core.datapackages.transform.entries import Built
from cartage_core.datapackages.validate import check_table
from cartage_core.errors import CartageError
from cartage_core.tables.resources import is_table
from cartage_core.validation.stats import why_outdated

_NO_TABLE = "it is no table, so 'dpetl_transform' has no effect. If it is one, give it a 'schema' or 'type: table'."


def adopt_input(resource: Resource, folder: Path, *, validate: bool) -> Built:
    """A document, or a resource with `dpetl_transform: false`: it is published as it is."""
    contents, entry, tally = Contents(resource, folder), resource.descriptor(), new_tally(resource)
    if not contents.is_remote:
        contents.require_files()
        entry |= entries.stats(contents.files) if resource.parts else {}
        entry |= {"rows": check_table(contents, tally)} if validate and is_table(resource) else {}
    names = {field.name: field.name for field in resource.table_schema.fields} if resource.table_schema else {}
    is_asked = resource.transform is not None and isinstance(resource.block.get("dpetl_transform"), Mapping)
    return Built(entry, names, tally, warnings=[_NO_TABLE] if is_asked else [])


def earlier_outputs(package: Package, descriptor: Path, resources: list[Resource]) -> dict[str, Built]:
    """Those of `resources` whose entry in the written descriptor is still true."""
    try:
        written = {one.name: one for one in load_package(descriptor).resources} if resources else {}
    except CartageError:
        return {}
    kept = {}
    for resource in resources:
        if (earlier := written.get(resource.name)) and not why_outdated(earlier, resource, package.folder):
            columns = [field.name for field in earlier.table_schema.fields] if earlier.table_schema else []
            kept[resource.name] = Built(
                earlier.descriptor(), entries.names_among(resource, columns), new_tally(resource)
            )
    return kept
