"""A native load: dlt extracts, normalizes and loads the whole run, once."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial

import dlt
from dlt.sources import DltResource, DltSource

from cartage_core.contracts.engines import DltLoad, Flow
from cartage_core.dlt_support.loads import appended_tables
from cartage_core.dlt_support.own_columns import add_own_columns
from cartage_core.dlt_support.races import despite_races
from cartage_core.dlt_support.resources import count_rows, own_hints, source_of
from cartage_core.dlt_support.runtime import dlt_failures
from cartage_core.dlt_support.stored_tables import Tables, changing_columns, empty_tables, lake_columns
from cartage_core.engines.dlt.duckdb_file import bounded_memory, name_clash_explained, turn_at_file
from cartage_core.engines.dlt.partition import PartitionLoad, partition_load
from cartage_core.engines.dlt.pipeline import destination_hints, opened_pipeline, users_source
from cartage_core.engines.dlt.tables import DestinationTable, file_format, keeping_of, table_resources
from cartage_core.errors import DecisionNeeded, FatalRunError
from cartage_core.records import Batch
from cartage_core.sources.dlt.items import batches

_NOTHING_LOADED = "Nothing was loaded, and the state was not saved."
_PARTLY_LOADED = "The state was not saved. Run again: that finds out what has arrived, and appends no row twice."


def load(flow: Flow, report: DltLoad) -> None:
    with opened_pipeline(flow) as pipeline, partition_load(flow, pipeline) as partition:
        made_as = lake_columns(pipeline)
        with dlt_failures("dlt's extract step", _NOTHING_LOADED), closing(_read(flow)) as read:
            source, tables = _source(flow, pipeline, read, partition)
            if partition:
                partition.take_up(source)
            pipeline.extract(source, loader_file_format=flow.destination.loader_file_format)
        for table in tables:
            table.check_replaced()
            table.check_merged()
        report.extracted()
        with dlt_failures("dlt's normalize step", _NOTHING_LOADED):
            pipeline.normalize()
        with turn_at_file(pipeline):
            with name_clash_explained(pipeline), dlt_failures("dlt's load step", _NOTHING_LOADED):
                _refuse_changed_values(pipeline, made_as)
            for load_id in pipeline.list_normalized_load_packages():  # one source makes one package at most
                report.loading(load_id, appended_tables(pipeline, load_id))
            with (
                name_clash_explained(pipeline),
                _failure_told(pipeline, report),
                dlt_failures("dlt's load step", _PARTLY_LOADED),
                partition.replacing(report) if partition else nullcontext(),
                bounded_memory(pipeline),
            ):
                info = despite_races(pipeline.load)
                info.raise_on_failed_jobs()
                empty_tables(pipeline, [table.table_name for table in tables if table.is_replaced_by_nothing])
            report.loaded()
            flow.destination.after_load(pipeline)
        if on_load := flow.context.services.on_dlt_load:
            on_load(pipeline, info, list(source.selected_resources.values()))


def _refuse_changed_values(pipeline: dlt.Pipeline, made_as: Tables) -> None:
    for name, made, now in changing_columns(pipeline, made_as):
        problem = f"'{name}' was made as {made}, and could change the values of this load, which are {now}"
        hint = "Nothing was loaded. Drop the table and run with --full-refresh, or give its type under 'columns'."
        raise DecisionNeeded(problem, hint)


@contextmanager
def _failure_told(pipeline: dlt.Pipeline, report: DltLoad) -> Iterator[None]:
    """Say so if a load has failed before any row was appended: not every destination could tell that later."""
    try:
        yield
    except FatalRunError:
        packages = [*pipeline.list_normalized_load_packages(), *pipeline.list_completed_load_packages()]
        if not any(appended_tables(pipeline, one, ("started_jobs", "completed_jobs")) for one in packages):
            report.nothing_appended()
        raise


def _source(
    flow: Flow, pipeline: dlt.Pipeline, read: Iterator[Batch], partition: PartitionLoad | None
) -> tuple[DltSource, list[DestinationTable]]:
    """In a retry `read` gives the fixed rejects, and the real source gives only its hints."""
    table_for = partition.table if partition else partial(DestinationTable, flow, pipeline.destination)
    if not flow.source.capabilities.dlt_resources:
        table = table_for(flow.context.pipeline)
        return source_of(pipeline, _from_records(flow, table, read)), [table]
    source = users_source(flow, pipeline)
    tables = [table_for(*named) for named in source.selected_resources.items()]
    warn_of_doubling(flow, tables)
    if not flow.context.retry:
        if not flow.has_steps and not partition:
            return _untouched(flow, source, tables), tables
        read = batches(source, flow.context.batch_size)
    return source_of(pipeline, table_resources(read, tables)), tables


def _untouched(flow: Flow, source: DltSource, tables: list[DestinationTable]) -> DltSource:
    hints = destination_hints(flow)
    for resource, table in zip(source.selected_resources.values(), tables, strict=True):
        if flow.source.capabilities.arrow_resources:
            add_own_columns(resource).apply_hints(file_format=file_format(flow.destination.dlt_destination()))
        resource.apply_hints(**hints)
        count_rows(resource, partial(table.pass_through, keeping_of(own_hints(resource))))
        if table.is_replaced_once:
            resource.apply_hints(write_disposition="replace")
    return source


def _from_records(flow: Flow, table: DestinationTable, read: Iterator[Batch]) -> list[DltResource]:
    if (first := next(read, None)) is None:  # with nothing to read, dlt would empty a table that it replaces
        return [dlt.resource([], name=table.name)]
    warn_of_doubling(flow, [table])
    if flow.context.incremental and not table.is_replaced_once and table.hints.get("write_disposition") == "replace":
        flow.context.caution("the source is incremental and the table is replaced: it will hold only the new rows")
    return table_resources(itertools.chain([first], read), [table])


def warn_of_doubling(flow: Flow, tables: list[DestinationTable]) -> None:
    is_kept = not flow.context.replace and not flow.context.partition
    if flow.context.full_refresh and is_kept and any(table.appends for table in tables):
        flow.context.warn(
            "--full-refresh does not empty a table that is appended to: the rows that it holds will be there twice. "
            "--replace replaces it in this one run"
        )


def warn_in_a_rehearsal(flow: Flow) -> None:
    """As the load would. The tables' hints come from the source, which is made for that but not read."""
    with opened_pipeline(flow) as pipeline:
        destination = flow.destination.dlt_destination()
        named: list[tuple[str, DltResource | None]] = [(flow.context.pipeline, None)]
        if flow.source.capabilities.dlt_resources:
            named = list(users_source(flow, pipeline).selected_resources.items())
        warn_of_doubling(flow, [DestinationTable(flow, destination, *one) for one in named])


def _read(flow: Flow) -> Generator[Batch]:
    yield from flow.source.read(flow.state.data)
