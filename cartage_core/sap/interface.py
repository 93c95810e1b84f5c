"""A function's interface, read from a system's dictionary with two ordinary, read-only calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from cartage_core.contracts.calls import CallFailed
from cartage_core.sap.transports.session import SapSession
from cartage_core.sap.values import KNOWN, UNSIZED, FieldType

GET_INTERFACE = "RFC_GET_FUNCTION_INTERFACE"
GET_FIELDS = "DDIF_FIELDINFO_GET"

FieldLayout = dict[str, dict[str, FieldType]]
"""Types by parameter and field. The field of a scalar is the empty name."""

# S/4HANA has a conversion of its own for the 18-character material fields that it keeps.
_CONVERSIONS = {"ALPHA": "ALPHA", "MATN1": "MATN1", "MATN5": "MATN1"}
_EXIDS = {"C": "CHAR", "N": "NUMC", "D": "DATS", "T": "TIMS", "P": "DEC", "F": "FLTP", "X": "RAW", "g": "STRG"}
_EXIDS |= {"b": "INT1", "s": "INT2", "I": "INT4", "8": "INT8"}


@dataclass
class Interface:
    """A function's parameters as the system itself lists them."""

    function: str
    kinds: dict[str, str] = field(default_factory=dict)  # of the parameters that can be sent
    layout: FieldLayout = field(default_factory=dict)
    exports: list[str] = field(default_factory=list)  # the scalar ones
    messages: list[str] = field(default_factory=list)
    exceptions: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)  # the other structures and tables in which it can answer
    labels: dict[str, list[str]] = field(default_factory=dict)  # by PARAMETER.FIELD, in the logon's language

    @property
    def paths(self) -> set[str]:
        return {f"{name}.{part}".rstrip(".") for name, types in self.layout.items() for part in types}


def read_interface(session: SapSession, function: str) -> Interface:
    answer = session.call(GET_INTERFACE, {"FUNCNAME": function})
    if not answer.get("PARAMS"):
        raise CallFailed(f"{session.peer} does not describe {function}", "Check the function's name.", how="refused")
    interface, lookup = Interface(function), cache(partial(_look_up, session))
    for row in map(_stripped, answer["PARAMS"]):
        name, direction, kind = row["PARAMETER"], row["PARAMCLASS"], _kind(row)
        is_answer = kind != "scalar" and direction in ("E", "C", "T")
        if direction == "X":
            interface.exceptions.append(name)
        elif kind != "scalar" and (name == "RETURN" or row["TABNAME"].startswith("BAPIRET")):
            interface.messages.append(name)
        elif direction == "E" and kind == "scalar":
            interface.exports.append(name)
        elif direction != "E":
            types = {"": _scalar_type(row, lookup)} if kind == "scalar" else _field_types(lookup(row["TABNAME"]))
            _add(interface, name, kind, types)
            if kind != "scalar":
                interface.labels |= _labels(name, lookup(row["TABNAME"]))
        if is_answer and name not in interface.messages:
            interface.answers.append(name)
    return interface


def parameter_names(session: SapSession, function: str) -> set[str]:
    return {row["PARAMETER"].strip() for row in session.call(GET_INTERFACE, {"FUNCNAME": function}).get("PARAMS", ())}


def table_fields(session: SapSession, table: str) -> list[dict[str, Any]]:
    """The dictionary's rows for its fields. There are none if there is no such table."""
    return [row for row in map(_stripped, _look_up(session, table).get("DFIES_TAB") or ()) if row["FIELDNAME"]]


def sized(name: str, size: int, decimals: int) -> FieldType:
    """A type from its size in bytes on a Unicode system."""
    if name in UNSIZED:
        return FieldType(name)
    return FieldType(name, {"DEC": size * 2 - 1, "RAW": size}.get(name, max(size // 2, 1)), decimals)


def _add(interface: Interface, name: str, kind: str, types: dict[str, FieldType | None]) -> None:
    usable = {part: one for part, one in types.items() if one}
    if usable:
        interface.kinds[name], interface.layout[name] = kind, usable
        interface.unsupported += [f"{name}.{part}" for part in types if part not in usable]
    else:
        interface.unsupported.append(name)


def _kind(row: dict[str, Any]) -> str:
    if row["PARAMCLASS"] == "T" or row["EXID"] == "h":
        return "table"
    return "structure" if row["EXID"] in ("u", "v") else "scalar"


def _look_up(session: SapSession, name: str) -> dict[str, Any]:
    try:
        return session.call(GET_FIELDS, {"TABNAME": name, "ALL_TYPES": "X"})
    except CallFailed as failure:
        if "NOT_FOUND" not in failure.message:  # a type of the function's own, which the dictionary does not have
            raise
        return {}


def _field_types(answer: dict[str, Any]) -> dict[str, FieldType | None]:
    """The parts of a nested structure are listed too, with a dash in their long name."""
    rows = [_stripped(row) for row in answer.get("DFIES_TAB") or ()]
    return {row["FIELDNAME"]: _type(row) for row in rows if row["FIELDNAME"] and "-" not in row.get("LFIELDNAME", "")}


def _labels(parameter: str, answer: dict[str, Any]) -> dict[str, list[str]]:
    """Each field's short description, and its long and medium labels."""
    labels = {}
    for row in map(_stripped, answer.get("DFIES_TAB") or ()):
        if texts := [row[key] for key in ("FIELDTEXT", "SCRTEXT_L", "SCRTEXT_M") if row.get(key)]:
            labels[f"{parameter}.{row['FIELDNAME']}"] = texts
    return labels


def _scalar_type(row: dict[str, Any], lookup: Callable[[str], dict[str, Any]]) -> FieldType | None:
    """Only the dictionary knows the conversion, so the interface's own figures come last."""
    answer = lookup(row["TABNAME"]) if row["TABNAME"] else {}
    known = _field_types(answer).get(row["FIELDNAME"]) or _type(_stripped(answer.get("DFIES_WA") or {}))
    if known or row["EXID"] not in _EXIDS:
        return known
    return sized(_EXIDS[row["EXID"]], int(row["INTLENGTH"]), int(row["DECIMALS"]))


def _type(row: dict[str, Any]) -> FieldType | None:
    if (name := row.get("DATATYPE", "")) not in KNOWN:
        return None
    if name in UNSIZED:
        return FieldType(name)
    upper = name in ("CHAR", "CUKY") and row.get("LOWERCASE") == ""
    return FieldType(name, int(row["LENG"]), int(row["DECIMALS"]), _CONVERSIONS.get(row.get("CONVEXIT", "")), upper)


def _stripped(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value.strip() if isinstance(value, str) else value for name, value in row.items()}
