"""`sap/<BAPI>.yaml`, written from what a system says about a function."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Any

import yaml

from cartage_core.destinations.sap.description import (
    FOLDER,
    Description,
    described_functions,
    file_name,
    load_description,
)
from cartage_core.destinations.sap.fieldtypes import FLAG
from cartage_core.destinations.sap.interface import Interface
from cartage_core.storage.atomic import Replacement

_BEHAVIOUR = {"updates", "commits_itself", "test_run", "check_function", "created", "object_key", "messages"}
_ROW_RULES = {"items", "distinct", "item_number", "only_with"}


def write_description(interface: Interface, root: Path) -> Path:
    """A dictionary does not say how a function behaves. That is kept from the description there was, if any."""
    known = interface.function in described_functions(root)
    earlier = load_description(interface.function, root) if known else None
    document = {"version": 1, "function": interface.function, **_behaviour(interface, earlier)}
    document["parameters"] = {name: _parameter(interface, name, earlier) for name in interface.kinds}
    notes = [] if earlier else _advice(interface)
    if interface.unsupported:
        notes.append(f"Left out, as their types cannot be mapped: {', '.join(interface.unsupported)}.")
    comments = [f"# {line}\n" for note in notes for line in textwrap.wrap(note, 118)]
    path = root / FOLDER / file_name(interface.function)
    with Replacement(path) as file:
        file.write("".join([*comments, yaml.safe_dump(document, sort_keys=False)]).encode())
    return path


def _advice(interface: Interface) -> list[str]:
    notes = ["Until 'updates' and 'commits_itself' say otherwise, this function creates, and may commit by itself."]
    if interface.exports:
        notes.append(f"Under 'created', list those that hold the new key: {', '.join(interface.exports)}.")
    return notes


def _behaviour(interface: Interface, earlier: Description | None) -> dict[str, Any]:
    behaviour: dict[str, Any] = {"messages": interface.messages}
    if interface.kinds.get("TESTRUN") == "scalar":
        behaviour["test_run"] = "TESTRUN"
    if earlier:
        behaviour |= earlier.model_dump(mode="json", include=_BEHAVIOUR, exclude_defaults=True)
        paths = {f"{name}.{field}".rstrip(".") for name, types in interface.layout.items() for field in types}
        behaviour["object_key"] = [path for path in earlier.object_key if path in paths]
        behaviour["test_run"] = behaviour.get("test_run") if behaviour.get("test_run") in paths else None
    behaviour["exceptions"] = interface.exceptions
    return {key: value for key, value in behaviour.items() if key == "messages" or value not in (None, [])}


def _parameter(interface: Interface, name: str, earlier: Description | None) -> dict[str, Any]:
    kind, types = interface.kinds[name], interface.layout[name]
    if kind == "scalar":
        return {"kind": kind, "type": str(types[""])}
    written: dict[str, Any] = {"kind": kind}
    flags = [field for field, one in types.items() if one == FLAG]
    if flags and name.endswith("X") and interface.kinds.get(name[:-1]) == kind:
        keys = {field: str(one) for field, one in types.items() if one != FLAG}
        return written | {"flags_for": name[:-1], **({"fields": keys} if keys else {}), "flags": flags}
    if earlier and name in earlier.parameters:
        rules = earlier.parameters[name].model_dump(include=_ROW_RULES, exclude_defaults=True)
        written |= {key: value for key, value in rules.items() if value is True or value in types}
    return written | {"fields": {field: str(one) for field, one in types.items()}}
