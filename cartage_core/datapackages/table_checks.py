"""The checks of a table's shape, which validating and rewriting share."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.package.table_schema import Schema
from cartage_core.records import Batch
from cartage_core.validation.declarations import source_names
from cartage_core.validation.tally import Tally

_FAULT_CODES = {"the row has too many cells": "extra-cell", "the row has too few cells": "missing-cell"}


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
