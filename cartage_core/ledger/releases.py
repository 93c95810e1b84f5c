"""A loaded document that was reversed in the system, and is to be loaded again."""

from __future__ import annotations

from cartage_core.ledger.entries import RELEASED, Entry, deleted
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.unloaded import UnloadedRow, UnloadedRows
from cartage_core.records import file_of


def release(ledger: Ledger, unloaded: UnloadedRows, entries: list[Entry], run_id: str) -> int:
    """Their rows become not sent. Returns how many they have.

    The rows are stored first, so whoever dies in between has counted them twice, and has lost none.
    """
    written: list[Entry] = []
    released: list[UnloadedRow] = []
    for entry in entries:
        # Other spellings of the key stay what they are. Earlier updates and marks of retried rows go.
        parts = list(ledger.select("owner = ? AND file IS NOT NULL", entry["id"]))
        released += [row for one in [entry, *parts] for row in _rows_of(one, entry, run_id)]
        written += [*map(deleted, [entry, *parts]), _as_released(entry, run_id)]
    _drop_other_selves(unloaded, released)
    for row in released:
        row.id = unloaded.new_id(row.file, row.row, row.part)
        unloaded.put(row)
    unloaded.save()
    ledger.write(written)
    return len(released)


def _drop_other_selves(unloaded: UnloadedRows, released: list[UnloadedRow]) -> None:
    """A loaded row is among the unloaded as well, where a later run has rejected it or has yet to send it again."""
    likes, keys = {row.like for row in released}, {tuple(row.key) for row in released if row.key}
    unloaded.change(lambda row: None if row.was_loaded and (row.like in likes or tuple(row.key or ()) in keys) else row)


def _as_released(entry: Entry, run_id: str) -> Entry:
    kept: Entry = {"id": f"{entry['id']}-{run_id}", "state": "closed", "of": RELEASED, "run": run_id}
    return kept | {"key": entry.get("key", []), "source": entry.get("source", ""), "created": entry.get("created", {})}


def _rows_of(one: Entry, entry: Entry, run_id: str) -> list[UnloadedRow]:
    """Of a key's rows, the ledger knows only what they are like. That is enough to know them again."""
    file = one.get("file") or file_of(one.get("source"))
    if "payloads" in one:
        hashes = [(like, like) for like in one.get("rows", [one["id"]])]
    else:
        hashes = [] if "of" in one else [(one["row"], one.get("like", one["row"]))]
    source, part, key = one.get("source"), one.get("part"), entry.get("key")
    # With nothing `beside` it, any row that its file has under the key takes its place.
    return [
        UnloadedRow("", run_id, row, "not_sent", file, None, source, like, part, key=key, beside=0 if key else None)
        for row, like in hashes
    ]
