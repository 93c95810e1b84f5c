"""Replacing one partition of dlt's tables, beside runs that replace others: in a database, or in a folder of files."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import dlt
from dlt.common.destination.exceptions import DestinationException
from dlt.common.schema.utils import new_table
from dlt.destinations.impl.filesystem.filesystem import FilesystemClient
from dlt.destinations.job_client_impl import SqlJobClientBase

from cartage_core.config.project.partitions import Partition
from cartage_core.dlt_support.destinations import can_merge, client_of
from cartage_core.dlt_support.races import despite_races
from cartage_core.dlt_support.stored_tables import stored_columns
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.state.hashing import digest

COLUMN = "_partition"
_TABLE_FOLDER = "{table_name}/"
_STORED_AS = {"json": "text", "wei": "decimal"}  # by destinations that lack the first type


class PartitionStore:
    """Where the partition `key` of some tables lies. Tables are named as the destination has them."""

    merges: bool  # whether rows are to be merged on `COLUMN`; if not they are appended

    def __init__(self, pipeline: dlt.Pipeline, key: str, run_id: str) -> None:
        self._pipeline, self._key, self._run_id = pipeline, key, run_id

    def configured(self) -> AbstractContextManager[None]:
        """Inside, dlt loads apart from other partitions."""
        raise NotImplementedError

    def take_up(self, schema: dlt.Schema, tables: Collection[str]) -> None:
        """Before extracting: refuse a table whose rows have no partition, and learn its columns."""
        raise NotImplementedError

    def prepare(self, filled: Collection[str], unfinished: Collection[str]) -> None:
        """Before loading the tables for which there are rows. `unfinished` are the ids of runs that did not end."""

    def finish(self, tables: Collection[str], filled: Collection[str], load_ids: Collection[str]) -> None:
        """After loading: remove what earlier loads have left of the partition."""
        raise NotImplementedError

    @contextmanager
    def _with_settings(self, **settings: str) -> Iterator[None]:
        """As arguments of the factory, which go before all other configuration. A user's module may keep that."""
        destination = self._pipeline.destination
        before, destination.config_params = destination.config_params, {**destination.config_params, **settings}
        try:
            yield
        finally:
            destination.config_params = before


def partition_store(pipeline: dlt.Pipeline, key: str, run_id: str) -> PartitionStore:
    kind = pipeline.destination.client_class
    if issubclass(kind, FilesystemClient):
        return _Folders(pipeline, key, run_id)
    if issubclass(kind, SqlJobClientBase) and can_merge("table", None, pipeline.destination):
        return _Database(pipeline, key, run_id)
    problem = f"dlt's destination {pipeline.destination.destination_name} cannot replace a partition"
    raise CartageError(problem, "Load a SQL database or a filesystem.", code="invalid_option")


def _not_partitioned(table: str) -> DecisionNeeded:
    problem = f"the table '{table}' was loaded without partitions, and its rows would stay beside the new ones"
    return DecisionNeeded(problem, "Drop it, or set another 'table_name'. Then run its partitions.")


class _Database(PartitionStore):
    """dlt's merge deletes and inserts in one transaction. It empties its staging tables, so each run has its own."""

    merges = True

    def configured(self) -> AbstractContextManager[None]:
        return self._with_staging_of(self._run_id)

    def _with_staging_of(self, run_id: str) -> AbstractContextManager[None]:
        own = digest([self._pipeline.pipeline_name, run_id])[:12]
        return self._with_settings(staging_dataset_name_layout=f"%s_staging_{own}")

    def take_up(self, schema: dlt.Schema, tables: Collection[str]) -> None:
        """With the table's own types, dlt fits this partition's values as it would in one long load."""
        with client_of(self._pipeline, schema) as client:
            for table, columns in stored_columns(client, tables).items():
                if schema.naming.normalize_identifier(COLUMN) not in columns:
                    raise _not_partitioned(table)
                own = [column for name, column in columns.items() if not name.lower().startswith("_dlt_")]
                schema.update_table(new_table(table, columns=own), normalize_identifiers=False)

    def prepare(self, filled: Collection[str], unfinished: Collection[str]) -> None:
        """A database may go on with a killed run's merge. Dropping its staging waits for that, or makes it fail."""
        schema = self._pipeline.default_schema
        for run_id in unfinished:
            with self._with_staging_of(run_id), client_of(self._pipeline, schema) as client:
                _drop_staging(client)

        def migrate() -> None:
            with client_of(self._pipeline, schema) as client:
                client.initialize_storage()
                client.update_stored_schema({*filled, *schema.dlt_table_names()}, force=True)

        despite_races(migrate, lambda error: isinstance(error, DestinationException))
        with client_of(self._pipeline, schema) as client:
            for table, columns in stored_columns(client, filled).items():
                _check_types(table, schema.get_table_columns(table), columns)

    def finish(self, tables: Collection[str], filled: Collection[str], load_ids: Collection[str]) -> None:
        schema = self._pipeline.default_schema
        with client_of(self._pipeline, schema) as client:
            sql = client.sql_client
            column = sql.escape_column_name(schema.naming.normalize_identifier(COLUMN))
            for table in stored_columns(client, set(tables) - set(filled)):
                sql.execute_sql(f"DELETE FROM {sql.make_qualified_table_name(table)} WHERE {column} = %s", self._key)
            _drop_staging(client)


def _check_types(table: str, ours: Any, stored: dict[str, Any]) -> None:
    """Copying from staging would cast, and 1.5 would silently become 2."""
    for name in ours.keys() & stored.keys():
        wanted, found = ours[name]["data_type"], stored[name]["data_type"]
        if found not in (wanted, _STORED_AS.get(wanted)):
            problem = f"the column {table}.{name} is {found}, and this partition has {wanted} for it"
            hint = "Nothing was loaded. If another partition has just made the column, run this one again.\n"
            raise FatalRunError(problem, f"{hint}If not, give its type under 'columns'.", code="dlt_failed")


def _drop_staging(client: Any) -> None:
    with client.with_staging_dataset():
        if client.is_storage_initialized():
            client.sql_client.drop_dataset()


class _Folders(PartitionStore):
    """Each partition is a folder in that of its table. The new files are there before the old ones go."""

    merges = False

    def configured(self) -> AbstractContextManager[None]:
        layout = client_of(self._pipeline).config.layout
        if not layout.startswith(_TABLE_FOLDER) or "{load_id}" not in layout:
            hint = f"Begin 'layout' with {_TABLE_FOLDER}, and keep {{load_id}} in it."
            raise CartageError("with this layout, a partition's files cannot be found", hint, code="invalid_option")
        return self._with_settings(layout=layout.replace(_TABLE_FOLDER, f"{_TABLE_FOLDER}{self._folder}/", 1))

    def take_up(self, schema: dlt.Schema, tables: Collection[str]) -> None:
        for table in tables:
            if any("/" not in name for name in self._files(schema, table).values()):
                raise _not_partitioned(table)

    def finish(self, tables: Collection[str], filled: Collection[str], load_ids: Collection[str]) -> None:
        schema = self._pipeline.default_schema
        files = client_of(self._pipeline, schema).fs_client
        for path, name in (both for table in tables for both in self._files(schema, table).items()):
            if name.startswith(f"{self._folder}/") and not any(load_id in name for load_id in load_ids):
                files.rm_file(path)

    @property
    def _folder(self) -> str:
        return Partition(self._key).name

    def _files(self, schema: dlt.Schema, table: str) -> dict[str, str]:
        """By its path, the name of each inside the table's folder."""
        client = client_of(self._pipeline, schema)
        folder = posixpath.join(client.dataset_path, table, "")
        return {path: path.removeprefix(folder) for path in client.fs_client.find(folder)}
