"""`PARAM`, `PARAM.FIELD`, `TABLE[].FIELD` and `TABLE[0].FIELD`, checked against a description."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from cartage_core.errors import CartageError, suggest
from cartage_core.sap.description import FOLDER, NAME, Description, file_name
from cartage_core.sap.field_types import FieldType

_TARGET = re.compile(rf"({NAME})(\[([0-9]{{0,6}})\])?(?:\.({NAME}))?")


@dataclass(frozen=True, slots=True)
class Target:
    """`name` is empty for a scalar. `index` is None but for a fixed table row."""

    parameter: str
    index: int | None
    name: str
    type: FieldType = field(compare=False)
    written: str = field(compare=False)

    def __str__(self) -> str:
        return self.written


def parse_target(written: str, bapi: Description) -> Target:
    written = written.strip()
    if not (parts := _TARGET.fullmatch(written)):
        hint = "Write PARAM, PARAM.FIELD, TABLE[].FIELD or TABLE[0].FIELD, in capitals."
        raise CartageError(f"'{written}' is not a target", hint)
    name, brackets, index, field_name = parts.groups()
    missing = f"\nIf SAP has it, run 'cartage sap describe', or add it to {FOLDER}/{file_name(bapi.function)}."
    if (parameter := bapi.parameters.get(name)) is None:
        raise CartageError(f"{bapi.function} has no parameter '{name}'", suggest(name, bapi.parameters) + missing)
    if name == bapi.test_run:
        raise CartageError(f"with {name}, a test run would count as loaded", "Remove it, and run with --simulate.")
    if bool(brackets) != (parameter.kind == "table") or bool(field_name) == (parameter.kind == "scalar"):
        shape = {"scalar": name, "structure": f"{name}.", "table": f"{name}[]."}[parameter.kind]
        example = shape if parameter.type else shape + (field_name or "FIELD")
        raise CartageError(f"'{written}' does not fit: {name} is a {parameter.kind}", f"Write {example}.")
    if (kind := parameter.types.get(field_name or "")) is None:
        raise CartageError(f"{name} has no field '{field_name}'", suggest(field_name, parameter.types) + missing)
    return Target(name, int(index) if index else None, field_name or "", kind, written)
