"""The check that reconciles a destination. It runs only when people execute it, and a step that loads skips it."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.destinations import DestinationCapabilities
from cartage_core.errors import CartageError
from cartage_dagster.metadata import ROWS_SHOWN, table
from cartage_dagster.pipelines.checks import check_spec
from cartage_dagster.steps import PipelineConfig, StepRuntime, progress_log

RECONCILED = "reconciled"
_DESCRIPTION = "Sets the whole source against the ledger and the system. Loading skips it: execute it by itself."


def reconciled_spec(
    asset: dg.AssetSpec, pipeline: Pipeline, route: Route, can: DestinationCapabilities
) -> Iterator[dg.AssetCheckSpec]:
    """Where there is something to prove: a ledger, a total, or a way to read back."""
    if can.delivery == "posting" or can.optional_ledger or pipeline.controls or route.destination.read_back:
        yield check_spec(RECONCILED, asset, _DESCRIPTION)


def reconciled(
    key: dg.AssetKey, pipeline: Pipeline, route: Route, runtime: StepRuntime, config: PipelineConfig
) -> dg.AssetCheckResult:
    from cartage_core.pipelines.reconcile.reconciler import ReconcileOptions, reconcile_route

    accept = tuple(config.accept)
    if accept and (config.dry_run or config.simulate):
        problem = "a difference that is accepted is stored, so that cannot be rehearsed"
        raise CartageError(problem, "Remove 'accept', or end the rehearsal.", code="invalid_option")
    options = ReconcileOptions(env=runtime.env, offline=config.offline, accept=accept, reason=config.reason)
    with progress_log(runtime.context) as progress:
        services = replace(runtime.services, on_progress=progress.begin)
        found = reconcile_route(runtime.project, pipeline, route, options, services)
    for remark in found.remarks:
        runtime.log(logging.WARNING, remark)
    metadata: dict[str, Any] = found.documents | {"accepted": found.accepted}
    if found.differences:
        metadata["differences"] = table(
            line | {"accepted": line["accepted"] and line["accepted"]["reason"]}
            for line in found.differences[:ROWS_SHOWN]
        )
    if found.controls:
        amounts = ("expected", "source", "loaded", "unrecorded", "open", "dismissed", "repeated", "changed", "found")
        metadata["controls"] = table(
            {
                "control": line["name"],
                "group": ", ".join(line["by"].values()),
                **{one: line.get(one) for one in amounts},
            }
            for line in found.controls[:ROWS_SHOWN]
        )
    if found.problems:
        metadata["problems"] = "\n".join(found.problems)
    told = [found.summary, *found.obstacles, *([found.why_unchecked] if found.documents["unchecked"] else [])]
    return dg.AssetCheckResult(
        asset_key=key, check_name=RECONCILED, passed=found.agrees, description=" ".join(told), metadata=metadata
    )
