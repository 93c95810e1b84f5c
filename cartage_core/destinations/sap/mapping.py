"""A destination's targets, compiled for the tables of its source into the rows that a call is built from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from cartage_core.contracts.children import Children
from cartage_core.destinations.sap.items import ItemNumbers
from cartage_core.destinations.sap.targets import FieldPath, Invalid, Targets
from cartage_core.destinations.sap.templates import FlagTemplate, MappedField, RowTemplate, Table
from cartage_core.errors import Collector, located
from cartage_core.sap.values import formatter


class CompiledMapping:
    """A destination's mapping as row templates, in the order in which they are filled.

    Making it finds the mistakes that lie between its lines.
    """

    def __init__(self, targets: Targets, children: Children) -> None:
        self.targets, self.children = targets, children
        self._options, self._bapi = targets.options, targets.bapi
        self._written: dict[tuple[str, int | None], RowTemplate] = {}
        self._read()
        found, rows = Collector(), list[RowTemplate]()
        for path in [*(path for _, path in targets.columns), *targets.constants]:
            with found.attempt(), located(self._options.at("constants" if path in targets.constants else "mapping")):
                self._check_flag(path)
        for row in self._written.values():
            with found.attempt():
                rows += self._by_table(row)
        found.raise_any()
        rows = [row for row in rows if not row.described.flags_for]
        self._repeat(rows)
        numbers = ItemNumbers(rows, targets, children)
        self.item_tables = numbers.tables
        self.columns = [*targets.columns, *numbers.borrowed]
        self.rows = sorted(
            map(self._finish, rows), key=lambda row: (row.per_record, not row.is_the_item, row.index or 0)
        )
        self.dependants = {
            name: one
            for name, one in self._bapi.parameters.items()
            if one.belongs_to and any(row.parameter == name for row in rows)
        }

    def _read(self) -> None:
        for column, path in self.targets.columns:
            row = self._row(path)
            if path not in self.targets.constants:
                row.cells.append(self._cell(column, path))
        for path, value in self.targets.constants.items():
            self._row(path).constants[path.name] = value
        self._share_constants()

    def _row(self, path: FieldPath) -> RowTemplate:
        described = self._bapi.parameters[path.parameter]
        distinct = described.distinct or path.parameter in self._options.distinct
        row = RowTemplate(path.parameter, described, path.index, distinct=distinct)
        return self._written.setdefault((path.parameter, path.index), row)

    def _cell(self, column: str, path: FieldPath) -> MappedField:
        table, key = self.children.split(column)
        format = formatter(path.type, self._options.leading_zeros)
        return MappedField(len(self.children.path(table)), key, path.name, {}, format, table, column, path)

    def _check_flag(self, path: FieldPath) -> None:
        base = self._bapi.parameters[path.parameter].flags_for
        if base and (path.parameter, path.index) in self._written and (base, path.index) not in self._written:
            raise Invalid(f"{path} flags a row of {base} that nothing is mapped to", f"Map a field of {base}.")

    def _share_constants(self) -> None:
        """Where a table has fixed rows and no column for `[]`, its `[]` constants are meant for the fixed rows."""
        for shared in [row for row in self._written.values() if row.per_record and not row.cells]:
            fixed = [row for row in self._written.values() if row.parameter == shared.parameter and row is not shared]
            for row in fixed:
                row.constants |= {name: value for name, value in shared.constants.items() if not row.sets(name)}
            if fixed:
                del self._written[shared.parameter, None]

    def _by_table(self, row: RowTemplate) -> Iterator[RowTemplate]:
        """A template for each of the source's tables that gives this table rows.

        A table above another only adds its fields to that one's rows. It gives rows of its own where both fill one
        field, as the texts of a header and of its items do. In an item table that is a mistake, unless each has
        items of its own, as the amounts of a customer's line and of the lines against it do.
        """
        tables = list(dict.fromkeys(cell.table for cell in row.cells))
        names = {table: {cell.name for cell in row.cells if cell.table == table} for table in tables}
        owners = [one for one in self._written.values() if one.parameter in row.described.belongs_to]
        owning = {max(one.cells, key=lambda cell: cell.depth).table for one in owners if one.cells}

        def gives_rows(table: Table) -> bool:
            below = [other for other in tables if other != table and table in self._up_from(other)]
            rivals = [other for other in below if names[table] & names[other]]
            return not below or (bool(rivals) and (not row.described.items or owning >= {table, *rivals}))

        givers = [table for table in tables if gives_rows(table)] if row.per_record else []
        if not givers:
            yield self._checked(row)
        for giver in givers:
            used = [table for table in self._up_from(giver) if table == giver or table not in givers]
            cells = [cell for cell in row.cells if cell.table in used]
            yield self._checked(replace(row, table=giver, cells=cells, constants={**row.constants}))

    def _up_from(self, table: Table) -> list[Table]:
        return [None, *self.children.path(table)]

    def _checked(self, row: RowTemplate) -> RowTemplate:
        for cell in row.cells:
            if (first := row.cell(cell.name)) and first is not cell:
                problem = f"'{first.column}' and '{cell.column}' are both mapped to {cell.path}"
                hint = "Keep one. For several rows of a table, write TABLE[0] and TABLE[1]."
                raise Invalid(problem, hint, location=self._options.at("mapping", cell.column))
        return row

    def _repeat(self, rows: list[RowTemplate]) -> None:
        """A field that the description `repeats` is given once, and goes to every row that has it."""
        for written in self._bapi.repeats:
            parameter, _, name = written.partition(".")
            if (giver := next((row for row in rows if row.parameter == parameter and row.sets(name)), None)) is None:
                continue
            for row in (row for row in rows if name in row.described.fields and not row.sets(name)):
                if name in giver.constants:
                    row.constants[name] = giver.constants[name]
                elif (cell := giver.cell(name)) and cell.table in self._up_from(row.table):
                    row.cells.append(cell._replace(is_repeated=True))

    def _finish(self, row: RowTemplate) -> RowTemplate:
        described = row.described
        row.only_with = frozenset(cell.name for cell in row.cells if cell.name in described.only_with)
        has_more = self._options.group_by or self.children or self._bapi.repeats
        in_document = row.per_record and not described.items and bool(has_more)
        if row.index is not None or in_document:
            own = [
                cell
                for cell in row.cells
                if not cell.is_repeated and (row.index is not None or cell.table == row.table)
            ]
            row.needs_one_of = frozenset(cell.name for cell in own)
        for name, other in self._bapi.parameters.items():
            if other.flags_for == row.parameter:
                marks = {key: f"{key}X" for key in other.fields if f"{key}X" in other.flags}
                marks |= {flag: flag for flag in other.flags}
                row.flags = FlagTemplate(name, tuple(other.fields), marks, self._own_flags(name, row))
                row.keyed_by = frozenset(cell.table for cell in row.cells if cell.table and cell.name in other.fields)
        return row

    def _own_flags(self, name: str, row: RowTemplate) -> RowTemplate | None:
        own = self._written.get((name, row.index))
        if own is None or not row.per_record:
            return own
        for cell in own.cells:
            if cell.table not in self._up_from(row.table):
                problem = f"{cell.path} flags rows of {row.parameter} that do not come from '{cell.table}'"
                raise Invalid(problem, "Map a field of their table.", location=self._options.at("mapping", cell.column))
        return own
