"""What a run saves at its end: the rejects that are open, the checkpoint, and the end of the load."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from cartage_core.contracts.context import PipelineState
from cartage_core.dlt_support.workdir import keeps_source_state, pack_dlt_state
from cartage_core.ledger.entries import retire
from cartage_core.ledger.loads import as_json
from cartage_core.ledger.open_rejects import OpenReject, still_open, write_open_rejects
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.state.checkpoint import OWN_KEYS, save_checkpoint


def advance(delivery: Delivery, state: PipelineState) -> None:
    """The checkpoint goes first: a run that dies in between leaves entries that are not needed, never the reverse."""
    result, ledger = delivery.tally.result, delivery.ledger
    delivery.check_lock()
    if state.dlt_dir:
        pack_dlt_state(ledger.folder, state.dlt_dir)
    last_run = {"errors": result.rejected, "ok": result.ok, "read": result.read, "run_id": result.run_id}
    save_checkpoint(
        ledger.folder, state.data | {"last_run": last_run} | ({"has_ledger": True} if ledger.exists else {})
    )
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


def update_open_rejects(delivery: Delivery, state: PipelineState, *, passed: bool) -> None:
    """`passed` says that state is about to advance beyond them."""
    delivery.check_lock()
    tally, earlier = delivery.tally, _Earlier(delivery, state)

    def merged() -> Iterator[OpenReject]:
        ids = set()
        for reject in tally.open_rejects():
            if reject.id not in ids:
                ids.add(reject.id)
                yield reject
        for reject in still_open(delivery.ledger, in_doubt_too=True):
            if reject.id not in ids and earlier.stays(reject):
                yield reject

    write_open_rejects(delivery.ledger.folder, (replace(one, passed=True) if passed else one for one in merged()))


class _Earlier:
    def __init__(self, delivery: Delivery, state: PipelineState) -> None:
        self._delivery, self._state, self._context = delivery, state, delivery.parts.context
        self._read_again = delivery.files_and_their_loads() - delivery.replaced_files
        self._in_doubt = {e["reject"] for e in delivery.ledger.entries("state = 'in_doubt' AND fixed_row IS NOT NULL")}
        self._files: set[str] | None = None

    def stays(self, reject: OpenReject) -> bool:
        tally = self._delivery.tally
        if tally.result.fatal or reject.id in self._in_doubt:  # a failed run may not have got as far as its row
            return True
        if self._context.retry:
            return reject.id not in tally.retried
        if reject.file:
            return reject.file not in self._read_again and not self._was_read_elsewhere(reject)
        return reject.passed and self._source_resumes() and not self._delivery.options.full_refresh

    def _source_resumes(self) -> bool:
        """A cursor may also be declared in the source's own code."""
        folder = self._state.dlt_dir
        in_dlt = folder is not None and keeps_source_state(folder, self._context.run_name)
        return self._context.incremental or in_dlt or bool(self._state.data.keys() - OWN_KEYS)

    def _was_read_elsewhere(self, reject: OpenReject) -> bool:
        """Its file is gone, and this run has loaded or rejected the same row from another."""
        source = self._delivery.parts.source
        if self._files is None:
            self._files = {name for name, _ in source.plan_files({})}
        if reject.file in self._files:
            return False
        return self._delivery.tally.has_rejected(reject.row) or bool(
            self._delivery.ledger.posted_since(reject.row, reject.run)
        )
