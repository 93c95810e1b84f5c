"""`mapping` and `constants`, checked against a description and compiled into the rows that a call is built from."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cartage_core.config.yaml.blocks import Spelt, plain
from cartage_core.destinations.sap.options import SapOptions
from cartage_core.errors import CartageError, Collector, located, suggest
from cartage_core.sap.description import FOLDER, NAME, Description, Parameter, file_name
from cartage_core.sap.values import FieldType, Formatter, Misfit, formatter

_PATH = re.compile(rf"({NAME})(\[([0-9]{{0,6}})\])?(?:\.({NAME}))?")


class _Invalid(CartageError):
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
        raise _Invalid(f"'{written}' is not a target", hint)
    name, brackets, index, field_name = parts.groups()
    missing = f"\nIf SAP has it, run 'cartage sap describe', or add it to {FOLDER}/{file_name(bapi.function)}."
    if (parameter := bapi.parameters.get(name)) is None:
        hint = suggest(name, bapi.parameters) + missing
        raise CartageError(f"{bapi.function} has no parameter '{name}'", hint, code="unknown_name")
    if name == bapi.test_run:
        raise _Invalid(f"with {name}, a test run would count as loaded", "Remove it, and run with --simulate.")
    if bool(brackets) != (parameter.kind == "table") or bool(field_name) == (parameter.kind == "scalar"):
        shape = {"scalar": name, "structure": f"{name}.", "table": f"{name}[]."}[parameter.kind]
        example = shape if parameter.type else shape + (field_name or "FIELD")
        raise _Invalid(f"'{written}' does not fit: {name} is a {parameter.kind}", f"Write {example}.")
    if (kind := parameter.types.get(field_name or "")) is None:
        hint = suggest(field_name, parameter.types) + missing
        raise CartageError(f"{name} has no field '{field_name}'", hint, code="unknown_name")
    return FieldPath(name, int(index) if index else None, field_name or "", kind, written)


class MappedField(NamedTuple):
    """A record's column, the field of a row that it fills, and what formats its values."""

    column: str
    name: str
    format: Formatter
    path: FieldPath


@dataclass
class RowTemplate:
    """What fills a scalar, a structure, one fixed table row, or a table's row for each record."""

    parameter: str
    kind: str
    index: int | None
    cells: list[MappedField] = field(default_factory=list)
    constants: dict[str, str] = field(default_factory=dict)
    distinct: bool = False
    only_with: frozenset[str] = frozenset()
    is_item: bool = False  # sent even when empty, so that SAP objects and no item goes missing
    needs_cells: bool = False  # left out where it would hold nothing but constants
    link: MappedField | None = None  # the item number, where a column gives it and another table relies on it
    counter: tuple[str, Formatter] | None = None  # the item number, where no column gives it
    flags: FlagTemplate | None = None

    @property
    def per_record(self) -> bool:
        return self.kind == "table" and self.index is None

    def sets(self, name: str) -> bool:
        return name in self.constants or any(cell.name == name for cell in self.cells)


@dataclass
class FlagTemplate:
    """The X parameter that goes with a row. `own` is what the user maps into it, such as UPDATEFLAG."""

    parameter: str
    keys: frozenset[str]
    marks: dict[str, str]  # a field, and the flag that says it was sent
    own: RowTemplate | None


class CompiledMapping:
    """A destination's mapping as row templates, in the order in which they are filled. Making it finds its mistakes."""

    def __init__(self, options: SapOptions, bapi: Description) -> None:
        self._options, self._bapi = options, bapi
        self._rows: dict[tuple[str, int | None], RowTemplate] = {}
        self.columns: dict[FieldPath, str] = {}
        self.constants: dict[FieldPath, str] = {}  # as they were written
        self._read()
        self._number_items()
        rows = [self._finish(row) for row in self._rows.values() if not bapi.parameters[row.parameter].flags_for]
        self.rows = sorted(rows, key=lambda row: (row.per_record, row.index or 0))
        self.dependants = {name: one for name, one in bapi.parameters.items() if one.belongs_to}

    def _read(self) -> None:
        options, found = self._options, Collector()
        for column, paths in options.mapping.items():
            for written in paths or [""]:
                with found.attempt(), located(options.at("mapping", column)):
                    self._map(column, parse_path(written, self._bapi))
        for written, value in options.constants.items():
            with found.attempt(), located(options.at("constants", written)):
                self._fix(parse_path(written, self._bapi), value)
        for name in options.distinct:
            with found.attempt(), located(options.at("distinct")):
                self._check_distinct(name)
        self._share_constants()
        for path in [*self.columns, *self.constants]:
            with found.attempt(), located(options.at("constants" if path in self.constants else "mapping")):
                self._check_flag(path)
        found.raise_any()

    def _row(self, path: FieldPath) -> RowTemplate:
        row = RowTemplate(path.parameter, self._bapi.parameters[path.parameter].kind, path.index)
        return self._rows.setdefault((path.parameter, path.index), row)

    def _formatter(self, path: FieldPath) -> Formatter:
        return formatter(path.type, self._options.leading_zeros)

    def _map(self, column: str, path: FieldPath) -> None:
        if path in self.columns:
            problem = f"'{self.columns[path]}' and '{column}' are both mapped to {path}"
            raise _Invalid(problem, "Keep one. For several rows of a table, write TABLE[0] and TABLE[1].")
        self.columns[path] = column
        self._row(path).cells.append(MappedField(column, path.name, self._formatter(path), path))

    def _fix(self, path: FieldPath, value: Any) -> None:
        value = value.text if isinstance(value, Spelt) and not isinstance(value, dt.date) else plain(value)
        row = self._row(path)
        try:
            row.constants[path.name] = "" if value in (None, "") else self._formatter(path)(value)
        except Misfit as limit:
            raise _Invalid(f"the constant '{value}' {limit} ({path})", "Change the value.") from None
        row.cells = [cell for cell in row.cells if cell.name != path.name]
        self.constants[path] = "" if value is None else str(value)

    def _check_distinct(self, name: str) -> None:
        tables = {name: one for name, one in self._bapi.parameters.items() if one.kind == "table" and not one.flags_for}
        if name not in tables:
            problem = f"{self._bapi.function} has no table '{name}'"
            raise CartageError(problem, suggest(name, tables), code="unknown_name")
        if tables[name].items:
            raise _Invalid(f"{name} is an item table: identical items are all posted", "Remove it from 'distinct'.")

    def _check_flag(self, path: FieldPath) -> None:
        base = self._bapi.parameters[path.parameter].flags_for
        if base and (path.parameter, path.index) in self._rows and (base, path.index) not in self._rows:
            raise _Invalid(f"{path} flags a row of {base} that nothing is mapped to", f"Map a field of {base}.")

    def _share_constants(self) -> None:
        """Where a table has fixed rows and no column for `[]`, its `[]` constants are meant for the fixed rows."""
        for shared in [row for row in self._rows.values() if row.per_record and not row.cells]:
            fixed = [row for row in self._rows.values() if row.parameter == shared.parameter and row is not shared]
            for row in fixed:
                row.constants |= {name: value for name, value in shared.constants.items() if not row.sets(name)}
            if fixed:
                del self._rows[shared.parameter, None]

    def _number_items(self) -> None:
        """Linked tables take the item number from the column or constant that one has, or else all count alike."""
        linked = [
            (row, parameter, parameter.item_number)
            for row in self._rows.values()
            if row.per_record and (parameter := self._bapi.parameters[row.parameter]).item_number
        ]
        mapped = next((cell for row, _, name in linked for cell in row.cells if cell.name == name), None)
        fixed = next((row.constants[name] for row, _, name in linked if name in row.constants), None)
        for row, parameter, name in linked:
            if name and not row.sets(name) and not self._is_distinct(row, parameter):
                path = parse_path(f"{row.parameter}[].{name}", self._bapi)
                if mapped:
                    self._map(mapped.column, path)
                elif fixed is not None:
                    row.constants[name] = fixed
                else:
                    row.counter = (name, self._formatter(path))
            if parameter.items and len(linked) > 1:
                row.link = next((cell for cell in row.cells if cell.name == name), None)

    def _is_distinct(self, row: RowTemplate, parameter: Parameter) -> bool:
        return parameter.distinct or row.parameter in self._options.distinct

    def _finish(self, row: RowTemplate) -> RowTemplate:
        parameter = self._bapi.parameters[row.parameter]
        row.distinct = self._is_distinct(row, parameter)
        row.only_with = frozenset(cell.name for cell in row.cells if cell.name in parameter.only_with)
        row.is_item = parameter.items and row.per_record
        in_document = row.per_record and not row.is_item and bool(self._options.group_by)
        row.needs_cells = bool(row.cells) and (row.index is not None or in_document)
        for name, other in self._bapi.parameters.items():
            if other.flags_for == row.parameter:
                marks = {key: f"{key}X" for key in other.fields if f"{key}X" in other.flags}
                marks |= {flag: flag for flag in other.flags}
                row.flags = FlagTemplate(name, frozenset(other.fields), marks, self._rows.get((name, row.index)))
        return row
