"""The control totals for the report, which reads no row of the source."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from cartage_core.config.project.pipeline import Pipeline
from cartage_core.ledger.amounts import Sums
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.pipelines.controls.tally import GROUPS_KEPT, lines_for
from cartage_core.state.reconciliation import Reconciliation
from cartage_core.state.totals import read_totals


def signed_totals(
    pipeline: Pipeline,
    ledger: Ledger,
    unloaded: UnloadedRows,
    history: list[dict[str, Any]],
    reconciliation: Reconciliation | None,
) -> dict[str, Any]:
    """Those of a reconciliation after which nothing has happened, or else the last run's with the ledger's."""
    stored = [read_totals(ledger.folder, history), vars(reconciliation) if reconciliation else None]
    latest: dict[str, Any] = max(filter(None, stored), key=lambda one: one["run_id"], default={})
    is_reconciled = latest is stored[1] and all(run["run_id"] < latest["run_id"] for run in history)
    sums, controls, remarks = Sums(ledger), [], []
    counted = (*unloaded.units.values(), unloaded.earlier)
    has_other_rows = any(one.loaded for one in counted) or ledger.facts.get("retired")
    for spec in pipeline.controls:
        lines = [line for line in latest.get("controls", ()) if line["name"] == spec.name]
        if not lines:
            remarks.append(f"No row has been added up for {spec.name}.")
        elif len(lines) >= GROUPS_KEPT:
            remarks.append(f"Of {spec.name}, only {GROUPS_KEPT:,} totals are kept, the wrong ones first.")
        if is_reconciled or not lines:
            controls += lines
            continue
        groups = {
            tuple(line["by"].values()): {name: Decimal(line[name]) for name in ("source", "expected") if name in line}
            for line in lines
        }
        columns = ["source", "loaded", "rest"]
        if sums.add_loaded(spec.name) or has_other_rows:
            remarks.append(f"Some rows were loaded with no record of {spec.name}. 'cartage reconcile' adds them up.")
            columns = ["source"]
        for group, loaded in sums.groups(spec.name):
            if group in groups or len(groups) < GROUPS_KEPT:
                groups[group] = groups.get(group, {}) | loaded
        controls += lines_for(spec, list(groups.items()), columns)
    problems = latest.get("problems", []) if pipeline.controls else []
    return {
        "controls": controls,
        "controls_of": latest.get("run_id"),
        "control_problems": problems,
        "control_remarks": remarks,
    }
