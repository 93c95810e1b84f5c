"""The parameters of one call, built from the records of one document."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cartage_core.contracts.values import Misfit, is_filled
from cartage_core.destinations.posting.sessions import Unfit
from cartage_core.destinations.sap.cautions import lower_case
from cartage_core.destinations.sap.mapping import CompiledMapping
from cartage_core.destinations.sap.templates import FlagTemplate, MappedField, RowTemplate, Table
from cartage_core.records import SOURCE, Record
from cartage_core.sap.description import Parameter

Params = dict[str, Any]
Values = dict[str, str]
Line = tuple[Record, ...]
"""A record, after those that it hangs from. The root's is first."""

_ITEM_STEP = 10
_LONG_MATERIAL = 40
_QUOTED = 200
_TEXTS_REMEMBERED = 4096
_MISFITS_TOLD = 10


class PayloadBuilder:
    """What fills a mapping's row templates from a document's records."""

    def __init__(self, mapping: CompiledMapping, clear_with: str | None, caution: Callable[[str], None]) -> None:
        self.mapping, self._children = mapping, mapping.children
        self.is_nested = bool(mapping.children)
        self._clear_with, self._caution = clear_with, caution
        self._tables = sorted(self._children.parents, key=lambda table: len(self._children.path(table)))

    def build(self, records: list[Record]) -> Params:
        """Raises Unfit, with every value that does not fit."""
        call = _Call(self, records)
        try:
            call.fill()
        except Misfit as limit:
            raise self._unfit(call.lines, limit) from None
        for name, table in self.mapping.dependants.items():
            call.check_belonging(name, table)
        return call.params

    def sources(self, records: list[Record]) -> dict[str, list[str | None]]:
        """For each table of the call, the `_source` of the record that gave each row. A structure counts as one row."""
        call = _Call(self, records)
        call.fill()
        return {
            name: [line[-1].get(SOURCE) if line else None for line in lines] for name, lines in call.origins.items()
        }

    def lines(self, records: list[Record]) -> dict[Table, list[Line]]:
        lines: dict[Table, list[Line]] = {None: [(record,) for record in records]}
        for table in self._tables:
            above = lines[self._children.parents[table]]
            lines[table] = [(*line, row) for line in above for row in line[-1].get(table, ())]
        return lines

    def values(self, cells: Sequence[MappedField], line: Line) -> Values:
        values = {}
        for cell in cells:
            value = line[cell.depth].get(cell.key)
            if type(value) is str and value in cell.sent:
                values[cell.name] = cell.sent[value]
            elif is_filled(value):
                values[cell.name] = self._formatted(cell, value)
        return values

    def _formatted(self, cell: MappedField, value: Any) -> str:
        text = "" if value == self._clear_with else cell.format(value)
        if cell.path.type.upper and text != text.upper():
            self._caution(lower_case(f"'{cell.column}'", cell.path))
        if type(value) is str and len(cell.sent) < _TEXTS_REMEMBERED:
            cell.sent[value] = text
        return text

    def _unfit(self, lines: dict[Table, list[Line]], limit: Misfit) -> Unfit:
        problems = list(self._misfits(lines))
        if not problems:
            return Unfit(f"the item number {limit}", "too many items")
        details = [{SOURCE: source, "message": message} for message, _, source in problems if source]
        return Unfit("; ".join(message for message, *_ in problems[:_MISFITS_TOLD]), problems[0][1], details)

    def _misfits(self, lines: dict[Table, list[Line]]) -> Iterator[tuple[str, str, str | None]]:
        """Every value that does not fit, with its cause and its row, so that one round of fixing is enough."""
        rows = [one for row in self.mapping.rows for one in (row, row.flags and row.flags.own) if one]
        has_several = sum(map(len, lines.values())) > 1
        for table, record in [(name, line[-1]) for name, own in lines.items() for line in own]:
            told, where = set(), _place_of(record) if has_several else ""
            for cell in (cell for row in rows for cell in row.cells if cell.table == table and cell.column not in told):
                value = record.get(cell.key)
                try:
                    if is_filled(value) and value != self._clear_with:
                        cell.format(value)
                except Misfit as limit:
                    told.add(cell.column)
                    problem = f"{limit} ({cell.path})"
                    message = f"{cell.column} {_quoted(value)}{where} {problem}{self._remedy(cell, value)}"
                    yield message, f"{cell.column} {problem}", record.get(SOURCE) if has_several else None

    def _remedy(self, cell: MappedField, value: Any) -> str:
        path = cell.path
        if path.type.exit != "MATN1" or not path.type.length < len(str(value).strip()) <= _LONG_MATERIAL:
            return ""
        is_described = f"{path.name}_LONG" in self.mapping.targets.bapi.parameters[path.parameter].fields
        return f": S/4HANA takes {_LONG_MATERIAL} in {path}_LONG{'' if is_described else ', once it is described'}"


class _Call:
    """The parameters of one call while they are filled. `origins` has the line behind each row, if it is one line."""

    def __init__(self, builder: PayloadBuilder, records: list[Record]) -> None:
        self._builder, self._mapping = builder, builder.mapping
        self.lines = builder.lines(records)
        self.params: Params = {}
        self.origins: dict[str, list[Line | None]] = {}
        self._items: dict[str, tuple[RowTemplate, int, Line]] = {}  # by item number
        self._numbers: dict[int, int] = {}  # of the records that are items, by their `id`
        self._is_joined = False  # several records are one item

    def fill(self) -> None:
        for row in self._mapping.rows:
            if row.per_record:
                self._fill_table(row)
            else:
                self._fill_one(row)

    def check_belonging(self, name: str, table: Parameter) -> None:
        """An amount whose line has no account would be missing from the document."""
        params, field = self.params, table.item_number
        numbers = {row.get(field) for other in table.belongs_to for row in params.get(other, ())}
        for row, line in zip(params.get(name, ()), self.origins.get(name, ()), strict=True):
            if row.get(field) not in numbers:
                cause = f"a row of {name} has no row in any of {', '.join(table.belongs_to)}"
                source = line and line[-1].get(SOURCE)
                raise _at_fault(f"{cause} (at {source})" if source else cause, cause, line)

    def _fill_one(self, row: RowTemplate) -> None:
        """A scalar, a structure or a fixed row."""
        values, line = self._agreed(row)
        if row.keyed_by and not all(self.lines[table] for table in row.keyed_by):
            return  # such as the data of a plant, for a material that has no plant
        if self._is_sent(row, values):
            self._put(row, values, line)
            if flags := row.flags:
                own = self._agreed(flags.own)[0] | flags.own.constants if flags.own else {}
                self._put_flags(row, flags, flags.of(values) | own)

    def _fill_table(self, row: RowTemplate) -> None:
        values_of, flags, counter = self._builder.values, row.flags, row.counter
        collapses = row.distinct or (self._is_joined and row.described.item_number and not row.described.items)
        is_nested = self._builder.is_nested
        counts: dict[str | None, int] = {}
        for at, line in enumerate(self.lines[row.table], 1):
            values = values_of(row.cells, line)
            if not self._is_sent(row, values):
                continue
            if row.link and not values.get(row.link.name):
                raise _unlinked(row.link, line)
            if counter:
                values[counter.name] = counter.format(
                    _ITEM_STEP * (self._item(line[counter.depth]) if is_nested else at)
                )
            if collapses and values in self.params.get(row.parameter, ()):
                continue
            if row.described.row_key:
                self._check_one_for_its_key(row, values, line)
            if row.is_the_item and not self._is_new_item(row, values, line):
                continue
            if row.line_counter and (is_nested or self._is_joined):
                item = values.get(row.described.item_number or "")
                counts[item] = counts.get(item, 0) + 1
                values[row.line_counter[0]] = row.line_counter[1](counts[item])
            self._put(row, values, line)
            if flags:
                flagged = flags.of(values)
                if flags.own:
                    flagged |= values_of(flags.own.cells, line) | flags.own.constants
                self._put_flags(row, flags, flagged)

    def _check_one_for_its_key(self, row: RowTemplate, values: Values, line: Line) -> None:
        """Of two rows for one plant or one language, the system would keep only one."""
        key = [values.get(name) for name in row.described.row_key]
        for other, its_line in zip(
            self.params.get(row.parameter, ()), self.origins.get(row.parameter, ()), strict=True
        ):
            if any(key) and key == [other.get(name) for name in row.described.row_key]:
                for name in (name for name, value in values.items() if other.get(name, value) != value):
                    named = ", ".join(one for one in row.described.row_key if one in values)
                    cause = f"two rows of {row.parameter} have one {named}, and disagree on {name}"
                    places = " and".join(_place_of(one[-1]) for one in (its_line, line) if one)
                    raise _at_fault(f"{cause}{places}", cause, its_line, line)

    def _item(self, record: Record) -> int:
        """Which of the document's items it is, counted from 1 through all the tables that hold items."""
        if not self._numbers:
            items = (line[-1] for table in self._mapping.item_tables for line in self.lines[table])
            self._numbers = {id(item): at for at, item in enumerate(items, 1)}
        return self._numbers[id(record)]

    def _is_sent(self, row: RowTemplate, values: Values) -> bool:
        """Adds the constants. An item is sent even when empty, so that SAP objects and none goes missing."""
        if row.needs_one_of and row.needs_one_of.isdisjoint(values):
            return False
        values.update(row.constants)
        if row.only_with:
            return not row.only_with.isdisjoint(values)
        return bool(values) or (row.described.items and row.per_record)

    def _is_new_item(self, row: RowTemplate, values: Values, line: Line) -> bool:
        """A joined file has an item once for each of its schedule lines. A table of items has each once."""
        number = values.get(row.described.item_number or "", "")
        at = len(self.params.get(row.parameter, ()))
        first_row, first_at, first = self._items.setdefault(number, (row, at, line))
        if first is line:
            return True
        if self._builder.is_nested or first_row is not row:
            cause = f"two items have the same number ({row.parameter}[].{row.described.item_number})"
            raise _at_fault(f"{cause}: '{number}'{_place_of(first[-1])} and{_place_of(line[-1])}", cause, first, line)
        item, self._is_joined = self.params[row.parameter][first_at], True
        for name, value in values.items():
            if item.setdefault(name, value) != value and (cell := row.cell(name)):
                same = [one for one in self.lines[None] if self._builder.values(row.cells, one).get(name) == item[name]]
                raise _disagreement("item", cell, first if first in same else same[0], line)
        if row.flags:
            flagged = self.params[row.flags.parameter][first_at]
            flagged.update(row.flags.of(item) | flagged)
        return False

    def _agreed(self, row: RowTemplate) -> tuple[Values, Line | None]:
        """An empty cell says nothing, so a header that is written on the first row only is no disagreement."""
        only, values_of = None, self._builder.values
        if len(roots := self.lines[None]) == 1 and not self._builder.is_nested:
            return values_of(row.cells, roots[0]), None
        values: Values = {}
        for table, cells in row.cells_by_table.items():
            lines = self.lines[table]
            if table is not None and len(lines) > 1:
                cause = f"'{table}' has several rows, and {cells[0].path} takes one"
                raise _at_fault(f"{cause}:{' and'.join(_place_of(line[-1]) for line in lines[:2])}", cause, *lines)
            only = lines[0] if table is not None and lines else only
            for line in lines:
                for name, value in values_of(cells, line).items():
                    if values.setdefault(name, value) != value and (cell := row.cell(name)):
                        first = next(one for one in lines if is_filled(one[-1].get(cell.key)))
                        raise _disagreement("document", cell, first, line)
        return values, only

    def _put(self, row: RowTemplate, values: Values, line: Line | None) -> None:
        self.origins.setdefault(row.parameter, []).append(line)
        if row.described.kind == "table":
            self.params.setdefault(row.parameter, []).append(values)
        else:
            self.params[row.parameter] = values[""] if row.described.kind == "scalar" else values

    def _put_flags(self, row: RowTemplate, flags: FlagTemplate, flagged: Values) -> None:
        if row.described.kind == "table":
            self.params.setdefault(flags.parameter, []).append(flagged)
        else:
            self.params[flags.parameter] = flagged


def _at_fault(message: str, cause: str, *lines: Line | None) -> Unfit:
    sources = [line[-1][SOURCE] for line in lines if line and line[-1].get(SOURCE)]
    return Unfit(message, cause, [{SOURCE: source, "message": cause} for source in sources])


def _unlinked(cell: MappedField, line: Line) -> Unfit:
    problem, own = f"is empty, and links the rows of an item ({cell.path})", line[: cell.depth + 1]
    return _at_fault(f"{cell.column}{_place_of(own[-1])} {problem}", f"{cell.column} {problem}", own)


def _disagreement(whole: str, cell: MappedField, first: Line, other: Line) -> Unfit:
    cause = f"the rows of one {whole} disagree on {cell.column} ({cell.path})"
    both = " and ".join(_quoted(line[-1][cell.key]) + _place_of(line[-1]) for line in (first, other))
    return _at_fault(f"{cause}: {both}", cause, first, other)


def _place_of(record: Record) -> str:
    return f" at {record[SOURCE]}" if record.get(SOURCE) else ""


def _quoted(value: Any) -> str:
    text = str(value)
    return f"'{text}'" if len(text) <= _QUOTED else f"of {len(text):,} characters"
