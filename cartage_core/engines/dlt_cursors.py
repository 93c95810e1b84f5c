"""The cursors in dlt's pipelines folder, read without importing dlt."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

_TYPE_MARKERS = "".join(map(chr, range(0xF026, 0xF036)))
"""dlt's JSON starts a date, a time or a decimal with one of these private-use characters."""


def cursors(dlt_dir: Path, run_name: str) -> dict[str, dict[str, Any]]:
    """By resource, each cursor's last value."""
    path = dlt_dir / run_name / "state.json"
    sources = json.loads(path.read_bytes()).get("sources", {}) if path.exists() else {}
    return {
        name: {cursor: _readable(kept.get("last_value")) for cursor, kept in resource["incremental"].items()}
        for source in sources.values()
        for name, resource in source.get("resources", {}).items()
        if resource.get("incremental")
    }


def _readable(value: Any) -> Any:
    return value.lstrip(_TYPE_MARKERS) if isinstance(value, str) else value
