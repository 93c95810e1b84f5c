"""The cells in which the records of a test differ from those that it expects."""

from __future__ import annotations

import datetime as dt
from contextlib import suppress
from decimal import Decimal
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from cartage_core.records import SOURCE, Record
from cartage_core.transforms.builtin.fields import quoted, spell


def differences(records: list[Record], expected: list[Record]) -> list[str]:
    """Rows are compared in their order, and columns by name. A row too few does not make all later ones differ."""
    made, wanted, lines = _fields(records), _fields(expected), []
    if records and expected:
        if missing := [name for name in wanted if name not in made]:
            lines.append(f"fields that are expected, and missing: {quoted(missing)}")
        if extra := [name for name in made if name not in wanted]:
            lines.append(f"fields that are not expected: {quoted(extra)}")
    names = [name for name in wanted if name in made] if records and expected else made or wanted
    kinds = [{type(record.get(name)) for record in records} - {type(None)} for name in names]
    got, want = ([tuple(map(_text, map(row.get, names), kinds)) for row in rows] for rows in (records, expected))
    for change, start, end, other_start, other_end in SequenceMatcher(None, want, got).get_opcodes():
        if change == "equal":
            continue
        for at, other in zip_longest(range(start, end), range(other_start, other_end)):
            if other is None:
                lines.append(f"{_place(expected, at)}: expected, and missing: {quoted(want[at])}")
            elif at is None:
                lines.append(f"{_place(records, other)}: not expected: {quoted(got[other])}")
            else:
                cells = zip(names, want[at], got[other], strict=True)
                lines += [
                    f"{_place(expected, at)}: {name}: expected {a!r}, got {b!r}" for name, a, b in cells if a != b
                ]
    return lines


def _fields(records: list[Record]) -> list[str]:
    return [name for name in dict.fromkeys(name for record in records for name in record) if name != SOURCE]


def _place(records: list[Record], at: int) -> str:
    return str(records[at].get(SOURCE) or f"record {at + 1}")


def _text(value: Any, kinds: set[type]) -> str:
    """Text is compared letter by letter. A number, a time or a boolean that the steps make has any spelling."""
    if isinstance(value, str) and kinds:
        with suppress(ArithmeticError, ValueError):
            if kinds <= {int, float, Decimal}:
                value = Decimal(value)
            elif kinds == {dt.datetime}:
                value = dt.datetime.fromisoformat(value)
            elif kinds == {bool}:
                value = value.lower()
    return "" if value is None else spell(value)
