"""A dlt load whose outcome is not yet part of the state: `pending/` in the state folder.

That holds all that the run would save, under the same names, and `load.json`, without which none of it counts.
"""

from __future__ import annotations

import shutil
from dataclasses import asdict, dataclass, replace
from typing import Any

from cartage_core.state.folder import VERSION, StateFolder, json_line

LOAD = "load.json"
FILES = (LOAD, "ledger.jsonl", "rejects.jsonl", "dlt.tar.gz", "state.json")


@dataclass(frozen=True, kw_only=True)
class PendingLoad:
    """What `load.json` says."""

    load_id: str
    scope_hash: str  # of the place that it went to, as in the ledger
    rows: int
    tables: list[str]  # those that it appends to
    kind: str  # run or retry
    counts: dict[str, Any]  # of that run, should it succeed
    replaces: bool = False  # it empties tables that other runs append to
    is_snapshot: bool = False  # it ends its load, and the next run would read and append the same rows again
    is_loaded: bool = False  # dlt has said so, and the destination need not be asked


def pending_folder(folder: StateFolder) -> StateFolder:
    return replace(folder, env=f"{folder.env}/pending")


def read_pending(folder: StateFolder) -> PendingLoad | None:
    pending = pending_folder(folder)
    if (data := pending.store.get(pending.key(LOAD))) is None:
        return None
    try:
        return PendingLoad(**{name: value for name, value in pending.parse(LOAD, data).items() if name != "version"})
    except TypeError:
        raise pending.damaged(LOAD, "it does not describe a load") from None


def write_pending(folder: StateFolder, load: PendingLoad) -> None:
    folder.store.put(pending_folder(folder).key(LOAD), json_line({"version": VERSION, **asdict(load)}))


def discard_pending(folder: StateFolder) -> None:
    pending, store = pending_folder(folder), folder.store
    for name in FILES:
        store.delete(pending.key(name))
    if store.capabilities.local:  # with whatever a killed run was writing
        shutil.rmtree(store.path(pending.key("")), ignore_errors=True)
