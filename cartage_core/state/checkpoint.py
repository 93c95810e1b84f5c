"""How far a source has been loaded."""

from __future__ import annotations

import json
from typing import Any

from cartage_core.state.place import VERSION, Place

STATE = "state.json"
ARCHIVE = "dlt.tar.gz"
OWN_KEYS = {"version", "last_run", "has_ledger"}
"""The keys of `state.json` that are not the source's."""


def load_checkpoint(place: Place) -> dict[str, Any]:
    data = place.store.get(place.key(STATE))
    state = {} if data is None else place.parse(STATE, data)
    if not isinstance(state.get("files", {}), dict):
        raise place.damaged(STATE, "'files' is not a mapping")
    return state


def save_checkpoint(place: Place, state: dict[str, Any]) -> None:
    text = json.dumps(state | {"version": VERSION}, indent=2, sort_keys=True, default=str)
    place.store.put(place.key(STATE), text.encode())


def clear_checkpoint(place: Place) -> None:
    place.store.delete(place.key(STATE))
    place.store.delete(place.key(ARCHIVE))
