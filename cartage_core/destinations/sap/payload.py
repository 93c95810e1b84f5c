"""The parameters of one call, built from the records of one document."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from cartage_core.destinations.posting.sessions import Unfit
from cartage_core.destinations.sap.mapping import CompiledMapping, FlagTemplate, MappedField, RowTemplate
from cartage_core.records import SOURCE, Record
from cartage_core.sap.description import Parameter
from cartage_core.sap.values import Misfit

Params = dict[str, Any]

_ITEM_STEP = 10
_QUOTED = 200


class PayloadBuilder:
    """What fills a mapping's row templates from a document's records."""

    def __init__(self, mapping: CompiledMapping, clear_with: str | None) -> None:
        self._mapping = mapping
        self._clear_with = clear_with

    def build(self, records: list[Record]) -> Params:
        """Raises Unfit, with every value that does not fit."""
        params: Params = {}
        try:
            for row in self._mapping.rows:
                if row.per_record:
                    for at, record in enumerate(records):
                        self._place(params, row, [record], at)
                else:
                    self._place(params, row, records, 0)
        except Misfit as limit:
            problems = list(self._misfits(records)) or [(f"the item number {limit}", "too many items")]
            raise Unfit("; ".join(message for message, _ in problems[:10]), problems[0][1]) from None
        for name, table in self._mapping.dependants.items():
            self._check_belonging(params, name, table, records)
        return params

    def content(self, records: list[Record]) -> list[dict[str, str]]:
        """Each record's field paths and raw values. Sorted, since a file in another order holds the same document."""
        constants = {path.written: value for path, value in self._mapping.constants.items()}
        columns = self._mapping.columns.items()
        rows = [
            {path.written: _raw(record[column]) for path, column in columns if _filled(record.get(column))} | constants
            for record in records
        ]
        return sorted(rows, key=lambda row: sorted(row.items())) if len(rows) > 1 else rows

    def source_of(self, records: list[Record], table: object, number: object) -> str | None:
        """The `_source` of the record that gave a table its row of this number, counted from 1."""
        params: Params = {}
        for row in (row for row in self._mapping.rows if row.parameter == table and row.kind == "table"):
            parts = [[record] for record in records] if row.per_record else [records]
            for at, part in enumerate(parts):
                self._place(params, row, part, at)
                if number and len(params.get(row.parameter, ())) == number:
                    return part[0].get(SOURCE) if row.per_record else None
        return None

    def _check_belonging(self, params: Params, name: str, table: Parameter, records: list[Record]) -> None:
        """An amount whose line has no account would be missing from the document."""
        numbers = {row.get(table.item_number) for other in table.belongs_to for row in params.get(other, ())}
        for at, row in enumerate(params.get(name, ()), 1):
            if row.get(table.item_number) not in numbers:
                source = self.source_of(records, name, at)
                cause = f"a row of {name} has no row in any of {', '.join(table.belongs_to)}"
                raise Unfit(f"{cause} (at {source})" if source else cause, cause)

    def _place(self, params: Params, row: RowTemplate, records: list[Record], at: int) -> None:
        values = self._cells(row, records[0]) if len(records) == 1 else self._agreed(row, records)
        if row.needs_cells and not values:
            return
        values.update(row.constants)
        if not (values or row.is_item) or (row.only_with and row.only_with.isdisjoint(values)):
            return
        if row.link and not values.get(row.link.name):
            problem = f"is empty, and links the rows of an item ({row.link.path})"
            raise Unfit(f"{row.link.column}{_place_of(records[0])} {problem}", f"{row.link.column} {problem}")
        if row.counter:
            values[row.counter[0]] = row.counter[1]((at + 1) * _ITEM_STEP)
        if row.distinct and values in params.get(row.parameter, ()):
            return
        _put(params, row.parameter, row.kind, values)
        if row.flags:
            _put(params, row.flags.parameter, row.kind, self._flagged(row.flags, values, records))

    def _cells(self, row: RowTemplate, record: Record) -> dict[str, str]:
        values = {}
        for column, name, format, _ in row.cells:
            value = record.get(column)
            if _filled(value):
                values[name] = "" if value == self._clear_with else format(value)
        return values

    def _agreed(self, row: RowTemplate, records: list[Record]) -> dict[str, str]:
        """An empty cell says nothing, so a header that is written on the first row only is no disagreement."""
        values: dict[str, str] = {}
        for record in records:
            for name, value in self._cells(row, record).items():
                if values.setdefault(name, value) != value:
                    raise _disagreement(next(cell for cell in row.cells if cell.name == name), records, record)
        return values

    def _flagged(self, flags: FlagTemplate, values: dict[str, str], records: list[Record]) -> dict[str, str]:
        flagged = {name: value for name, value in values.items() if name in flags.keys} if flags.keys else {}
        for name in values:
            if name in flags.marks:
                flagged[flags.marks[name]] = "X"
        if flags.own:
            flagged |= self._agreed(flags.own, records) | flags.own.constants
        return flagged

    def _misfits(self, records: list[Record]) -> Iterator[tuple[str, str]]:
        """Every value that does not fit, so that one round of fixing is enough."""
        rows = [one for row in self._mapping.rows for one in (row, row.flags and row.flags.own) if one]
        for record in records:
            where = _place_of(record) if len(records) > 1 else ""
            told = set()
            for cell in (cell for row in rows for cell in row.cells if cell.column not in told):
                value = record.get(cell.column)
                try:
                    if _filled(value) and value != self._clear_with:
                        cell.format(value)
                except Misfit as limit:
                    told.add(cell.column)
                    problem = f"{limit} ({cell.path})"
                    yield f"{cell.column} {_quoted(value)}{where} {problem}", f"{cell.column} {problem}"


def _put(params: Params, name: str, kind: str, values: dict[str, str]) -> None:
    if kind == "table":
        params.setdefault(name, []).append(values)
    else:
        params[name] = values[""] if kind == "scalar" else values


def _disagreement(cell: MappedField, records: list[Record], other: Record) -> Unfit:
    first = next(record for record in records if _filled(record.get(cell.column)))
    cause = f"the rows of one document disagree on {cell.column} ({cell.path})"
    both = " and ".join(_quoted(record[cell.column]) + _place_of(record) for record in (first, other))
    return Unfit(f"{cause}: {both}", cause)


def _filled(value: Any) -> bool:
    """SAP cannot tell blanks from nothing, and old exports pad their empty cells."""
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _raw(value: Any) -> str:
    """A decimal's trailing zeros depend on the other values in its column, so they are no part of the record."""
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    return text.rstrip("0").rstrip(".") if isinstance(value, Decimal) and "." in text else text


def _place_of(record: Record) -> str:
    return f" at {record[SOURCE]}" if record.get(SOURCE) else ""


def _quoted(value: Any) -> str:
    text = str(value)
    return f"'{text}'" if len(text) <= _QUOTED else f"of {len(text):,} characters"
