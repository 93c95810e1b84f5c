"""The cursors in dlt's pipelines folder, read without importing dlt."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

_TYPE_MARKERS = "".join(map(chr, range(0xF026, 0xF036)))
"""dlt's JSON starts a date, a time or a decimal with one of these private-use characters."""


def cursors(dlt_dir: Path, run_name: str) -> dict[str, dict[str, Any]]:
    """By resource, each cursor's last value."""
    return {
        name: {cursor: _readable(kept.get("last_value")) for cursor, kept in resource["incremental"].items()}
        for source in _sources(dlt_dir, run_name)
        for name, resource in source.get("resources", {}).items()
        if resource.get("incremental")
    }


def keeps_source_state(dlt_dir: Path, run_name: str) -> bool:
    """Whether a source remembers anything from run to run, a cursor or otherwise."""
    sources = _sources(dlt_dir, run_name)
    return any(source.keys() - {"resources"} or any(source.get("resources", {}).values()) for source in sources)


def _sources(dlt_dir: Path, run_name: str) -> list[dict[str, Any]]:
    path = dlt_dir / run_name / "state.json"
    return list(json.loads(path.read_bytes()).get("sources", {}).values()) if path.exists() else []


def _readable(value: Any) -> Any:
    return value.lstrip(_TYPE_MARKERS) if isinstance(value, str) else value
