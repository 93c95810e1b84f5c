"""A native load: dlt extracts, normalizes and loads the whole run, once."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import dlt
from dlt.sources import DltResource, DltSource

from cartage_core.contracts.engines import DltLoad, Flow
from cartage_core.dlt_support.resources import count_rows, own_hints, source_of
from cartage_core.dlt_support.runtime import dlt_failures
from cartage_core.engines.dlt.duckdb_file import bounded_memory, name_clash_explained, turn_at_file
from cartage_core.engines.dlt.pipeline import destination_hints, opened_pipeline, users_source
from cartage_core.engines.dlt.tables import DestinationTable, keeping_of, table_resources
from cartage_core.errors import DecisionNeeded, FatalRunError
from cartage_core.records import Batch
from cartage_core.sources.dlt.items import batches

_NOTHING_LOADED = "Nothing was loaded, and the state was not saved."
_PARTLY_LOADED = "The state was not saved. dlt loads a table at a time, so check the tables that append before a rerun."


def load(flow: Flow, report: DltLoad) -> None:
    with opened_pipeline(flow) as pipeline:
        with dlt_failures("dlt's extract step", _NOTHING_LOADED), closing(_read(flow)) as read:
            source = _source(flow, report, pipeline, read)
            pipeline.extract(source, loader_file_format=flow.destination.loader_file_format)
        report.extracted()
        with dlt_failures("dlt's normalize step", _NOTHING_LOADED):
            pipeline.normalize()
        with turn_at_file(pipeline):
            with (
                name_clash_explained(pipeline),
                _no_retry_once_appended(pipeline),
                dlt_failures("dlt's load step", _PARTLY_LOADED),
                bounded_memory(pipeline),
            ):
                info = pipeline.load()
                info.raise_on_failed_jobs()
            report.loaded()
            flow.destination.after_load(pipeline)
        if on_load := flow.context.services.on_dlt_load:
            on_load(pipeline, info, list(source.selected_resources.values()))


@contextmanager
def _no_retry_once_appended(pipeline: dlt.Pipeline) -> Iterator[None]:
    """A scheduler may repeat a load that never got through, but not one that has added rows to a table."""
    try:
        yield
    except FatalRunError as error:
        tables = pipeline.default_schema.data_tables()
        appending = {table["name"] for table in tables if table.get("write_disposition", "append") == "append"}
        packages = [*pipeline.list_normalized_load_packages(), *pipeline.list_completed_load_packages()]
        done = [job for one in packages for job in pipeline.get_load_package_info(one).jobs["completed_jobs"]]
        if any(job.job_file_info.table_name in appending for job in done):
            raise DecisionNeeded(error.message, error.hint, location=error.location, code=error.code) from error
        raise


def _source(flow: Flow, report: DltLoad, pipeline: dlt.Pipeline, read: Iterator[Batch]) -> DltSource:
    """In a retry `read` gives the fixed rejects, and the real source gives only its hints."""
    if not flow.source.capabilities.dlt_resources:
        return source_of(pipeline, _from_records(flow, pipeline.destination, read))
    source = users_source(flow, pipeline)
    if not flow.context.retry:
        if not flow.has_steps:
            return _untouched(flow, report, source)
        read = batches(source, flow.context.batch_size)
    tables = [DestinationTable(flow, pipeline.destination, *named) for named in source.selected_resources.items()]
    return source_of(pipeline, table_resources(read, tables))


def _untouched(flow: Flow, report: DltLoad, source: DltSource) -> DltSource:
    hints = destination_hints(flow)
    for resource in source.selected_resources.values():
        resource.apply_hints(**hints)
        count_rows(resource, partial(report.pass_through, resource.name, keeping_of(own_hints(resource))))
    return source


def _from_records(flow: Flow, destination: Any, read: Iterator[Batch]) -> list[DltResource]:
    table, first = DestinationTable(flow, destination, flow.context.pipeline), next(read, None)
    if first is None:  # with nothing to read, dlt would empty a table that it replaces
        return [dlt.resource([], name=table.name)]
    if flow.context.incremental and table.hints.get("write_disposition") == "replace":
        flow.context.caution("the source is incremental and the table is replaced: it will hold only the new rows")
    return table_resources(itertools.chain([first], read), [table])


def _read(flow: Flow) -> Generator[Batch]:
    yield from flow.source.read(flow.state.data)
