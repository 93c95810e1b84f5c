"""The files of one resource as one table, whose columns go by the source names of its fields."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from dataclasses import replace

import polars as pl

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.errors import FatalRunError, Location
from cartage_core.records import Batch
from cartage_core.tables.detect.title_rows import folded
from cartage_core.tables.layout import InputTable, Layout


def by_source_names(resource: Resource, layout: Layout, read: Callable[[Layout], InputTable]) -> InputTable:
    """One part, which may be headed by `target` names, as an earlier output is."""
    table = read(layout)
    fields = resource.table_schema.fields if resource.table_schema and resource.transform else ()
    strangers = {folded(column) for column in table.columns if column not in layout.expected}
    targets = {folded(field.output_name) for field in fields}
    if not strangers & targets:
        return table
    used = targets if targets.issuperset(map(folded, table.columns)) else strangers
    sources = {one.output_name if folded(one.output_name) in used else one.name: one.name for one in fields}

    def render(value: object, number_format: str, column: str | None) -> str:
        return layout.render(value, number_format, sources.get(column or "", column))

    again = read(replace(layout, expected=tuple(sources), render=render))
    names = {column: sources.get(column, column) for column in again.columns}
    return renamed(again, names) if len(set(names.values())) == len(names) else table


def renamed(table: InputTable, names: Mapping[str, str]) -> InputTable:
    """`names` has the new name of every column."""

    def batches() -> Generator[Batch]:
        for batch in table.batches():
            yield batch.origin.batch(batch.frame.rename(names), batch.origin.lines, batch.faults)

    return replace(table, columns=[names[column] for column in table.columns], batches=batches)


def joined(resource: Resource, parts: list[tuple[str, InputTable]]) -> InputTable:
    """Each part is read by its own header, so their columns may come in any order.

    A part may lack a dropped field, and under `parts: union` any field. Its cells are then missing values.
    """
    (first_name, first), *others = parts
    schema, union = resource.table_schema, resource.transform is not None and resource.transform.parts == "union"
    optional = {field.name: _missing(schema, field) for field in schema.fields if union or field.drop} if schema else {}
    if not others and not (optional and first.columns):
        return first
    columns = list(optional) if union else list(dict.fromkeys([*first.columns, *optional]))
    for name, part in parts:
        if union:
            _refuse_unknown_columns(name, part.columns, columns)
        elif {*part.columns, *optional} != set(columns):
            raise _differs(
                resource, name, first_name, [one for one in columns if one not in (*part.columns, *optional)]
            )
        if schema:
            _refuse_blind_rules(name, schema, part.columns, set(optional).difference(part.columns))

    def batches() -> Generator[Batch]:
        for _, part in parts:
            lacking = [pl.lit(cell).alias(name) for name, cell in optional.items() if name not in part.columns]
            for batch in part.batches():
                frame = batch.frame.with_columns(lacking) if lacking else batch.frame
                yield batch.origin.batch(frame[columns], batch.origin.lines, batch.faults)

    recognised = dict.fromkeys(remark for _, part in parts for remark in part.recognised)
    return replace(first, columns=columns, recognised=list(recognised), batches=batches)


def _missing(schema: Schema, field: Field) -> str:
    values = schema.missing_values_of(field)
    return values[0] if values and "" not in values else ""


def _differs(resource: Resource, name: str, first_name: str, lacking: list[str]) -> FatalRunError:
    """Only a field is named: a first part without a header would have somebody's data for labels."""
    fields = {field.name for field in resource.table_schema.fields} if resource.table_schema else set()
    shown = ", ".join(repr(column) for column in lacking if column in fields or not resource.withholds)
    difference = f"lacks {shown or 'some'}" if lacking else "has more"
    problem = f"its columns differ from those of {first_name}: it {difference}"
    hint = "Give every part the same header, or set 'parts: union' and all fields, as 'dpetl init --update' does."
    return FatalRunError(problem, hint, location=Location(name), code="unreadable_file")


def _refuse_unknown_columns(name: str, columns: list[str], known: list[str]) -> None:
    if not columns:
        problem = "the table is empty: it has not even a header"
        raise FatalRunError(problem, "Check the export.", location=Location(name), code="unreadable_file")
    if unknown := {at: column for at, column in enumerate(columns, 1) if column not in known}:
        is_header = 2 * len(unknown) < len(columns)  # else the row may be somebody's data
        shown = ", ".join(repr(column) if is_header else str(at) for at, column in unknown.items())
        hint = "Add a field for it, by hand or with 'dpetl init FOLDER --update'."
        problem = f"column {shown} is not in the schema"
        raise FatalRunError(problem, hint, location=Location(name), code="unreadable_file")


def _refuse_blind_rules(name: str, schema: Schema, columns: list[str], lacking: set[str]) -> None:
    """A filter that saw an empty cell would leave the row in clear, and a context would give other tokens."""
    for field in schema.published_fields:
        if field.name in columns and (needed := sorted(lacking & schema.read_by_rule_of(field))):
            problem = f"it has no column '{needed[0]}', which the 'anonymize' rule of '{field.name}' reads"
            hint = "Add the column, or make the file a resource of its own."
            raise FatalRunError(problem, hint, location=Location(name), code="unreadable_file")
