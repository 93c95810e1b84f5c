"""Who holds a run's lock."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import orjson

from cartage_core.errors import FatalRunError
from cartage_core.state.place import Place

HOLDER = "lock.json"


def this_machine() -> str | None:
    """Equal for two processes that can see each other's process ids. Known on Linux only."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return None


def holder_in(data: bytes | None) -> dict[str, Any]:
    try:
        return dict(orjson.loads(data or b"{}"))
    except (ValueError, TypeError):
        return {}


def busy(place: Place, holder: dict[str, Any], hint: str) -> FatalRunError:
    who = "{purpose} (process {pid} on {host}, since {since})".format(**holder) if "pid" in holder else "another run"
    return FatalRunError(f"{place.run_name} in {place.env} is locked by {who}", hint)
