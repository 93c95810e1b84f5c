"""A dlt pipeline in the run's private folder, which afterwards holds only cursors and schemas; and reading with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import dlt
from dlt.sources import DltSource

from cartage_core.contracts.context import RunContext
from cartage_core.contracts.destinations import DltLoadedDestination
from cartage_core.contracts.engines import Flow
from cartage_core.dlt_support.resources import keeping_cursors, selected_resources, source_of
from cartage_core.dlt_support.runtime import dlt_failures, dlt_runtime
from cartage_core.dlt_support.workdir import pipelines_folder
from cartage_core.sources.dlt.items import batches

_ALWAYS = {"RESTORE_FROM_DESTINATION": "false"}
"""Our state store is the truth, so that --full-refresh really starts from nothing."""


def opened_pipeline(flow: Flow) -> AbstractContextManager[dlt.Pipeline]:
    return dlt_pipeline(flow.context, _loaded_by_dlt(flow), flow.state.dlt_dir, loads=flow.dlt_load is not None)


@contextmanager
def dlt_pipeline(
    context: RunContext, destination: DltLoadedDestination, dlt_dir: Path | None, *, loads: bool
) -> Iterator[dlt.Pipeline]:
    """Unless it `loads`, its destination is dlt's dummy and is never used."""
    variables = {**destination.dlt_env, **_ALWAYS}
    with dlt_runtime(context.root, variables), pipelines_folder(dlt_dir, context.run_name) as folder:
        with dlt_failures("setting up dlt", "Check the destination's settings, or reset the pipeline's state."):
            made = destination.dlt_destination() if loads else dlt.destinations.dummy()
            dataset = destination.dataset_name or context.pipeline
            pipeline = dlt.pipeline(context.run_name, str(folder), destination=made, dataset_name=dataset)
        try:
            yield pipeline
        finally:
            if pipeline.is_active:
                pipeline.deactivate()


def users_source(flow: Flow, pipeline: dlt.Pipeline) -> DltSource:
    return source_of(pipeline, selected_resources(flow.source.dlt_resources(), "dlt_resources"))


def destination_hints(flow: Flow) -> dict[str, Any]:
    return dict(_loaded_by_dlt(flow).hints)


def _loaded_by_dlt(flow: Flow) -> DltLoadedDestination:
    """Any other destination asks nothing of dlt."""
    destination: DltLoadedDestination = flow.destination
    return destination if destination.capabilities.delivery == "dlt_load" else DltLoadedDestination({}, {}, Path())


def feed(flow: Flow) -> None:
    """A dlt source into a record sink, or into a rehearsal. dlt keeps the cursors and writes no record to disk."""
    with opened_pipeline(flow) as pipeline, keeping_cursors(pipeline) as clear_cursor:
        source, hints = users_source(flow, pipeline), destination_hints(flow)
        if flow.destination.capabilities.delivery == "dlt_load":  # read exactly what the real load would
            for resource in source.selected_resources.values():
                if hints and not flow.has_steps:
                    resource.apply_hints(**hints)
                if hints.get("write_disposition", resource.write_disposition) == "replace":
                    clear_cursor(source, resource)
        with closing(batches(source, flow.context.batch_size)) as read:
            for batch in read:
                flow.feed(batch)
