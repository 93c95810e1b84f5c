"""The tables as the destination has them. The state lacks them after a reset, or after a run with rejects."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import dlt
from dlt.common.schema.utils import new_table
from dlt.destinations.impl.filesystem.filesystem import FilesystemClient
from dlt.destinations.job_client_impl import SqlJobClientBase

from cartage_core.dlt_support.destinations import client_of

Tables = dict[str, dict[str, Any]]
"""By table and column, dlt's hints."""

_CHANGED_BY = {
    "bigint": ("text", "double"),
    "decimal": ("text", "double"),
    "double": ("text",),
    "bool": ("text", "bigint", "decimal", "double"),
    "date": ("timestamp",),
}
"""By the type of a column, those whose values a database would change in silence to fit them into it."""


def stored_columns(client: Any, tables: Collection[str]) -> Tables:
    """The columns of those of the tables that exist in a database. Some give their names in capitals."""
    if not tables or not client.is_storage_initialized():
        return {}
    named = client.schema.naming.normalize_path
    return {
        table: {named(name): {**column, "name": named(name)} for name, column in columns.items()}
        for table, columns in client.get_storage_tables(list(tables))
        if columns
    }


def lake_columns(pipeline: dlt.Pipeline) -> Tables:
    """Of the Delta and Iceberg tables in the state. Their types are fixed too, but cannot be asked for."""
    tables: list[Any] = pipeline.default_schema.data_tables() if pipeline.default_schema_name else []
    return {table["name"]: copy.deepcopy(table["columns"]) for table in tables if table.get("table_format")}


def changing_columns(pipeline: dlt.Pipeline, made_as: Tables) -> Iterator[tuple[str, str, str]]:
    """Each `table.column` that would change values of the normalized load, with its type and with theirs.

    dlt never alters a column that exists, even in a table that it replaces. `made_as` stands in for no database.
    """
    schema, tables = pipeline.default_schema, _tables_with_rows(pipeline)
    if isinstance(client := client_of(pipeline, schema), SqlJobClientBase):
        with client:
            made_as = stored_columns(client, tables)
    usual_scale = client.capabilities.decimal_precision[1] if client.capabilities.decimal_precision else 0
    for table in sorted(tables & made_as.keys()):
        for name, column in schema.get_table_columns(table).items():
            made, now = made_as[table].get(name, {}), {"scale": usual_scale, **column}
            if _would_change(made, now):
                yield f"{table}.{name}", _spelt(made), _spelt(now)


def empty_tables(pipeline: dlt.Pipeline, names: Collection[str]) -> None:
    """Of the tables that the state does not know, empty those that exist. dlt empties only those that it knows."""
    schema = pipeline.default_schema.clone()
    known = {table["name"] for table in schema.data_tables(seen_data_only=True)}
    tables = set(map(schema.naming.normalize_tables_path, names)) - known
    if not tables or not issubclass(pipeline.destination.client_class, SqlJobClientBase | FilesystemClient):
        return
    for table in tables:
        schema.update_table(new_table(table), normalize_identifiers=False)
    with client_of(pipeline, schema) as client:
        existing = tables if isinstance(client, FilesystemClient) else stored_columns(client, tables)
        if existing and client.is_storage_initialized():
            client.initialize_storage(truncate_tables=sorted(existing))


def _tables_with_rows(pipeline: dlt.Pipeline) -> set[str]:
    packages = map(pipeline.get_load_package_info, pipeline.list_normalized_load_packages())
    names = {job.job_file_info.table_name for package in packages for job in package.jobs["new_jobs"]}
    return names - {*pipeline.default_schema.dlt_table_names()}


def _would_change(made: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """A decimal column without a scale takes any."""
    kind = made.get("data_type", "")
    if now["data_type"] == "decimal" and kind in ("bigint", "decimal"):
        scale = 0 if kind == "bigint" else made.get("scale")
        return scale is not None and (now["scale"] or 0) > scale
    if (kind, now["data_type"]) == ("decimal", "double") and made.get("scale") is None:
        return False
    return now["data_type"] in _CHANGED_BY.get(kind, ())


def _spelt(column: Mapping[str, Any]) -> str:
    has_scale = column["data_type"] == "decimal" and column.get("scale") is not None
    return f"decimal with {column['scale']} decimals" if has_scale else str(column["data_type"])
