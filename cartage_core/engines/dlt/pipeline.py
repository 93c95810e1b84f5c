"""A dlt pipeline in the run's private folder, which afterwards holds only cursors and schemas."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dlt
from dlt.common.schema.utils import normalize_schema_name
from dlt.extract import DltResource, DltSource

from cartage_core.contracts.destinations import DltLoadedDestination
from cartage_core.contracts.engines import Flow
from cartage_core.contracts.sources import Source
from cartage_core.dlt_support.failures import dlt_failures
from cartage_core.dlt_support.runtime import dlt_runtime
from cartage_core.sources.dlt.items import as_source, selected_resources

_ALWAYS = {"RESTORE_FROM_DESTINATION": "false"}
"""Our state store is the truth, so that --full-refresh really starts from nothing."""


@contextmanager
def opened_pipeline(flow: Flow) -> Iterator[dlt.Pipeline]:
    """Unless the run loads natively, its destination is dlt's dummy and is never used."""
    context, variables = flow.context, _loaded_by_dlt(flow).dlt_env
    with dlt_runtime(context.root, {**variables, **_ALWAYS}), _folder(flow.state.dlt_dir, context.run_name) as folder:
        with dlt_failures("setting up dlt", "Check the destination's settings, or reset the pipeline's state."):
            destination = flow.destination.dlt_destination() if flow.dlt_load else dlt.destinations.dummy()
            dataset = _loaded_by_dlt(flow).dataset_name or context.pipeline
            pipeline = dlt.pipeline(context.run_name, str(folder), destination=destination, dataset_name=dataset)
        try:
            yield pipeline
        finally:
            if pipeline.is_active:
                pipeline.deactivate()


def source_of(pipeline: dlt.Pipeline, resources: list[DltResource]) -> DltSource:
    """One schema for the whole run, whatever the user's source is called; the cursors are filed under its name."""
    earlier = pipeline.default_schema_name or next(iter(pipeline.state.get("sources", {})), None)  # outlasts a rename
    return as_source(resources, earlier or normalize_schema_name(pipeline.pipeline_name))


def resources_of(source: Source) -> list[DltResource]:
    return selected_resources(source.dlt_resources(), "dlt_resources")


def destination_hints(flow: Flow) -> dict[str, Any]:
    return dict(_loaded_by_dlt(flow).hints)


def _loaded_by_dlt(flow: Flow) -> DltLoadedDestination:
    """Any other destination asks nothing of dlt."""
    destination: DltLoadedDestination = flow.destination
    return destination if destination.capabilities.delivery == "dlt_load" else DltLoadedDestination({}, {}, Path())


@contextmanager
def _folder(kept: Path | None, name: str) -> Iterator[Path]:
    """dlt writes a file's path into DuckDB's SQL unescaped, so it cannot work in a path with a quote or a wildcard."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if kept is None or set("'*?[") & set(str(kept.resolve())) else kept
        _copy(kept, folder)
        _tidy(folder / name)
        try:
            yield folder
        finally:
            _tidy(folder / name)
            _copy(folder, kept)


def _copy(source: Path | None, target: Path | None) -> None:
    if source and target and source != target:
        shutil.copytree(source, target, dirs_exist_ok=True)


def _tidy(folder: Path) -> None:
    """Drop records, the trace, and the paths by which dlt would look for a DuckDB file where it first ran."""
    for packages in ("load", "normalize"):
        if (folder / packages).exists():
            shutil.rmtree(folder / packages)
    (folder / "trace.pickle").unlink(missing_ok=True)
    if (path := folder / "state.json").exists():
        state = json.loads(path.read_bytes())
        for key in ("initial_cwd", "last_run_context"):
            state.get("_local", {}).pop(key, None)
        path.write_text(json.dumps(state))
