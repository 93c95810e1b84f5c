"""Advancing state: the checkpoint is saved, and the load ends."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from cartage_core.contracts.context import PipelineState
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.entries import retire
from cartage_core.pipelines.delivery.holdings import as_json
from cartage_core.state.checkpoint import save_checkpoint
from cartage_core.state.dlt_archive import pack_dlt_state


def advance(delivery: Delivery, state: PipelineState) -> None:
    """The checkpoint goes first: a run that dies in between leaves entries that are not needed, never the reverse."""
    result, ledger = delivery.tally.result, delivery.ledger
    delivery.check_lock()
    if state.dlt_dir:
        pack_dlt_state(ledger.place, state.dlt_dir)
    last_run = {"errors": result.rejected, "ok": result.ok, "read": result.read, "run_id": result.run_id}
    save_checkpoint(ledger.place, state.data | {"last_run": last_run} | ({"has_ledger": True} if ledger.exists else {}))
    result.state_advanced = True
    if ledger.exists:
        _end_the_load(delivery, state.data.get("files", {}))


def _end_the_load(delivery: Delivery, remembered: Collection[str]) -> None:
    """Only of the files that were read: one that is away for a moment may come back with its load unfinished.

    The entries of files that state has `remembered` stay, for as long as those have the rows.
    """
    ledger, done = delivery.ledger, delivery.files_and_their_loads()
    loads = ledger.facts.get("loads", {})
    kept = {name for file in remembered for name in (file, loads.get(file))}
    delivery.holdings.retire_what_has_left()
    rows = "fixed_row IS NULL" if ledger.facts.get("key") else "true"
    retire(ledger, f"{rows} AND file IN (SELECT value FROM json_each(?))", as_json(done - kept))
    facts: dict[str, Any] = {
        "loads": {file: load for file, load in loads.items() if file != load and (file in kept or file not in done)},
        "unfinished": sorted({*ledger.facts.get("unfinished", ())} - done),
    }
    if any(ledger.facts.get(name, value) != value for name, value in facts.items()):
        ledger.write(**facts)
