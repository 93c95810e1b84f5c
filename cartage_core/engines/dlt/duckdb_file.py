"""What a load into a local DuckDB file needs. For any other destination these do nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import dlt

from cartage_core.dlt_support.destinations import client_of
from cartage_core.dlt_support.runtime import dlt_failures
from cartage_core.engines.dlt.row_groups import ROW_GROUP
from cartage_core.errors import DecisionNeeded, FatalRunError

LARGE_LOAD = 2_000_000
"""In rows. Below this, DuckDB's memory is left alone."""

_LEAST_MEMORY = 400 * 2**20
_CELL_OVERHEAD = 16
_MARGIN = 6


def turn_at_file(pipeline: dlt.Pipeline) -> AbstractContextManager[Any]:
    """The file needs its folder, and has one writer: runs that share it wait for each other."""
    if not _is_duckdb(pipeline):
        return nullcontext()
    from filelock import FileLock

    with dlt_failures("finding the DuckDB file", "Check the connection's 'credentials'."):
        credentials: Any = client_of(pipeline).config.credentials
        if not (database := Path(credentials.database)).is_absolute():  # a connection that a factory opened itself
            return nullcontext()
        database.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(database.with_name(f".{database.name}.lock"))


@contextmanager
def name_clash_explained(pipeline: dlt.Pipeline) -> Iterator[None]:
    """DuckDB names a catalog after the file. dlt takes its complaint for a race, and advises a retry."""
    try:
        yield
    except FatalRunError as error:
        if "Ambiguous reference to catalog or schema" not in error.message:
            raise
        problem = f"the dataset '{pipeline.dataset_name}' is named like its DuckDB file, so nothing was loaded"
        raise DecisionNeeded(problem, "Set another 'dataset_name', or another file in 'credentials'.") from error


@contextmanager
def bounded_memory(pipeline: dlt.Pipeline) -> Iterator[None]:
    """DuckDB caches what it writes, up to most of the machine's memory. Plain inserts need only a few row groups.

    The limit lasts as long as this connection, and dlt lays a `memory_limit` of the user's over it.
    """
    if not _is_duckdb(pipeline) or not (needed := _memory_needed(pipeline)):
        yield
        return
    with pipeline.sql_client() as client:
        if not _keeps_indexes(pipeline, client):
            lower = f"least({needed}, parse_formatted_bytes(current_setting('memory_limit')))"
            client.execute_sql(f"SET memory_limit = ({lower} || 'B')")
        yield


def _is_duckdb(pipeline: dlt.Pipeline) -> bool:
    return pipeline.destination.destination_type == "dlt.destinations.duckdb"


def _keeps_indexes(pipeline: dlt.Pipeline, client: Any) -> bool:
    """An index has to fit in memory whole."""
    config: Any = pipeline.destination_client().config
    return bool(config.create_indexes or client.execute_sql("SELECT 1 FROM duckdb_tables() WHERE index_count > 0"))


def _memory_needed(pipeline: dlt.Pipeline) -> int | None:
    """None for a small load, and for one that merges or has files other than Parquet."""
    from pyarrow.parquet import read_metadata

    packages = map(pipeline.get_load_package_info, pipeline.list_normalized_load_packages())
    paths = [job.file_path for package in packages for job in package.jobs["new_jobs"]]
    merges = any(table.get("write_disposition") == "merge" for table in pipeline.default_schema.data_tables())
    if merges or not all(path.endswith(".parquet") for path in paths):
        return None
    files = [read_metadata(path) for path in paths]
    if sum(file.num_rows for file in files) < LARGE_LOAD:
        return None
    writers = os.cpu_count() or 1
    return max(_LEAST_MEMORY, _MARGIN * writers * ROW_GROUP * sum(map(_widest_row, files)))


def _widest_row(file: Any) -> int:
    groups = (file.row_group(at) for at in range(file.num_row_groups))
    content = max((group.total_byte_size // group.num_rows for group in groups if group.num_rows), default=0)
    return int(content + _CELL_OVERHEAD * file.num_columns)
