"""With `on_change: update`: whether a document that differs from its loaded self is the newer of the two."""

from __future__ import annotations

from typing import Literal

from cartage_core.ledger.entries import Entry
from cartage_core.ledger.unloaded import UnloadedRow
from cartage_core.pipelines.run.start import Run
from cartage_core.state.hashing import digest


def is_superseded(run: Run, entry: Entry, file: str, payload: str) -> bool:
    """Whether its file has had it all along, and a version from another file has since taken its place."""
    is_elsewhere = entry.get("file") != file and entry.get("file") in run.parts.source.file_names
    return is_elsewhere and digest([file, payload]) in entry.get("former", ())


def obstacle(run: Run, entry: Entry, rejects: list[UnloadedRow]) -> Literal["key_changed", "key_overtaken"] | None:
    """Why it cannot be sent as an update. `rejects` are what earlier runs left of its rows."""
    if "hashes" not in entry:
        return "key_changed"
    if run.parts.context.retry and any(row.code in ("key_changed", "key_repeated") for row in rejects):
        return "key_changed"  # such rows may be a part of their document, or one of two versions
    is_read_without_it = run.parts.context.retry or run.is_elsewhere(entry.get("file", ""))
    if is_read_without_it and any(row.state == "open" and row.run <= entry["run"] for row in rejects):
        return "key_overtaken"
    return None


def as_update(intent: Entry, before: Entry) -> Entry:
    """The intent to update a document. If that fails, the entry is again what it was `before`."""
    former = {*before.get("former", ()), *(digest([before.get("file", ""), one]) for one in before["payloads"])}
    return intent | {"before": before, "created": before.get("created", {}), "former": sorted(former)}
