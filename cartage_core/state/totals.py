"""`controls.json`: the control totals as the last real run found them in the source."""

from __future__ import annotations

from typing import Any, TypedDict

from cartage_core.state.folder import VERSION, StateFolder, json_line
from cartage_core.state.history import of_current_load

TOTALS = "controls.json"

Total = dict[str, Any]
"""One group of one control: its `name`, `sum` and `by`, whether it `agrees`, and amounts as text, such as `source`."""


class Totals(TypedDict):
    """The totals of all of a pipeline's controls. Any of the `problems` stops a run."""

    controls: list[Total]
    problems: list[str]
    remarks: list[str]


def save_totals(folder: StateFolder, run_id: str, totals: Totals) -> None:
    folder.store.put(folder.key(TOTALS), json_line({"version": VERSION, "run_id": run_id, **totals}))


def read_totals(folder: StateFolder, history: list[dict[str, Any]]) -> dict[str, Any] | None:
    """With their `run_id`."""
    return of_current_load(folder, TOTALS, history)
