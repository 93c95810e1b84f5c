"""Ledger entries for source rows: how they are made, and when they go."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from cartage_core.ledger.ledger import Entry, Ledger
from cartage_core.ledger.lineage import Trace
from cartage_core.state.hashing import digest, row_digest


def row_entry(trace: Trace, run_id: str, number: int, state: Any) -> Entry:
    entry: Entry = {"id": f"{_short(run_id)}-{number}", "state": state, "run": run_id}
    entry["file"], entry["row"] = trace.file, trace.row
    if trace.source:
        entry["source"] = trace.source
    if trace.part:
        entry["part"] = trace.part
    if trace.fix:
        entry["fixed_row"], entry["reject"] = row_digest(trace.original or {}), trace.fix.id
    return entry


@lru_cache(maxsize=8)
def _short(run_id: str) -> str:
    return digest(run_id)[:14]


def retire(ledger: Ledger, where: str, *values: Any) -> None:
    """Take loaded rows out of the load. Those that created something are kept for `ledger export`."""
    entries = ledger.entries(f"entries.state = 'loaded' AND entries.row IS NOT NULL AND {where}", *values)
    ledger.write_many(_retired(entry) for entry in entries)


def _retired(entry: Entry) -> Entry:
    return {**entry, "state": "closed"} if entry.get("created") else {"id": entry["id"], "state": "gone"}
