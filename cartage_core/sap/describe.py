"""`cartage sap describe`: `sap/<BAPI>.yaml`, written from what a system says about a function."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml

from cartage_core.errors import CartageError
from cartage_core.sap.description import FOLDER, NAME, Description, described_functions, file_name, load_description
from cartage_core.sap.interface import Interface, read_interface
from cartage_core.sap.transports.session import SapSession
from cartage_core.sap.values import FLAG
from cartage_core.storage.atomic import Replacement

_BEHAVIOUR = {"updates", "commits_itself", "test_run", "check_function", "created", "object_key", "messages"}


def describe_function(
    connect: Callable[[], SapSession], function: str, root: Path, *, replace: bool
) -> tuple[str, list[str]]:
    """Returns the file's name, and what a person should look at. That is also at the top of the file.

    A dictionary does not say how a function behaves, so that is kept from the description there was, if any.
    """
    if not re.fullmatch(NAME, function):
        raise CartageError(f"'{function}' cannot be a function's name", "Use letters, digits, _ and /.")
    name = f"{FOLDER}/{file_name(function)}"
    if (root / name).exists() and not replace:
        raise CartageError(f"{name} exists", "Pass --force to replace its parameters. Its comments are lost.")
    earlier = load_description(function, root) if function in described_functions(root) else None
    with closing(connect()) as session:
        interface = read_interface(session, function)
    notes = [] if earlier else _advice(interface)
    if not _behaviour(interface, earlier)["messages"]:
        notes.insert(0, _without_messages(interface))
    if interface.unsupported:
        notes.append(f"Left out, as their types cannot be mapped: {', '.join(interface.unsupported)}.")
    with Replacement(root / name) as file:
        file.write(_text(interface, earlier, notes).encode())
    return name, notes


def _text(interface: Interface, earlier: Description | None, notes: list[str]) -> str:
    document = {"version": 1, "function": interface.function, **_behaviour(interface, earlier)}
    document["parameters"] = {name: _parameter(interface, name, earlier) for name in interface.kinds}
    document |= _for_drafts(interface, earlier)
    comments = [f"# {line}\n" for note in notes for line in textwrap.wrap(note, 118)]
    return "".join([*comments, yaml.safe_dump(document, sort_keys=False, allow_unicode=True)])


def _advice(interface: Interface) -> list[str]:
    notes = ["Until 'updates' and 'commits_itself' say otherwise, this function creates, and may commit by itself."]
    if interface.exports:
        notes.append(f"Under 'created', list those that hold the new key: {', '.join(interface.exports)}.")
    return notes


def _without_messages(interface: Interface) -> str:
    note = "No parameter is RETURN or of a BAPIRET type, so every call that raises no exception counts as loaded."
    if not interface.answers:
        return note
    return f"{note} Under 'messages', list any that reports errors in a field TYPE: {', '.join(interface.answers)}."


def _behaviour(interface: Interface, earlier: Description | None) -> dict[str, Any]:
    behaviour: dict[str, Any] = {"messages": interface.messages}
    if interface.kinds.get("TESTRUN") == "scalar":
        behaviour["test_run"] = "TESTRUN"
    if earlier:
        behaviour |= earlier.model_dump(mode="json", include=_BEHAVIOUR, exclude_defaults=True)
        behaviour["messages"] = behaviour["messages"] or interface.messages
        paths = interface.paths
        behaviour["object_key"] = [path for path in earlier.object_key if path in paths]
        behaviour["repeats"] = [path for path in earlier.repeats if path in paths]
        behaviour["expects"] = [
            rule.model_dump(mode="json", exclude_none=True) | {"one_of": one_of}
            for rule in earlier.expects
            if (one_of := [path for path in rule.one_of if path in paths]) and rule.when in (None, *paths)
        ]
        behaviour["test_run"] = behaviour.get("test_run") if behaviour.get("test_run") in paths else None
    behaviour["exceptions"] = interface.exceptions
    return {key: value for key, value in behaviour.items() if key == "messages" or value not in (None, [])}


def _for_drafts(interface: Interface, earlier: Description | None) -> dict[str, Any]:
    """The dictionary's labels join the names that were known. An X parameter's fields need none."""
    paths, known = interface.paths, earlier.known_as if earlier else {}
    flagged = {f"{name}X" for name in interface.kinds}
    labels = {path: names for path, names in interface.labels.items() if path.partition(".")[0] not in flagged}
    written = {
        "needs": [
            rule.model_dump(mode="json", by_alias=True, exclude_none=True) | {"one_of": one_of}
            for rule in (earlier.needs if earlier else ())
            if (one_of := [path for path in rule.one_of if path in paths])
        ],
        "numbered_by": [list(names) for names in (earlier.numbered_by if earlier else ())],
        "known_as": {
            path: list(dict.fromkeys([*known.get(path, ()), *labels.get(path, ())]))
            for path in {**known, **labels}
            if path in paths
        },
    }
    return {key: value for key, value in written.items() if value}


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
        before = earlier.parameters[name]
        rules = {
            "items": before.items,
            "distinct": before.distinct,
            "row_key": [field for field in before.row_key if field in types],
            "item_number": before.item_number in types and before.item_number,
            "line_number": before.item_number in types and before.line_number in types and before.line_number,
            "header_too": before.header_too,
            "reported_as": list(before.reported_as),
            "belongs_to": before.item_number in types and list(before.belongs_to),
            "only_with": [field for field in before.only_with if field in types],
        }
        written |= {key: value for key, value in rules.items() if value}
    return written | {"fields": {field: str(one) for field, one in types.items()}}
