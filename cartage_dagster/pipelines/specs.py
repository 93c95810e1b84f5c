"""The assets of a pipeline: one for each destination, and the source that they share."""

from __future__ import annotations

import re
from collections.abc import Iterator

import dagster as dg

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.project.dependencies import Dependency
from cartage_core.config.project.names import identifier
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.source import SourceSpec
from cartage_core.config.project.tables import TABLE
from cartage_core.config.schedule.scheduled import active_phases, dagster_name
from cartage_core.config.yaml.blocks import spelling
from cartage_core.errors import CartageError, Collector
from cartage_dagster.automation import freshness_policy
from cartage_dagster.columns import Sources, Types, after_steps, destination_columns
from cartage_dagster.packages.specs import EMAIL, file_kind, last_key, published_key
from cartage_dagster.project_view import ProjectView
from cartage_dagster.translator import CartageAsset

_ICONS = {"filesystem": "file"}  # Dagster's name, where it is not that of the type
_DATABASES = {"postgresql": "postgres", "mssql": "sqlserver"} | {
    name: name for name in ("postgres", "mysql", "mariadb", "sqlite", "duckdb", "oracle", "snowflake", "bigquery")
}
_WHAT_IS_READ = ("path", "ref", "descriptor", "entity", "table", "query", "endpoint")


def route_key(view: ProjectView, pipeline: Pipeline, route: Route) -> dg.AssetKey:
    """It follows the run name, so an asset's history starts anew exactly when its state and ledger do."""
    return view.key(pipeline.name, route.table or "", "" if pipeline.destination else route.destination.key)


def source_key(view: ProjectView, pipeline: Pipeline, table: str | None = None) -> dg.AssetKey:
    """`table` names one of the source's children. Each sheet that those read is an asset of its own."""
    source = pipeline.source.tables[table]
    if read := view.project.graph.resource(source):
        return last_key(view, *read)
    place, path = source.connection or str(source.type), source.options.get("path")
    if pipeline.table and isinstance(path, str):
        path = path.replace(TABLE, pipeline.table)
    if source.connection and isinstance(path, str):
        sheet = [str(spelling(source.options["sheet"]))] if table and "sheet" in source.options else []
        return view.key(place, path if re.search(r"\w", path) else "files", *sheet)
    return view.key(place, f"{pipeline.label}_{table or 'source'}")


def _keys_of(view: ProjectView, dependency: Dependency) -> list[dg.AssetKey]:
    other = dependency.on
    if isinstance(other, str):
        return [dg.AssetKey(other.split("/"))]
    if isinstance(other, Pipeline):
        return [route_key(view, other, route) for route in dependency.routes]
    if "load" in active_phases(other):
        return [published_key(view, other)]
    return [last_key(view, other, resource) for resource in other.resources]


def pipeline_assets(view: ProjectView, pipeline: Pipeline) -> Iterator[CartageAsset]:
    graph = view.project.graph
    Collector([*graph.mistakes(pipeline), *view.option_mistakes(pipeline)]).raise_any()
    sources = {table: source_key(view, pipeline, table) for table in pipeline.source.tables}
    for table, source in pipeline.source.tables.items():
        if graph.resource(source) is None:
            yield _source(view, pipeline, source, sources[table])
    read = graph.resource(pipeline.source)
    columns = after_steps(pipeline.transforms, _columns_of(read[1]) if read else None)
    awaited = [key for dependency in graph.dependencies(pipeline) for key in _keys_of(view, dependency)]
    deps = list(dict.fromkeys([*sources.values(), *awaited]))
    for route in pipeline.routes:
        yield _destination(view, pipeline, route, sources, deps, columns)


def _columns_of(resource: Resource) -> Types | None:
    fields = resource.table_schema.published_fields if resource.table_schema else ()
    return {field.output_name: "string" if field.anonymize else field.type for field in fields} or None


def _source(view: ProjectView, pipeline: Pipeline, source: SourceSpec, key: dg.AssetKey) -> CartageAsset:
    location = source.at() if pipeline.source.children else pipeline.at("source")
    kind = view.project.source_type(source)
    options = view.source_options(pipeline) if source is pipeline.source.tables[None] else source.options
    what = next((options[name] for name in _WHAT_IS_READ if name in options), "Records")
    formats = file_kind(str(source.options.get("format") or source.options.get("path")))
    spec = dg.AssetSpec(
        key,
        description=f"{_code(what)} from {_code(source.connection) if source.connection else f'a {kind} source'}.",
        group_name=_group(view, pipeline),
        kinds={_ICONS.get(kind) or identifier(kind), *formats, *_database_kind(view, source)},
        metadata=view.link(location),
    )
    return CartageAsset(
        spec=spec,
        role="source",
        name=pipeline.name,
        table=pipeline.table,
        connection=source.connection,
        location=location,
    )


def _database_kind(view: ProjectView, source: SourceSpec) -> list[str]:
    """By the scheme of the connection's url, unless a reference hides that."""
    settings = view.project.connection(source.connection).envs.get(view.shown_env) if source.connection else None
    scheme = re.split("[+:]", str(settings and settings.get("url")))[0]
    return [_DATABASES[scheme]] if scheme in _DATABASES else []


def _destination(
    view: ProjectView,
    pipeline: Pipeline,
    route: Route,
    sources: Sources,
    deps: list[dg.AssetKey],
    columns: Types | None,
) -> CartageAsset:
    destination = route.destination
    location = destination.at() if pipeline.destinations else pipeline.at() if pipeline.table else pipeline.at("name")
    spec = dg.AssetSpec(
        route_key(view, pipeline, route),
        deps=deps,
        description=pipeline.description or f"What {_code(pipeline.label)} loads into {_code(destination.connection)}.",
        group_name=_group(view, pipeline),
        owners=_owners(pipeline),
        kinds=_kinds(view, route),
        metadata=view.link(location) | destination_columns(pipeline, destination, sources, columns),
        partitions_def=view.partitions(pipeline),
        freshness_policy=freshness_policy(view.settings(pipeline)),
    )
    names = {"name": pipeline.name, "part": destination.key, "connection": destination.connection}
    return CartageAsset(spec=spec, role="destination", table=pipeline.table, location=location, **names)


def _code(text: object) -> str:
    """A description is Markdown, and in a code span a name stays text."""
    line = " ".join(str(text).split())
    fence = "`" + max(re.findall("`+", line), key=len, default="")
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _group(view: ProjectView, pipeline: Pipeline) -> str:
    return "/".join(map(dagster_name, pipeline.group.split("/"))) if pipeline.group else view.group


def _owners(pipeline: Pipeline) -> list[str]:
    for at, owner in enumerate(pipeline.owners):
        if not EMAIL.fullmatch(owner) and not re.fullmatch(r"team:.+", owner):
            hint = f"Write an e-mail address, or team:{identifier(owner)}."
            raise CartageError(
                f"'{owner}' cannot be an owner in Dagster",
                hint,
                location=pipeline.at("owners", at),
                code="invalid_option",
            )
    return list(pipeline.owners)


def _kinds(view: ProjectView, route: Route) -> set[str]:
    connection = view.project.connection(route.destination.connection)
    if (can := view.writes(route)).replaces_file:
        return {"file", *file_kind(str(route.destination.options.get("format", "jsonl")))}
    settings = connection.envs.get(view.shown_env) if can.delivery == "dlt_load" else None
    factory = str(settings.get("destination", "")) if settings else ""
    return {identifier(connection.type), *([factory] if factory.isidentifier() and factory.isascii() else [])}
