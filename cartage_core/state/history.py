"""The counts of past runs. A run is entered when it starts, so one that was killed shows as never finished."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cartage_core.results import Provenance, RunResult
from cartage_core.state.folder import VERSION, StateFolder, json_line
from cartage_core.state.provenance import who

HISTORY = "history.json"
RUNS_KEPT = 1000
_LEFT_OUT = ("errors", "notes", "pipeline", "destination", "table", "partition", "too_many_rejects", "held_back")


def read_history(folder: StateFolder) -> list[dict[str, Any]]:
    """Oldest first."""
    data = folder.store.get(folder.key(HISTORY))
    runs = [] if data is None else folder.parse(HISTORY, data).get("runs")
    if not isinstance(runs, list):
        raise folder.damaged(HISTORY, "it lists no runs")
    return runs


def current_load(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """What has happened since the ledger was last forgotten or the state reset."""
    fresh_starts = [at for at, run in enumerate(history) if run["kind"] in ("forget", "reset")]
    return history[fresh_starts[-1] + 1 :] if fresh_starts else history


def of_current_load(folder: StateFolder, name: str, history: list[dict[str, Any]] | None) -> dict[str, Any] | None:
    """A stored file with a `run_id`, unless the ledger was forgotten or the state reset since."""
    if (data := folder.store.get(folder.key(name))) is None:
        return None
    stored = folder.parse(name, data)
    if not isinstance(stored.get("run_id"), str):
        raise folder.damaged(name, "it names no run")
    later = (run for run in (read_history(folder) if history is None else history) if run["run_id"] > stored["run_id"])
    return None if any(run["kind"] in ("forget", "reset") for run in later) else stored


def postings(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The runs and retries of the current load that have changed the destination, or may have."""
    runs = (run for run in current_load(history) if run["kind"] in ("run", "retry"))
    return [run for run in runs if run["ok"] or run["in_doubt"] or run["status"] == "interrupted"]


def record_run(folder: StateFolder, result: RunResult, kind: str, *, ended: bool = True, **more: Any) -> None:
    """`kind` is `run` or `retry`."""
    status = "failed" if result.fatal else "rejects" if result.needs_attention else "ok"
    line = replace(result, errors=[]).to_dict()
    run = {name: value for name, value in line.items() if name not in _LEFT_OUT}
    runs = [one for one in read_history(folder) if one["run_id"] != result.run_id]
    runs.append(run | more | {"kind": kind, "status": status if ended else "interrupted"})
    decisions = [one for one in runs[:-RUNS_KEPT] if one["kind"] not in ("run", "retry")]  # they are signed for
    folder.store.put(folder.key(HISTORY), json_line({"version": VERSION, "runs": decisions + runs[-RUNS_KEPT:]}))


def record_action(
    folder: StateFolder, run_id: str, kind: str, reason: str | None = None, about: Sequence[str] = (), **counts: Any
) -> None:
    """What a person did between runs, such as `dismiss` or `resolve`. `about` names the rows or documents."""
    provenance: Provenance = {"by": who(), "commit": None, "uncommitted": False, "files": []}
    record_run(
        folder, RunResult(run_id=run_id, provenance=provenance, **counts), kind, reason=reason, about=list(about)
    )
