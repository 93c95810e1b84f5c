"""dlt's load packages: which tables one appends to, and what has become of it in the destination."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dlt
from dlt.common.destination.exceptions import DestinationUndefinedEntity
from dlt.common.destination.utils import resolve_merge_strategy
from dlt.common.schema.typing import C_DLT_LOAD_ID, C_DLT_LOADS_TABLE_LOAD_ID
from dlt.common.schema.utils import get_first_column_name_with_prop, get_root_table, has_column_with_prop
from dlt.destinations.impl.filesystem.filesystem import FilesystemClient
from dlt.destinations.job_client_impl import SqlJobClientBase

from cartage_core.contracts.engines import LoadFate


def appended_tables(pipeline: dlt.Pipeline, load_id: str, states: Sequence[Any] = ("new_jobs",)) -> list[str]:
    """The tables to which the package's jobs in these states add rows. So does a merge that dlt cannot do."""
    schema, jobs = pipeline.default_schema, pipeline.get_load_package_info(load_id).jobs
    names = {job.job_file_info.table_name for state in states for job in jobs[state]} - {*schema.dlt_table_names()}

    def appends(table: Any) -> bool:
        if table.get("write_disposition") != "merge":
            return bool(table.get("write_disposition", "append") == "append")
        strategy = resolve_merge_strategy(schema.tables, table, pipeline.destination.capabilities())
        has_key = has_column_with_prop(table, "primary_key") or has_column_with_prop(table, "merge_key")
        return strategy is None or (strategy == "delete-insert" and not has_key)

    return sorted(name for name in names if appends(get_root_table(schema.tables, name)))


def settle_load(pipeline: dlt.Pipeline, load_id: str, tables: Sequence[str]) -> LoadFate:
    """Ask the destination. Of a load that it has not completed, remove what it has in `tables`."""
    client = pipeline.destination_client()
    if not isinstance(client, FilesystemClient | SqlJobClientBase):
        return "unknown"
    with client:
        if not client.is_storage_initialized():
            return "absent"
        if isinstance(client, FilesystemClient):
            return _settle_files(client, load_id, tables)
        return _SqlLoad(client, load_id).settle(tables)


def _settle_files(client: FilesystemClient, load_id: str, tables: Sequence[str]) -> LoadFate:
    """A load's files have its id in their path, unless the layout or a table format says otherwise."""

    def files(table: str) -> list[str]:
        with suppress(DestinationUndefinedEntity):
            return client.list_table_files(table)
        return []

    if any(load_id in path for path in files(client.schema.loads_table_name)):
        return "loaded"
    formats = {client.prepare_load_table(table).get("table_format") for table in tables}
    if "{load_id}" not in client.config.layout or formats - {None, "native"}:
        return "unknown"
    found = {path for table in tables for path in files(table) if load_id in path}
    for path in found:
        client.fs_client.rm_file(path)
    return "removed" if found else "absent"


class _SqlLoad:
    """One load in a database. A row names its load, or in a nested table its parent."""

    def __init__(self, client: SqlJobClientBase, load_id: str) -> None:
        self._sql, self._schema, self._load_id = client.sql_client, client.schema, load_id
        self._name = client.sql_client.make_qualified_table_name

    def settle(self, tables: Sequence[str]) -> LoadFate:
        if self._has(self._schema.loads_table_name, f"{self._own(C_DLT_LOADS_TABLE_LOAD_ID)} = %s", self._load_id):
            return "loaded"
        conditions = {table: self._of_the_load(table) for table in tables if self._has(table, "1 = 1")}
        if None in conditions.values() or any(map(self._has_orphans, conditions)):
            return "unknown"
        found = [table for table, where in conditions.items() if self._has(table, str(where), self._load_id)]
        for table in sorted(found, key=self._depth, reverse=True):  # a nested row is found only through its parent
            self._sql.execute_sql(f"DELETE FROM {self._name(table)} WHERE {conditions[table]}", self._load_id)
        return "removed" if found else "absent"

    def _of_the_load(self, table: str) -> str | None:
        """The condition for the load's rows, if dlt's columns give one."""
        if parent := self._schema.tables[table].get("parent"):
            where = self._of_the_load(parent)
            return where and f"{self._key(table, 'parent_key')} IN ({self._row_keys(parent)} WHERE {where})"
        has_id = self._schema.naming.normalize_identifier(C_DLT_LOAD_ID) in self._schema.tables[table]["columns"]
        return f"{self._own(C_DLT_LOAD_ID)} = %s" if has_id else None

    def _has_orphans(self, table: str) -> bool:
        """Nested rows may have arrived before their parents, and then nothing says which load they are from."""
        if not (parent := self._schema.tables[table].get("parent")):
            return False
        theirs, ours = self._key(parent, "row_key"), self._key(table, "parent_key")
        match = f"{self._name(parent)}.{theirs} = {self._name(table)}.{ours}"
        return self._has(table, f"NOT EXISTS ({self._row_keys(parent)} WHERE {match})")

    def _has(self, table: str, where: str, *values: str) -> bool:
        top, limit = self._sql._limit_clause_sql(1)
        query = f"SELECT {top} 1 FROM {self._name(table)} WHERE {where} {limit}"
        with suppress(DestinationUndefinedEntity):  # the load did not get as far as making the table
            return bool(self._sql.execute_sql(query, *values))
        return False

    def _depth(self, table: str) -> int:
        parent = self._schema.tables[table].get("parent")
        return 1 + self._depth(parent) if parent else 0

    def _row_keys(self, table: str) -> str:
        return f"SELECT {self._key(table, 'row_key')} FROM {self._name(table)}"

    def _key(self, table: str, hint: Any) -> str:
        return self._sql.escape_column_name(get_first_column_name_with_prop(self._schema.tables[table], hint) or "")

    def _own(self, column: str) -> str:
        return self._sql.escape_column_name(self._schema.naming.normalize_identifier(column))
