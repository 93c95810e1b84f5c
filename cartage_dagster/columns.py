"""Column schemas and column lineage, as far as the YAML tells them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import dagster as dg

from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.config.project.pipeline import DestinationSpec, Pipeline
from cartage_core.config.project.steps import StepSpec
from cartage_core.config.yaml.blocks import listed
from cartage_core.sources.children import children_of
from cartage_core.tables.detect.title_rows import folded
from cartage_core.transforms.flow_of_fields import made_by, origins
from cartage_dagster.translator import LINEAGE

SCHEMA = "dagster/column_schema"
Types = Mapping[str, str]
"""The type of each column, in order."""
Sources = Mapping[str | None, dg.AssetKey]
"""The asset of each of a source's tables."""


def lineage(upstream: dg.AssetKey, behind: Mapping[str, Iterable[str]]) -> dict[str, Any]:
    deps = {column: [dg.TableColumnDep(upstream, name) for name in names] for column, names in behind.items()}
    return {LINEAGE: dg.TableColumnLineage(deps)} if deps else {}


def resource_schema(schema: Schema | None, transformed: bool) -> dict[str, Any]:
    return {SCHEMA: dg.TableSchema([_column(one, transformed) for one in schema.published_fields])} if schema else {}


def _column(field: Field, transformed: bool) -> dg.TableColumn:
    """No example, enum or pattern is shown: they may hold clear values."""
    hidden = transformed and field.anonymize is not None
    limits = field.constraints
    return dg.TableColumn(
        field.output_name if transformed else field.name,
        "string" if hidden else field.type,
        field.description or field.title,
        dg.TableColumnConstraints(nullable=hidden or not limits.required, unique=limits.unique and not hidden),
        tags={"anonymized" if transformed else "sensitive": ""} if field.anonymize else None,
    )


def destination_columns(
    pipeline: Pipeline, destination: DestinationSpec, sources: Sources, columns: Types | None
) -> dict[str, Any]:
    """`columns` are those that leave the steps, if they are known. A mapping turns them into its targets."""
    if mapped := _mapped_fields(destination):
        columns, fields = dict.fromkeys(mapped, "string"), mapped
    else:
        fields = {name: [name] for name in (_made(pipeline.transforms) if columns is None else columns)}
    deps = {
        column: list(dict.fromkeys(dep for name in names for dep in _behind(pipeline, sources, name)))
        for column, names in fields.items()
    }
    schema = {SCHEMA: dg.TableSchema.from_name_type_dict(columns)} if columns else {}
    return schema | ({LINEAGE: dg.TableColumnLineage(deps)} if deps else {})


def _behind(pipeline: Pipeline, sources: Sources, field: str) -> list[dg.TableColumnDep]:
    table, name = children_of(pipeline.source).split(field)
    steps = pipeline.source.children[table].transforms if table else pipeline.transforms
    return [dg.TableColumnDep(sources[table], origin) for origin in origins(steps, [name])]


def _mapped_fields(destination: DestinationSpec) -> dict[str, list[str]]:
    """For each target of the destination's `mapping`, the fields that feed it."""
    mapping, fields = destination.options.get("mapping"), dict[str, list[str]]()
    if not isinstance(mapping, dict):
        return {}
    for field, targets in mapping.items():
        for target in listed(targets):
            if isinstance(target, str):
                fields.setdefault(target.strip(), []).append(field)
    return fields


def after_steps(steps: Sequence[StepSpec], columns: Types | None) -> Types | None:
    """None where only a run can tell."""
    for step in steps:
        if step.select:
            columns = {name: (columns or {}).get(name, "unknown") for name in step.select}
        elif columns is None or step.kind in ("map", "batch", "frame"):
            columns = None
        elif step.rename:
            columns = {step.rename.get(name, name): kind for name, kind in columns.items()}
        elif step.schema_:
            columns = dict.fromkeys(columns, "unknown")
        elif step.drop:
            columns = {name: kind for name, kind in columns.items() if folded(name) not in map(folded, step.drop)}
        else:
            spelt = {folded(name): name for name in columns}
            written = [spelt.get(folded(name), name) for name in (*dict(made_by(step)), *(step.anonymize or ()))]
            columns = {**columns, **dict.fromkeys(written, "unknown" if step.derive else "string")}
    return columns


def _made(steps: Sequence[StepSpec]) -> list[str]:
    """The fields that steps make and leave, for a source whose own columns are not known."""
    names: list[str] = []
    for step in steps:
        gone = set(map(folded, step.drop or step.rename or ()))
        names = [name for name in names if folded(name) not in gone] + [name for name, _ in made_by(step)]
    return names
