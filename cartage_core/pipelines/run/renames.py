"""When a loaded file gets another name, all that is known of it goes along, whether or not the run then advances."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cartage_core.ledger.ledger import Entry, Ledger
from cartage_core.ledger.loads import as_json
from cartage_core.ledger.open_rejects import OpenReject, stored_rejects, write_open_rejects
from cartage_core.records import line_of
from cartage_core.state.checkpoint import save_checkpoint


def store_renames(ledger: Ledger, state: dict[str, Any], new_names: Mapping[str, str], *, is_real: bool) -> None:
    """`state` has the new names already. The ledger notes which it has taken, so that a crash renames nothing twice."""
    if ledger.exists and ledger.facts.get("renamed") != new_names:
        where = "held_by IS NOT NULL OR file IN (SELECT value FROM json_each(?))"
        loads = {new_names.get(a, a): new_names.get(b, b) for a, b in ledger.facts.get("loads", {}).items()}
        unfinished = [new_names.get(file, file) for file in ledger.facts.get("unfinished", ())]
        moved = [_moved_entry(entry, new_names) for entry in ledger.entries(where, as_json(new_names))]
        ledger.write(moved, renamed=dict(new_names), loads=loads, unfinished=unfinished)
    if is_real:
        write_open_rejects(
            ledger.folder, (_moved_reject(reject, new_names) for reject in stored_rejects(ledger.folder))
        )
        save_checkpoint(ledger.folder, state)
        if ledger.exists:
            ledger.write(renamed={})


def _moved_entry(entry: Entry, new_names: Mapping[str, str]) -> Entry:
    entry["file"] = new_names.get(entry["file"], entry["file"])
    if "held_by" in entry:
        entry["held_by"] = [new_names.get(file, file) for file in entry["held_by"]]
    return entry


def _moved_reject(reject: OpenReject, new_names: Mapping[str, str]) -> OpenReject:
    name = new_names.get(reject.file)
    return replace(reject, file=name, source=f"{name}:{line_of(reject.source)}") if name else reject
