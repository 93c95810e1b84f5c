"""What a partition's run promises: that it replaces just that partition, or else posts each key once over all."""

from __future__ import annotations

import datetime as dt
from dataclasses import replace

from cartage_core.config.project.partitions import Partition
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.secrets.references import referenced
from cartage_core.errors import CartageError
from cartage_core.pipelines.assembly import Parts, build_destination, run_context
from cartage_core.pipelines.environment import Environment
from cartage_core.results import RunResult

_NEVER = Partition("-", dt.datetime.min, dt.datetime.min)


def check_partitioned(environment: Environment, pipeline: Pipeline, parts: Parts) -> None:
    """Refuse a pipeline that cannot keep the promise."""
    if pipeline.partitions is None:
        return
    route = next(route for route in pipeline.routes if route.run_name == parts.context.run_name)
    if route.partition is None:
        raise CartageError(f"{pipeline.label} has partitions, and none was chosen", "Name one.")
    if not _tells_partitions_apart(environment, pipeline, route):
        problem = "nothing here depends on the partition, so each would get all of the rows"
        hint = "Use ${partition:key} in the source, or give it a cursor. A table can have 'partitions: false'."
        raise CartageError(problem, hint, location=pipeline.at("source"), code="invalid_option")
    if obstacle := _obstacle(environment, pipeline, route, parts):
        raise CartageError(*obstacle, location=route.destination.at(), code="invalid_option")


def _tells_partitions_apart(environment: Environment, pipeline: Pipeline, route: Route) -> bool:
    """A cursor has its bounds by now, and they are references too."""
    project = environment.project
    connections = [project.connection(name).block for name in project.connections_used(pipeline, [route])]
    blocks = [pipeline.source.block, *(step.block for step in pipeline.steps), route.destination.block, *connections]
    return bool(referenced(blocks, "partition"))


def _obstacle(environment: Environment, pipeline: Pipeline, route: Route, parts: Parts) -> tuple[str, str] | None:
    can, store = parts.destination.capabilities, environment.store.capabilities
    if parts.terms:
        if not (parts.ledger.ledger and parts.key):
            return "only a ledger with a key can post a document once over all partitions", "Give it a 'key'."
        if parts.terms.sends_changes:
            hint = "Send changes by a pipeline without 'partitions'."
            return "a partition cannot change a document that another one has posted", hint
        if not store.lists_folders or not (store.local or store.conditional_writes):
            hint = "Keep state in a folder, or on an S3 store with conditional writes."
            return "in this state store, partitions cannot see what the others have posted", hint
    elif can.replaces_file:
        if not parts.context.retry and not _has_a_file_of_its_own(environment, pipeline, route, parts):
            return "all partitions would replace the same file", "Put ${partition:key} into 'file'."
    elif can.delivery != "dlt_load":
        return "this destination cannot replace a partition", "Give it 'ledger: true' and a 'key', or load a table."
    return None


def _has_a_file_of_its_own(environment: Environment, pipeline: Pipeline, route: Route, parts: Parts) -> bool:
    other = route.in_partition(_NEVER)
    context = replace(run_context(environment, pipeline, other, RunResult()), run_id=parts.context.run_id)
    return build_destination(environment, other, context).output_path() != parts.destination.output_path()
