"""The corner of the state store that belongs to one run name and environment."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import orjson

from cartage_core.contracts.storage import Store
from cartage_core.errors import DecisionNeeded

VERSION = 1
"""Of the formats in the state store that name no other. Files of Cartage 0.5 carry none, and are read as this one."""

_WITHOUT_A_BACKUP = {
    "history.json": "Or remove just this file, which loses the list of past runs and nothing else.",
    "rejects.jsonl": "Or remove just this file, which loses the open rejects and the account, and sends nothing again.",
    "controls.json": "Or remove just this file, which the next run writes again.",
    "reconciliation.json": "Or remove just this file, which loses the last reconciliation and what was accepted.",
    "state.json": "Or run 'cartage state reset', after which everything is sent again.",
    "dlt.tar.gz": "Or run 'cartage state reset', after which everything is sent again.",
}


@dataclass(frozen=True)
class StateFolder:
    """The files of one route in one environment: `<run name>/<env>/` in the state store."""

    store: Store
    run_name: str
    env: str
    lease_seconds: float = 60

    def key(self, name: str) -> str:
        return f"{self.run_name}/{self.env}/{name}"

    def url(self, name: str) -> str:
        return self.store.url(self.key(name))

    def damaged(self, name: str, how: str) -> DecisionNeeded:
        last_resort = f"Only if everything is to be sent again, remove all of {self.url('')}."
        hint = f"Restore it from a backup. {_WITHOUT_A_BACKUP.get(name, last_resort)}"
        return DecisionNeeded(f"{self.url(name)} is damaged: {how}", hint, code="damaged_state")

    def parse(self, name: str, data: bytes, newest: int = VERSION) -> dict[str, Any]:
        """A JSON object from the file `name`, in a format that this release knows."""
        try:
            parsed = orjson.loads(data)
        except orjson.JSONDecodeError:
            raise self.damaged(name, "it is not valid JSON" if data.strip() else "it is empty") from None
        if not isinstance(parsed, dict):
            raise self.damaged(name, "it does not hold a JSON object")
        if parsed.get("version", 1) not in range(1, newest + 1):
            problem = f"{self.url(name)} has format version {parsed['version']}, and this release reads {newest}"
            raise DecisionNeeded(problem, "Upgrade Cartage.", code="damaged_state")
        return parsed


def json_line(value: Any) -> bytes:
    """Whatever a record holds, as one line of UTF-8."""
    try:
        options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATETIME
        return orjson.dumps(value, default=str, option=options)
    except orjson.JSONEncodeError:  # an integer beyond 64 bits, or half of a surrogate pair
        return json.dumps(value, default=str, ensure_ascii=False, skipkeys=True).encode(errors="replace") + b"\n"
