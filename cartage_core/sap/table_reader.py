"""A table's rows, through RFC_READ_TABLE.

That function gives at most 512 characters of a row, so a wide table is read in slices that each have its key. It sorts
only where it has GET_SORTED. Elsewhere pages may overlap, so each key is checked and the rows are sorted here.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from itertools import zip_longest
from typing import Any, NamedTuple

from cartage_core.contracts.calls import CallFailed
from cartage_core.errors import CartageError, Collector, suggest
from cartage_core.records import Record
from cartage_core.sap.interface import parameter_names, table_fields
from cartage_core.sap.transports.session import SapSession
from cartage_core.sap.values import INTEGERS, PACKED, TEXT

READ_TABLE = "RFC_READ_TABLE"
ROW_WIDTH = 512

# It cuts RAW to half its digits, and fails on strings and floats.
_READABLE = {*TEXT, *PACKED, *INTEGERS, "NUMC", "ACCP", "DATS", "TIMS"} - {"STRG", "SSTR"}
_REMEDIES = {
    "NOT_AUTHORIZED": "The user needs S_TABU_NAM or S_TABU_DIS for the table.",
    "TABLE_WITHOUT_DATA": "Name a table or a view, and no structure.",
    "OPTION_NOT_VALID": "Check 'where'.",
    "SAPSQL_": "Check 'where'.",
}
Row = tuple[tuple[str, ...], list[str]]
"""Its key, and the texts of the other fields of one slice."""


class TableField(NamedTuple):
    """A field of a table, as the dictionary has it. `length` is in characters."""

    name: str
    type: str
    length: int
    is_key: bool

    @property
    def is_readable(self) -> bool:
        return self.type in _READABLE


class TableReader:
    """One table of the system behind `session`. Making it reads the table's fields from the dictionary."""

    def __init__(self, session: SapSession, table: str) -> None:
        self._session, self._table = session, table
        self.fields = {
            row["FIELDNAME"]: TableField(row["FIELDNAME"], row["DATATYPE"], int(row["LENG"]), row["KEYFLAG"] == "X")
            for row in table_fields(session, table)
        }
        if not self.fields:
            raise CartageError(f"{session.peer} has no table '{table}'", "Check its name.", code="unknown_name")
        self._keys = [field for field in self.fields.values() if field.is_key]
        self._room = ROW_WIDTH - sum(field.length for field in self._keys)
        if not self._keys or self._room < 0 or not all(field.is_readable for field in self._keys):
            problem = f"{table} has no key that {READ_TABLE} can read, so its pages cannot be told apart"
            raise CartageError(problem, "Read it over OData, or export it to a file.", code="invalid_option")

    def can_read(self, field: TableField) -> bool:
        return field.is_key or (field.is_readable and field.length <= self._room)

    def chosen(self, names: Sequence[str]) -> list[TableField]:
        """The fields of these names, or all that can be read."""
        found = Collector()
        for name in names:
            if (field := self.fields.get(name)) is None:
                problem = f"{self._table} has no field '{name}'"
                found.add(CartageError(problem, suggest(name, self.fields), code="unknown_name"))
            elif not self.can_read(field):
                problem = f"{READ_TABLE} cannot read {name}, which is {field.type} {field.length}"
                found.add(CartageError(problem, "Leave it out.", code="invalid_option"))
        found.raise_any()
        return [self.fields[name] for name in names] or list(filter(self.can_read, self.fields.values()))

    def records(self, fields: Sequence[TableField], where: Sequence[str], page_size: int) -> Iterator[Record]:
        """In the order of their keys."""
        read = self._sorted if "GET_SORTED" in parameter_names(self._session, READ_TABLE) else self._unsorted
        slices = self._slices(fields)
        names = [field.name for group in (self._keys, *slices) for field in group]
        for parts in zip_longest(*(read(group, where, page_size) for group in slices)):
            if None in parts or any(key != parts[0][0] for key, _ in parts):
                raise self._changed()
            texts = dict(zip(names, [*parts[0][0], *(text for _, own in parts for text in own)], strict=True))
            yield {field.name: self._value(field, texts[field.name]) for field in fields}

    def _slices(self, fields: Sequence[TableField]) -> list[list[TableField]]:
        slices: list[list[TableField]] = [[]]
        for field in (field for field in fields if not field.is_key):
            if sum(one.length for one in slices[-1]) + field.length > self._room:
                slices.append([])
            slices[-1].append(field)
        return slices

    def _sorted(self, fields: list[TableField], where: Sequence[str], size: int) -> Iterator[Row]:
        """Each page starts with the last row of the one before, which shows if rows have come or gone meanwhile."""
        page = self._page(fields, where, 0, size, GET_SORTED="X")
        yield from page
        count = len(page)
        while len(page) >= size:
            last, page = page[-1], self._page(fields, where, count - 1, size, GET_SORTED="X")
            if not page or page[0][0] != last[0]:
                raise self._changed()
            yield from page[1:]
            count += len(page) - 1

    def _unsorted(self, fields: list[TableField], where: Sequence[str], size: int) -> Iterator[Row]:
        """The pages hold as many rows as the table, so if none comes twice, none is missing."""
        rows: list[Row] = []
        while len(page := self._page(fields, where, len(rows), size)) >= size:
            rows += page
        rows += page
        if len(dict(rows)) < len(rows):
            hint = "This system cannot sort. Narrow 'where', or make 'page_size' larger than the number of rows."
            raise CallFailed(f"the pages of {self._table} overlap, so rows would be missing", hint)
        return iter(sorted(rows))

    def _page(self, fields: list[TableField], where: Sequence[str], skip: int, size: int, **more: str) -> list[Row]:
        names = [field.name for field in (*self._keys, *fields)]
        params = {"QUERY_TABLE": self._table, "ROWSKIPS": skip, "ROWCOUNT": size, **more}
        params |= {"FIELDS": [{"FIELDNAME": name} for name in names], "OPTIONS": [{"TEXT": line} for line in where]}
        try:
            answer = self._session.call(READ_TABLE, params)
        except CallFailed as failure:
            hint = next((remedy for key, remedy in _REMEDIES.items() if key in failure.message), failure.hint)
            raise CallFailed(f"cannot read {self._table}: {failure.message}", hint, code=failure.code) from failure
        places = {
            row["FIELDNAME"].strip(): (int(row["OFFSET"]), int(row["LENGTH"])) for row in answer.get("FIELDS", ())
        }
        if "DATA" not in answer or not places.keys() >= set(names):
            raise CallFailed(f"{READ_TABLE} did not answer with the fields of {self._table}", "Try it in SE37.")
        rows, keys = [_cut(row["WA"], [places[name] for name in names]) for row in answer["DATA"]], len(self._keys)
        return [(tuple(texts[:keys]), texts[keys:]) for texts in rows]

    def _value(self, field: TableField, text: str) -> Any:
        if field.type == "DATS":
            with suppress(ValueError):  # a table can hold any text there, which then stays text
                return dt.date.fromisoformat(text) if text.strip("0") else None
        if field.type not in PACKED and field.type not in INTEGERS:
            return text
        digits = text.strip()
        try:
            number = Decimal(f"-{digits[:-1]}" if digits.endswith("-") else digits)
        except InvalidOperation:  # it leaves no room for a point or a sign, and writes * for what it cuts off
            problem = f"{READ_TABLE} has cut a number in {self._table}-{field.name}"
            raise CallFailed(problem, "Leave that field out, or read it over OData.") from None
        return number if field.type in PACKED else int(number)

    def _changed(self) -> CallFailed:
        return CallFailed(f"{self._table} changed while it was read", "Run again, at a time when nobody changes it.")


def _cut(line: str, places: list[tuple[int, int]]) -> list[str]:
    """SAP counts in UTF-16, where an emoji is two characters."""
    if line.isascii():
        return [line[start : start + length].rstrip(" ") for start, length in places]
    data = line.encode("utf-16-le")
    return [data[2 * start : 2 * (start + length)].decode("utf-16-le").rstrip(" ") for start, length in places]
