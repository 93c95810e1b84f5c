"""The mock's read-only functions: its dictionary, and the two echoes that every SAP system has."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cartage_core.sap.description import Description
from cartage_core.sap.interface import GET_FIELDS, GET_INTERFACE
from cartage_core.sap.system_check import ECHO_STRUCTURE, ECHO_TEXT
from cartage_core.sap.transports.session import COMMIT
from cartage_core.sap.values import FLAG, FieldType

READ_ONLY = (GET_INTERFACE, GET_FIELDS, ECHO_TEXT, ECHO_STRUCTURE)

_EXIDS = {"scalar": "C", "structure": "u", "table": "u"}
_KEY = FieldType("CHAR", 20)


class Dictionary:
    """The mock's ABAP Dictionary, made from the descriptions that it knows."""

    def __init__(self, bapis: Iterable[Description]) -> None:
        self._types: dict[str, list[dict[str, Any]]] = {}
        self._functions = {bapi.function: self._parameters(bapi) for bapi in bapis}
        self._functions[COMMIT] = [self._declare("I", "WAIT", "scalar", {"": FLAG})]

    def call(self, function: str, params: dict[str, Any]) -> dict[str, Any]:
        if function == GET_INTERFACE:
            return {"PARAMS": self._functions.get(str(params.get("FUNCNAME")), [])}
        if function == GET_FIELDS:
            return {"DFIES_TAB": self._types.get(str(params.get("TABNAME")), [])}
        if function == ECHO_TEXT:
            return {"ECHOTEXT": params.get("REQUTEXT", "")}
        return {"ECHOSTRUCT": params.get("IMPORTSTRUCT", {})}

    def _parameters(self, bapi: Description) -> list[dict[str, Any]]:
        rows = [
            self._declare("T" if one.kind == "table" else "I", name, one.kind, one.types)
            for name, one in bapi.parameters.items()
        ]
        rows += [self._declare("E", name, "scalar", {"": _KEY}) for name in bapi.created]
        rows += [self._declare("T", name, "table", {}) | {"TABNAME": "BAPIRET2"} for name in bapi.messages]
        return rows + [self._declare("X", name, "scalar", {}) for name in bapi.exceptions]

    def _declare(self, direction: str, name: str, kind: str, types: dict[str, FieldType]) -> dict[str, Any]:
        """Each parameter gets a dictionary type of its own. A scalar is the one field of such a type."""
        table = f"ZMOCK{len(self._types)}"
        self._types[table] = [
            {
                "FIELDNAME": field or name,
                "DATATYPE": one.name,
                "LENG": f"{one.length:06}",
                "DECIMALS": f"{one.decimals:06}",
                "CONVEXIT": one.exit or "",
            }
            for field, one in types.items()
        ]
        field = name if kind == "scalar" else ""
        return {"PARAMCLASS": direction, "PARAMETER": name, "TABNAME": table, "FIELDNAME": field, "EXID": _EXIDS[kind]}
