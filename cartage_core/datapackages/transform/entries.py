"""The written descriptor's entry for a resource: one that is written, published as it is, or kept from before."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cartage_core.config.package.descriptor import Package, Resource, load_package
from cartage_core.config.package.table_schema import Field
from cartage_core.datapackages.validate import check_table, error_counts_for
from cartage_core.errors import CartageError
from cartage_core.progress import OnProgress
from cartage_core.tables.file import split_name
from cartage_core.tables.formats import FORMATS
from cartage_core.tables.resources import ResourceFiles, is_table
from cartage_core.validation.column import constraints_of, source_names
from cartage_core.validation.report import ErrorCounts
from cartage_core.validation.stats import RULES_KEY, file_hash, rules_hash, why_outdated

Entry = dict[str, Any]

_OF_THE_INPUT = (
    *("type", "path", "extrapaths", "data", "scheme", "format", "mediatype", "compression", "innerpath", "encoding"),
    *("hash", "bytes", "fields", "rows", "stats", "dialect", "schema", RULES_KEY),
)
_BY_SOURCE_NAME = ("primaryKey", "uniqueKeys", "foreignKeys", "fieldsMatch")


@dataclass
class BuiltResource:
    """A resource as it will be published. `names` gives each declared field's name there."""

    entry: Entry
    names: Mapping[str, str]
    errors: ErrorCounts
    fully_masked: int = 0
    warnings: tuple[str, ...] = ()


def file_entry(resource: Resource, path: str) -> Entry:
    """What the resource says of itself, less what it says of its input."""
    kind, compression = split_name(path)
    entry = {key: value for key, value in resource.descriptor().items() if key not in _OF_THE_INPUT}
    entry |= {"type": "file", "path": path, "scheme": "file", "format": kind}
    return entry | _given(compression=compression, **{RULES_KEY: rules_hash(resource)})


def table_entry(resource: Resource, path: str, encoding: str, delimiter: str | None) -> Entry:
    """A .txt file is declared as csv, which tells readers how to parse it."""
    entry = file_entry(resource, path) | {"type": "table"}
    if delimiter is not None:
        entry |= {"format": "csv", "encoding": encoding, "dialect": {"csv": {"delimiter": delimiter}}}
    known = FORMATS.get(entry["format"])
    return entry | _given(mediatype=known and known.media_type)


def stats(files: Sequence[Path]) -> Entry:
    return {"hash": file_hash(files), "bytes": sum(path.stat().st_size for path in files)}


def plain_field(declared: Field) -> Entry:
    """The descriptor of a field that is not anonymized."""
    constraints = {"constraints": constraints_of(declared)} if "constraints" in declared.block else {}
    return declared.descriptor() | {"type": declared.type} | constraints


def schema_entry(resource: Resource, fields: Sequence[Entry], names: Mapping[str, str]) -> Entry:
    """Primary and unique keys follow the renames. Foreign keys are added once every resource's names are known."""
    schema = resource.table_schema
    declared = schema.descriptor() if schema else {}
    entry = {key: value for key, value in declared.items() if key not in _BY_SOURCE_NAME}
    entry["fields"] = [{key: value for key, value in one.items() if key not in ("target", "drop")} for one in fields]
    if schema is None:
        return entry
    primary, *unique = (renamed(source_names(schema, key), names) for key in (schema.primary_key, *schema.unique_keys))
    return entry | _given(primaryKey=primary, uniqueKeys=[key for key in unique if key])


def foreign_keys(resource: Resource, referenced: Sequence[Resource], built: Mapping[str, BuiltResource]) -> list[Entry]:
    """Those whose fields are still there, under their new names."""
    schema, keys = resource.table_schema, []
    assert schema
    for key, other in zip(schema.foreign_keys, referenced, strict=True):
        own = renamed(source_names(schema, key.fields), built[resource.name].names)
        theirs = list(key.reference.fields)
        if other.table_schema:
            theirs = renamed(source_names(other.table_schema, key.reference.fields), built[other.name].names)
        if own and theirs:
            reference = key.reference.descriptor() | {"resource": key.reference.resource, "fields": theirs}
            keys.append(key.descriptor() | {"fields": own, "reference": reference})
    return keys


def names_among(resource: Resource, columns: Collection[str]) -> dict[str, str]:
    """For a table that was not written just now: a field goes by its target if there is such a column."""
    fields = resource.table_schema.published_fields if resource.table_schema else ()
    targets = {one.name: one.output_name for one in fields if resource.transform and one.output_name in columns}
    names = {one.name: targets.get(one.name, one.name) for one in fields}
    return {source: name for source, name in names.items() if name in columns}


def renamed(key: Sequence[str], names: Mapping[str, str]) -> list[str]:
    """Empty if a field of the key is gone."""
    return [names[name] for name in key] if all(name in names for name in key) else []


def _given(**values: Any) -> Entry:
    return {key: value for key, value in values.items() if value}


_NO_TABLE = "it is no table, so 'dpetl_transform' has no effect. If it is one, give it a 'schema' or 'type: table'."


def adopt_input(resource: Resource, folder: Path, on_progress: OnProgress, *, validate: bool) -> BuiltResource:
    """A document, or a resource with `dpetl_transform: false`: it is published as it is."""
    contents = ResourceFiles(resource, folder, on_progress=on_progress)
    entry, errors = resource.descriptor(), error_counts_for(resource)
    if not contents.is_remote:
        contents.require_files()
        entry |= stats(contents.files) if resource.parts else {}
        entry |= {"rows": check_table(contents, errors)} if validate and is_table(resource) else {}
    names = {field.name: field.name for field in resource.table_schema.fields} if resource.table_schema else {}
    is_asked = resource.transform is not None and isinstance(resource.block.get("dpetl_transform"), Mapping)
    return BuiltResource(entry, names, errors, warnings=(_NO_TABLE,) if is_asked else ())


def earlier_outputs(package: Package, descriptor: Path, resources: list[Resource]) -> dict[str, BuiltResource]:
    """Those of `resources` whose entry in the written descriptor is still true."""
    try:
        written = {one.name: one for one in load_package(descriptor).resources} if resources else {}
    except CartageError:
        return {}
    kept = {}
    for resource in resources:
        if (earlier := written.get(resource.name)) and not why_outdated(earlier, resource, package.folder):
            columns = [field.name for field in earlier.table_schema.fields] if earlier.table_schema else []
            names = names_among(resource, columns)
            kept[resource.name] = BuiltResource(earlier.descriptor(), names, error_counts_for(resource))
    return kept
