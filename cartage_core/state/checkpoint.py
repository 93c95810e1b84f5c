"""How far a source has been loaded, as `state.json` keeps it.

`files` maps a path to the hash of its content. `stamps` holds what the file system or S3 said about the file at the
time, which saves hashing it again. `inherited` lists the files that Cartage 0.5 loaded, whose rows no ledger knows.
`corrected_by` maps the hash of each correction that the files were read with to the file that it was made for.
"""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from typing import Any

from cartage_core.state.folder import VERSION, StateFolder
from cartage_core.state.pending import discard_pending

STATE = "state.json"
ARCHIVE = "dlt.tar.gz"
OWN_KEYS = {"version", "last_run", "has_ledger", "corrected_by"}
"""The keys of `state.json` that are not the source's."""


def load_checkpoint(folder: StateFolder) -> dict[str, Any]:
    data = folder.store.get(folder.key(STATE))
    state = {} if data is None else folder.parse(STATE, data)
    if not isinstance(state.get("files", {}), dict):
        raise folder.damaged(STATE, "'files' is not a mapping")
    return state


def save_checkpoint(folder: StateFolder, state: dict[str, Any]) -> None:
    text = json.dumps(state | {"version": VERSION}, indent=2, sort_keys=True, default=str)
    folder.store.put(folder.key(STATE), text.encode())


def clear_checkpoint(folder: StateFolder) -> None:
    discard_pending(folder)  # or the next run would put that one in its place
    folder.store.delete(folder.key(STATE))
    folder.store.delete(folder.key(ARCHIVE))


HASH_PREFIX = "sha256:"


def inherited_files(state: dict[str, Any]) -> set[str]:
    older = {name for name, mark in state.get("files", {}).items() if not str(mark).startswith(HASH_PREFIX)}
    return older | set(state.get("inherited", ()))


def remember_file(state: dict[str, Any], name: str, content: str, stamp: str, *, inherited: bool) -> None:
    listed = state.pop("inherited", [])  # it is sorted
    start = bisect_left(listed, name)
    listed[start : bisect_right(listed, name, start)] = [name] if inherited else []
    if listed:
        state["inherited"] = listed
    state.setdefault("files", {})[name] = content
    state.setdefault("stamps", {})[name] = stamp


def forget_file(state: dict[str, Any], name: str) -> None:
    """The next run reads the file again."""
    state.get("files", {}).pop(name, None)
    state.get("stamps", {}).pop(name, None)
