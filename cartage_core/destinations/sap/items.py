"""Item numbers: which rows of the source are items, and how each linked table gets the number of its item."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from cartage_core.contracts.children import Children
from cartage_core.destinations.sap.targets import FieldPath, Invalid, Targets, parse_path
from cartage_core.destinations.sap.templates import ItemCounter, MappedField, RowTemplate, Table
from cartage_core.sap.values import Formatter, formatter


class ItemNumbers:
    """The links between the rows of a mapping. Making it gives each linked row its number's column, or a counter.

    `tables` are those of the source whose records are items. Without children that is the root.
    """

    def __init__(self, rows: list[RowTemplate], targets: Targets, children: Children) -> None:
        self._targets, self._children = targets, children
        self.borrowed: list[tuple[str, FieldPath]] = []  # columns that are sent to more than `mapping` says
        self.tables = self._item_tables(_linked(rows))
        rows[:] = [one for row in rows for one in self._for_each_item(row)]
        linked = _linked(rows)
        for table in self.tables:
            self._link(table, [row for row in linked if self._item_of(row.table) == [table]])
        for row in linked:
            if not self._item_of(row.table):
                self._check_loose(row, linked)

    def _item_tables(self, linked: Sequence[RowTemplate]) -> list[Table]:
        """Under an item, only a table that others belong to holds items again, as the lines of a journal entry do."""
        if not self._children:
            return [None]
        owners = {name for one in self._targets.bapi.parameters.values() for name in one.belongs_to}
        holding = [row for row in linked if _holds_items(row)]
        tables = {row.table for row in holding}
        found = {row.table for row in holding if row.parameter in owners or tables.isdisjoint(self._above(row.table))}
        return [table for table in (None, *self._children.parents) if table in found]

    def _above(self, table: Table) -> list[Table]:
        return [None, *self._children.path(table)][:-1]

    def _item_of(self, table: Table) -> list[Table]:
        """The nearest table of items on the way up to the root, if there is one."""
        return [one for one in (*self._above(table), table) if one in self.tables][-1:]

    def _for_each_item(self, row: RowTemplate) -> list[RowTemplate]:
        """A header's date in a schedule line is meant for each item. So is a linked row of nothing but constants."""
        described = row.described
        if not _linked([row]) or self._item_of(row.table) or row.sets(described.item_number or ""):
            return [row]
        if not (described.belongs_to or not (row.cells or row.distinct or described.header_too)):
            return [row]
        below = [table for table in self.tables if row.table in self._above(table)]
        return [replace(row, table=one, cells=[*row.cells], constants={**row.constants}) for one in below] or [row]

    def _link(self, table: Table, rows: list[RowTemplate]) -> None:
        """Rows take the item number from the column or constant that one of them has, or else all count alike."""
        is_root, grouped = table is None, bool(self._targets.options.group_by)
        givers = [
            row for row in rows if row.table == table and not (row.described.distinct or row.described.header_too)
        ]
        mapped = next(filter(None, (row.cell(row.described.item_number) for row in givers)), None)
        constants = (
            row.constants.get(row.described.item_number or "") for row in givers if is_root or _holds_items(row)
        )
        fixed = next((one for one in constants if one is not None), None)
        for row in rows:
            name, is_own = row.described.item_number or "", row.table == table
            is_headers = row.distinct or (row.described.header_too and not (mapped or grouped))
            if row.cell(name) and not (is_own or mapped):
                raise self._unnumbered(row, givers[0])
            if not row.sets(name) and not (is_root and is_own and is_headers):
                self._give_number(row, table, mapped, fixed)
            is_relied_on = len(rows if self._children else givers) > 1
            if (row.described.items and is_relied_on) or not (is_own or row.described.header_too):
                row.link = row.cell(name)
            has_several = not is_own or bool(grouped and mapped)
            row.is_the_item = _holds_items(row) and is_own and (not is_root or (has_several and is_relied_on))
            if has_several and (line := row.described.line_number) and not row.sets(line):
                row.line_counter = (line, cache(self._formatter(self._path(row, line))))

    def _give_number(self, row: RowTemplate, table: Table, mapped: MappedField | None, fixed: str | None) -> None:
        name = row.described.item_number or ""
        path = self._path(row, name)
        if mapped:
            row.cells.append(mapped._replace(name=name, sent={}, format=self._formatter(path), path=path))
            if not row.described.header_too:  # the ledger's hashes of such documents were made without it
                self.borrowed.append((mapped.column, path))
        elif fixed is not None:
            row.constants[name] = fixed
        else:
            row.counter = ItemCounter(name, cache(self._formatter(path)), len(self._children.path(table)))

    def _check_loose(self, row: RowTemplate, linked: Sequence[RowTemplate]) -> None:
        """A row that hangs from no item is the header's, or names its item itself."""
        name, counted = row.described.item_number or "", next((one for one in linked if one.counter), None)
        if row.cell(name) and counted:
            raise self._unnumbered(row, counted)
        if row.described.belongs_to and not row.sets(name):
            problem = f"the rows of {row.parameter} belong to items, and those of '{row.table or 'the root'}' to none"
            hint = f"Give that child the items as its 'parent', or map its item number to {row.parameter}[].{name}."
            raise Invalid(problem, hint, location=self._targets.options.at("mapping"))
        row.link = row.cell(name) if row.described.belongs_to else None

    def _unnumbered(self, row: RowTemplate, item: RowTemplate) -> Invalid:
        own, lacking = (f"{one.parameter}[].{one.described.item_number}" for one in (row, item))
        problem = f"{own} comes from the source, and the items would be numbered 10, 20, ... whatever it says"
        hint = f"Map the items' own number to {lacking}."
        return Invalid(problem, hint, location=self._targets.options.at("mapping"))

    def _path(self, row: RowTemplate, name: str) -> FieldPath:
        return parse_path(f"{row.parameter}[].{name}", self._targets.bapi)

    def _formatter(self, path: FieldPath) -> Formatter:
        return formatter(path.type, self._targets.options.leading_zeros)


def _linked(rows: Sequence[RowTemplate]) -> list[RowTemplate]:
    return [row for row in rows if row.per_record and row.described.item_number]


def _holds_items(row: RowTemplate) -> bool:
    return row.described.items and not row.described.belongs_to
