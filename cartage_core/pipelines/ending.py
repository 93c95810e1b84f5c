"""What a run leaves in the state store when it ends: checkpoint, open rejects and history."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cartage_core.contracts.adapters import TracksFiles
from cartage_core.contracts.context import PipelineState
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.entries import LEFT_ITS_FILE, retire
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import pack_dlt_state, save_checkpoint
from cartage_core.state.rejects import OpenReject, still_open, write_open_rejects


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
        _end_the_load(delivery)


def _end_the_load(delivery: Delivery) -> None:
    """Only of the files that were read: one that is away for a moment may come back with its load unfinished."""
    ledger, loads = delivery.ledger, delivery.ledger.facts.get("loads", {})
    done = delivery.files_and_their_loads()
    if ledger.count("fixed_row IS NOT NULL"):  # these entries may be all that closes the rejects of a killed retry
        write_open_rejects(ledger.place, still_open(ledger))
    if delivery.parts.context.incremental and isinstance(delivery.parts.source, TracksFiles):
        loads = {file: load for file, load in loads.items() if file != load}
        if next(ledger.query("SELECT 1 FROM sqlite_master WHERE name = 'seen'"), None):
            retire(ledger, LEFT_ITS_FILE)
    else:
        loads = {file: load for file, load in loads.items() if file not in done}
        rows = "fixed_row IS NULL" if ledger.facts.get("key") else "true"
        retire(ledger, f"{rows} AND file IN (SELECT value FROM json_each(?))", json.dumps(sorted(done)))
    facts: dict[str, Any] = {
        "loads": loads,
        "unfinished": sorted({*ledger.facts.get("unfinished", ())} - done),
        "renamed": {},
    }
    if any(ledger.facts.get(name, value) != value for name, value in facts.items()):
        ledger.write(**facts)


def update_open_rejects(delivery: Delivery) -> None:
    tally = delivery.tally

    def stays(reject: OpenReject) -> bool:
        if delivery.parts.context.retry:
            return reject.id not in tally.rejected_again and (
                bool(tally.result.fatal) or reject.id not in tally.retried
            )
        if reject.file:
            return reject.file not in superseded
        return reject.passed and delivery.parts.context.incremental and not delivery.options.full_refresh

    def merged() -> Iterator[OpenReject]:
        ids = set()
        for reject in tally.open_rejects():
            if reject.id not in ids:
                ids.add(reject.id)
                yield replace(reject, passed=reject.passed or tally.result.state_advanced)
        for reject in still_open(delivery.ledger):
            if reject.id not in ids and stays(reject):
                yield replace(reject, passed=reject.passed or tally.result.state_advanced)

    superseded = delivery.files_and_their_loads() - delivery.replaced_files
    write_open_rejects(delivery.ledger.place, merged())


def history_entry(result: RunResult, kind: str, *, ended: bool) -> dict[str, Any]:
    status = "failed" if result.fatal else "rejects" if result.needs_attention else "ok"
    line = replace(result, errors=[]).to_dict()
    kept = {name: value for name, value in line.items() if name not in ("errors", "notes", "pipeline", "destination")}
    return kept | {"kind": kind, "status": status if ended else "interrupted"}
