"""The rows that a call is built from, each with the fields of the source that fill it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cartage_core.destinations.sap.targets import FieldPath
from cartage_core.sap.description import Parameter
from cartage_core.sap.values import Formatter

Table = str | None
"""One of the source's tables: the name of a child, or None for the root."""


class MappedField(NamedTuple):
    """A column of the source, and the field of a row that it fills."""

    depth: int  # of its table below the root
    key: str  # in a record of that table
    name: str
    sent: dict[str, str]  # what some texts have become, since most columns repeat theirs
    format: Formatter
    table: Table
    column: str  # as in `mapping`
    path: FieldPath
    is_repeated: bool = False  # the description puts it here, and not the mapping


@dataclass(eq=False)
class RowTemplate:
    """What fills a scalar, a structure or one fixed table row; or a table's row for each record of `table`."""

    parameter: str
    described: Parameter
    index: int | None
    table: Table = None
    cells: list[MappedField] = field(default_factory=list)
    constants: dict[str, str] = field(default_factory=dict)
    distinct: bool = False
    only_with: frozenset[str] = frozenset()
    needs_one_of: frozenset[str] = frozenset()  # left out where it would hold only constants and what it inherits
    link: MappedField | None = None  # the item number, where a column gives it and another table relies on it
    counter: ItemCounter | None = None  # the item number, where no column gives it
    line_counter: tuple[str, Formatter] | None = None  # the row's number within its item
    is_the_item: bool = False  # it is the one row that has its item number, in a document of several rows
    flags: FlagTemplate | None = None
    keyed_by: frozenset[str] = frozenset()  # the children that give the keys of its flags

    @cached_property
    def per_record(self) -> bool:
        return self.described.kind == "table" and self.index is None

    @cached_property
    def cells_by_table(self) -> dict[Table, list[MappedField]]:
        """Once the mapping is compiled."""
        return {cell.table: [one for one in self.cells if one.table == cell.table] for cell in self.cells}

    def sets(self, name: str) -> bool:
        return name in self.constants or self.cell(name) is not None

    def cell(self, name: str | None) -> MappedField | None:
        return next((cell for cell in self.cells if cell.name == name), None)


class ItemCounter(NamedTuple):
    """A field that gets the number of an item: of the record at `depth` that the row's own record hangs from, or is."""

    name: str
    format: Formatter
    depth: int


@dataclass
class FlagTemplate:
    """The X parameter that goes with a row. `own` is what the user maps into it, such as UPDATEFLAG."""

    parameter: str
    keys: tuple[str, ...]
    marks: dict[str, str]  # a field, and the flag that says it was sent
    own: RowTemplate | None

    def of(self, values: dict[str, str]) -> dict[str, str]:
        """The flags of a row that has these values, after the keys."""
        flagged, keys, marks = {}, self.keys, self.marks
        for name in keys:
            if name in values:
                flagged[name] = values[name]
        for name in values:
            if name in marks:
                flagged[marks[name]] = "X"
        return flagged
