"""A load that an earlier run began, with dlt's state as that run had it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from cartage_core.contracts.context import RunContext
from cartage_core.contracts.destinations import DltLoadedDestination
from cartage_core.contracts.engines import LoadFate
from cartage_core.dlt_support.loads import settle_load
from cartage_core.dlt_support.runtime import dlt_failures
from cartage_core.engines.dlt.duckdb_file import turn_at_file
from cartage_core.engines.dlt.pipeline import dlt_pipeline


def settle(
    context: RunContext, destination: DltLoadedDestination, dlt_dir: Path, load_id: str, tables: Sequence[str]
) -> LoadFate:
    with (
        dlt_pipeline(context, destination, dlt_dir, loads=True) as pipeline,
        turn_at_file(pipeline),
        dlt_failures("asking the destination about an earlier load", "Nothing was loaded. Run again once it answers."),
    ):
        return settle_load(pipeline, load_id, tables)


def run_hooks(context: RunContext, destination: DltLoadedDestination, dlt_dir: Path) -> None:
    with dlt_pipeline(context, destination, dlt_dir, loads=True) as pipeline, turn_at_file(pipeline):
        destination.after_load(pipeline)
