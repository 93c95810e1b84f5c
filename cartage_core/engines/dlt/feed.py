"""A dlt source into a record sink, or into a rehearsal. dlt keeps the cursors and writes no record to disk."""

from __future__ import annotations

from contextlib import closing

from dlt.extract.state import reset_resource_state

from cartage_core.contracts.engines import Flow
from cartage_core.engines.dlt.pipeline import destination_hints, opened_pipeline, resources_of, source_of
from cartage_core.sources.dlt.items import batches


def feed(flow: Flow) -> None:
    with opened_pipeline(flow) as pipeline, pipeline.managed_state() as state:
        source, hints = source_of(pipeline, resources_of(flow.source)), destination_hints(flow)
        if flow.destination.capabilities.delivery == "dlt_load":  # read exactly what the real load would
            for resource in source.selected_resources.values():
                if hints and not flow.has_steps:
                    resource.apply_hints(**hints)
                if hints.get("write_disposition", resource.write_disposition) == "replace":
                    reset_resource_state(resource.name, state.get("sources", {}).get(source.name, {}))
        with closing(batches(source, flow.context.batch_size)) as read:
            for batch in read:
                flow.feed(batch)
