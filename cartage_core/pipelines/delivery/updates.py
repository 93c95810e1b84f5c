"""Which updates to send, so that the system ends with the last row of each key, whatever was sent before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cartage_core.ledger.cells import from_cells, to_cells
from cartage_core.ledger.entries import Entry
from cartage_core.ledger.lineage import Trace
from cartage_core.ledger.spool import Staged
from cartage_core.ledger.unloaded import UnloadedRow
from cartage_core.records import SOURCE, line_of, without_source

MOST_FOLLOWERS = 50
"""How many later updates of its key a reject keeps, to send them again after its fix."""


@dataclass(slots=True)
class Update:
    """One document of a key, and what is to become of it."""

    payload: str
    file: str
    is_owed: bool  # an earlier run meant to send it, and did not get it through
    is_sent: bool = True
    resends: str | None = None  # the earlier update that it repeats
    starts: bool = False  # nothing that was sent before it can stand


def choose_updates(
    updates: list[Update], sent: list[Entry], standing: list[str], is_elsewhere: Callable[[str], bool]
) -> None:
    """`sent` is all that the key has had, and `standing` the payloads of the last pass over the source.

    A file `is_elsewhere` if the source has it and this run does not read it.
    """
    unmatched = list(sent)
    for update in updates:
        same = [e for e in unmatched if e["payloads"][0] == update.payload and not is_elsewhere(e.get("file", ""))]
        if same:
            unmatched.remove(entry := same[-1] if len(updates) == 1 else same[0])
            update.resends = entry["id"]
    payloads = [update.payload for update in updates]
    if sent and is_elsewhere(sent[-1].get("file", "")):  # so the rows that this file had all along are older
        for update in updates:
            update.is_sent = update.resends is None or update.is_owed
        if payloads == sent[-1]["payloads"][:1]:
            updates[0].is_sent = False
        return
    skipped = _already_there(payloads, standing)
    is_current = bool(sent) and payloads[-1] == sent[-1]["payloads"][0] and skipped == len(updates)
    for update in updates[:skipped]:
        if update.is_owed and not is_current:
            break
        update.is_sent = False
    updates[0].starts = updates[0].is_sent


def _already_there(payloads: list[str], standing: list[str]) -> int:
    """How many of the first payloads can be left out: those whose effect nothing that is not sent again has undone."""
    if payloads == standing[-len(payloads) :]:
        return len(payloads)
    remaining = iter(payloads)
    if not all(payload in remaining for payload in standing):
        return 0
    pairs = zip(payloads, standing, strict=False)
    return next((at for at, (one, other) in enumerate(pairs) if one != other), len(standing))


def as_follower(row: Staged, like: str) -> dict[str, Any]:
    """A later update of a reject's key. It is kept as it left the steps."""
    cells, types = to_cells(without_source(row.record or {}))
    trace = row.trace
    return {"file": trace.file, "source": trace.source, "row": trace.row, "like": like, "cells": cells, "types": types}


def as_staged(follower: dict[str, Any], reject: UnloadedRow, run_id: str) -> tuple[Staged, UnloadedRow]:
    """The follower to send again, and its place in the account until that has happened."""
    file, source, row = follower["file"], follower["source"], follower["row"]
    record = from_cells(follower["cells"], follower["types"]) | ({SOURCE: source} if source else {})
    row_id = f"{reject.id}-{row[:8]}"
    owed = UnloadedRow(
        row_id, run_id, row, "not_sent", file, reject.resource, source, follower["like"], was_loaded=True
    )
    return Staged(Trace(file, source, reject.resource, None, row, 0, None, row_id, True), record, None, None), owed


def in_source_order(followers: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each row once, as it was last sent."""
    return sorted({one["row"]: one for one in followers}.values(), key=lambda one: place_of(one["file"], one["source"]))


def place_of(file: str, source: str | None) -> tuple[list[str], int]:
    return file.split("/"), line_of(source)
