"""The counts of past runs. A run is entered when it starts, so one that was killed shows as never finished."""

from __future__ import annotations

from typing import Any

from cartage_core.state.place import VERSION, Place
from cartage_core.state.rejects import json_line

HISTORY = "history.json"
RUNS_KEPT = 1000


def read_history(place: Place) -> list[dict[str, Any]]:
    """Oldest first."""
    data = place.store.get(place.key(HISTORY))
    runs = [] if data is None else place.parse(HISTORY, data).get("runs")
    if not isinstance(runs, list):
        raise place.damaged(HISTORY, "it lists no runs")
    return runs


def record_run(place: Place, run: dict[str, Any]) -> None:
    earlier = [one for one in read_history(place) if one["run_id"] != run["run_id"]]
    place.store.put(place.key(HISTORY), json_line({"version": VERSION, "runs": [*earlier, run][-RUNS_KEPT:]}))
