"""`mapping` and `constants`, compiled once into the rows that a call is built from."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cartage_core.config.yaml.blocks import Spelt, plain
from cartage_core.destinations.sap.options import SapOptions
from cartage_core.destinations.sap.targets import Target, parse_target
from cartage_core.errors import CartageError, Collector, located, suggest
from cartage_core.sap.description import Description, Parameter
from cartage_core.sap.values import Formatter, Misfit, formatter


class Cell(NamedTuple):
    column: str
    name: str
    format: Formatter
    target: Target


@dataclass
class Row:
    """What fills a scalar, a structure, one fixed table row, or a table's row for each record."""

    parameter: str
    kind: str
    index: int | None
    cells: list[Cell] = field(default_factory=list)
    constants: dict[str, str] = field(default_factory=dict)
    distinct: bool = False
    only_with: frozenset[str] = frozenset()
    is_item: bool = False  # sent even when empty, so that SAP objects and no item goes missing
    needs_cells: bool = False  # left out where it would hold nothing but constants
    link: Cell | None = None  # the item number, where a column gives it and another table relies on it
    counter: tuple[str, Formatter] | None = None  # the item number, where no column gives it
    flags: Flags | None = None

    @property
    def per_record(self) -> bool:
        return self.kind == "table" and self.index is None

    def sets(self, name: str) -> bool:
        return name in self.constants or any(cell.name == name for cell in self.cells)


@dataclass
class Flags:
    """The X parameter that goes with a row. `own` is what the user maps into it, such as UPDATEFLAG."""

    parameter: str
    keys: frozenset[str]
    marks: dict[str, str]  # a field, and the flag that says it was sent
    own: Row | None


class CompiledMapping:
    def __init__(self, options: SapOptions, bapi: Description) -> None:
        self._options, self._bapi = options, bapi
        self._rows: dict[tuple[str, int | None], Row] = {}
        self.columns: dict[Target, str] = {}
        self.constants: dict[Target, str] = {}  # as they were written
        self._read()
        self._number_items()
        rows = [self._finish(row) for row in self._rows.values() if not bapi.parameters[row.parameter].flags_for]
        self.rows = sorted(rows, key=lambda row: (row.per_record, row.index or 0))
        self.dependants = {name: one for name, one in bapi.parameters.items() if one.belongs_to}

    def _read(self) -> None:
        options, found = self._options, Collector()
        for column, targets in options.mapping.items():
            for written in targets or [""]:
                with found.attempt(), located(options.at("mapping", column)):
                    self._map(column, parse_target(written, self._bapi))
        for written, value in options.constants.items():
            with found.attempt(), located(options.at("constants", written)):
                self._fix(parse_target(written, self._bapi), value)
        for name in options.distinct:
            with found.attempt(), located(options.at("distinct")):
                self._check_distinct(name)
        self._share_constants()
        for target in [*self.columns, *self.constants]:
            with found.attempt(), located(options.at("constants" if target in self.constants else "mapping")):
                self._check_flag(target)
        found.raise_any()

    def _row(self, target: Target) -> Row:
        row = Row(target.parameter, self._bapi.parameters[target.parameter].kind, target.index)
        return self._rows.setdefault((target.parameter, target.index), row)

    def _formatter(self, target: Target) -> Formatter:
        return formatter(target.type, self._options.leading_zeros)

    def _map(self, column: str, target: Target) -> None:
        if target in self.columns:
            problem = f"'{self.columns[target]}' and '{column}' are both mapped to {target}"
            raise CartageError(problem, "Keep one. For several rows of a table, write TABLE[0] and TABLE[1].")
        self.columns[target] = column
        self._row(target).cells.append(Cell(column, target.name, self._formatter(target), target))

    def _fix(self, target: Target, value: Any) -> None:
        value = value.text if isinstance(value, Spelt) and not isinstance(value, dt.date) else plain(value)
        row = self._row(target)
        try:
            row.constants[target.name] = "" if value in (None, "") else self._formatter(target)(value)
        except Misfit as limit:
            raise CartageError(f"the constant '{value}' {limit} ({target})", "Change the value.") from None
        row.cells = [cell for cell in row.cells if cell.name != target.name]
        self.constants[target] = "" if value is None else str(value)

    def _check_distinct(self, name: str) -> None:
        tables = {name: one for name, one in self._bapi.parameters.items() if one.kind == "table" and not one.flags_for}
        if name not in tables:
            raise CartageError(f"{self._bapi.function} has no table '{name}'", suggest(name, tables))
        if tables[name].items:
            raise CartageError(f"{name} is an item table: identical items are all posted", "Remove it from 'distinct'.")

    def _check_flag(self, target: Target) -> None:
        base = self._bapi.parameters[target.parameter].flags_for
        if base and (target.parameter, target.index) in self._rows and (base, target.index) not in self._rows:
            raise CartageError(f"{target} flags a row of {base} that nothing is mapped to", f"Map a field of {base}.")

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
                target = parse_target(f"{row.parameter}[].{name}", self._bapi)
                if mapped:
                    self._map(mapped.column, target)
                elif fixed is not None:
                    row.constants[name] = fixed
                else:
                    row.counter = (name, self._formatter(target))
            if parameter.items and len(linked) > 1:
                row.link = next((cell for cell in row.cells if cell.name == name), None)

    def _is_distinct(self, row: Row, parameter: Parameter) -> bool:
        return parameter.distinct or row.parameter in self._options.distinct

    def _finish(self, row: Row) -> Row:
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
                row.flags = Flags(name, frozenset(other.fields), marks, self._rows.get((name, row.index)))
        return row
