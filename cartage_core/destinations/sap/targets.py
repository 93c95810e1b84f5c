"""The targets of `mapping` and `constants`, each checked against a description."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass, field
from typing import Any

from cartage_core.config.yaml.blocks import Spelt, plain
from cartage_core.contracts.values import Misfit
from cartage_core.destinations.sap.options import SapOptions
from cartage_core.errors import CartageError, Collector, located, suggest
from cartage_core.sap.description import FOLDER, NAME, Description, file_name
from cartage_core.sap.values import FieldType, formatter

_PATH = re.compile(rf"({NAME})(\[([0-9]{{0,6}})\])?(?:\.({NAME}))?")


class Invalid(CartageError):
    """A mistake in `mapping` or `constants`."""

    code = "invalid_option"


@dataclass(frozen=True, slots=True)
class FieldPath:
    """A field of a BAPI, written `PARAM`, `PARAM.FIELD`, `TABLE[].FIELD` or `TABLE[0].FIELD`.

    `name` is empty for a scalar. `index` is None but for a fixed table row.
    """

    parameter: str
    index: int | None
    name: str
    type: FieldType = field(compare=False)
    written: str = field(compare=False)

    def __str__(self) -> str:
        return self.written


def parse_path(written: str, bapi: Description) -> FieldPath:
    """The field that `written` names, once the description is known to have it."""
    written = written.strip()
    if not (parts := _PATH.fullmatch(written)):
        hint = "Write PARAM, PARAM.FIELD, TABLE[].FIELD or TABLE[0].FIELD, in capitals."
        raise Invalid(f"'{written}' is not a target", hint)
    name, brackets, index, field_name = parts.groups()
    missing = f"\nIf SAP has it, run 'cartage sap describe', or add it to {FOLDER}/{file_name(bapi.function)}."
    if (parameter := bapi.parameters.get(name)) is None:
        hint = suggest(name, bapi.parameters) + missing
        raise CartageError(f"{bapi.function} has no parameter '{name}'", hint, code="unknown_name")
    if name == bapi.test_run:
        raise Invalid(f"with {name}, a test run would count as loaded", "Remove it, and run with --simulate.")
    if bool(brackets) != (parameter.kind == "table") or bool(field_name) == (parameter.kind == "scalar"):
        shape = {"scalar": name, "structure": f"{name}.", "table": f"{name}[]."}[parameter.kind]
        example = shape if parameter.type else shape + (field_name or "FIELD")
        raise Invalid(f"'{written}' does not fit: {name} is a {parameter.kind}", f"Write {example}.")
    if (kind := parameter.types.get(field_name or "")) is None:
        hint = suggest(field_name, parameter.types) + missing
        raise CartageError(f"{name} has no field '{field_name}'", hint, code="unknown_name")
    return FieldPath(name, int(index) if index else None, field_name or "", kind, written)


class Targets:
    """What a destination's options send where. Making it finds the mistakes that each line has by itself."""

    def __init__(self, options: SapOptions, bapi: Description) -> None:
        self.options, self.bapi = options, bapi
        self.columns: list[tuple[str, FieldPath]] = []
        self.constants: dict[FieldPath, str] = {}  # as they are sent
        self.written_constants: dict[FieldPath, str] = {}
        found = Collector()
        for column, paths in options.mapping.items():
            for written in paths or [""]:
                with found.attempt(), located(options.at("mapping", column)):
                    self.columns.append((column, parse_path(written, bapi)))
        for written, value in options.constants.items():
            with found.attempt(), located(options.at("constants", written)):
                self._fix(parse_path(written, bapi), value)
        for name in options.distinct:
            with found.attempt(), located(options.at("distinct")):
                self._check_distinct(name)
        found.raise_any()

    def _fix(self, path: FieldPath, value: Any) -> None:
        value = value.text if isinstance(value, Spelt) and not isinstance(value, dt.date) else plain(value)
        try:
            sent = "" if value in (None, "") else formatter(path.type, self.options.leading_zeros)(value)
        except Misfit as limit:
            raise Invalid(f"the constant '{value}' {limit} ({path})", "Change the value.") from None
        self.constants[path], self.written_constants[path] = sent, "" if value is None else str(value)

    def _check_distinct(self, name: str) -> None:
        tables = {name: one for name, one in self.bapi.parameters.items() if one.kind == "table" and not one.flags_for}
        if name not in tables:
            problem = f"{self.bapi.function} has no table '{name}'"
            raise CartageError(problem, suggest(name, tables), code="unknown_name")
        if tables[name].items:
            raise Invalid(f"{name} is an item table: identical items are all posted", "Remove it from 'distinct'.")
