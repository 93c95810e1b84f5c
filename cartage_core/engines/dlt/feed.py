"""A dlt source into a record sink, or into a rehearsal. dlt keeps the cursors and writes no record to disk."""

from __future__ import annotations

from contextlib import closing

from cartage_core.contracts.engines import Flow
from cartage_core.dlt_support.resources import keeping_cursors, source_of
from cartage_core.engines.dlt.pipeline import destination_hints, opened_pipeline, resources_of
from cartage_core.sources.dlt.items import batches


def feed(flow: Flow) -> None:
    with opened_pipeline(flow) as pipeline, keeping_cursors(pipeline) as clear_cursor:
        source, hints = source_of(pipeline, resources_of(flow.source)), destination_hints(flow)
        if flow.destination.capabilities.delivery == "dlt_load":  # read exactly what the real load would
            for resource in source.selected_resources.values():
                if hints and not flow.has_steps:
                    resource.apply_hints(**hints)
                if hints.get("write_disposition", resource.write_disposition) == "replace":
                    clear_cursor(source, resource)
        with closing(batches(source, flow.context.batch_size)) as read:
            for batch in read:
                flow.feed(batch)
