"""frictionless's own cell reader, for the cells that no column expression proves valid."""

from __future__ import annotations

import copy
import datetime as dt
import json
import re
from decimal import Decimal
from itertools import groupby, islice
from typing import Any

import frictionless
from frictionless.fields import ArrayField

from cartage_core.config.package.table_schema import Field
from cartage_core.errors import CartageError
from cartage_core.validation.fast_checks import BOUNDS, grouped_digits
from cartage_core.validation.pattern import TimedPattern
from cartage_core.validation.signs import bare_number

_READING = (
    *("type", "format", "trueValues", "falseValues", "decimalChar", "groupChar", "bareNumber", "floatNumber"),
    *("arrayItem", "delimiter", "itemType"),
)
_LONGEST_NUMBER = 1000
_LONGEST_CELL = {
    **dict.fromkeys(("integer", "number", "date", "datetime", "time", "duration"), 2 * _LONGEST_NUMBER),
    **dict.fromkeys(("uri", "email"), 32_767),
}
"""By type or format. The time that frictionless takes for these grows with the square of their length."""

_WITH_ANY_MARKS = re.compile(
    r"[+-]?(?:[0-9]*[.,][0-9]+|[1-9][0-9]{0,2}([.,'\u2019\s])(?:[0-9]{2,3}\1)*[0-9]{3}(?:(?!\1)[.,][0-9]+)?)"
)
_DIGITS = {"%Y": "{4}", "%j": "{3}", "%f": "{1,6}", **{f"%{letter}": "{2}" for letter in "ymdHIMSUWV"}}
_DIGITS |= {"%G": "{4}", "%u": "", "%w": ""}


class ReferenceReader:
    """frictionless's reader of one field's cells.

    With `parse`, a number's groupChar must stand between groups of digits, as an integer's always must.
    """

    def __init__(self, field: Field, constraints: dict[str, Any], parse: bool) -> None:
        self._field, self._parse = field, parse
        self._longest = _LONGEST_CELL.get(field.format if field.type == "string" else field.type)
        self._all_digits = _with_all_digits(field.format)
        self._pattern: TimedPattern | None = None
        self._well_grouped = None
        if field.group_char and (field.type == "integer" or (field.type == "number" and parse)):
            rest = f"(?![0-9])(?!.*{re.escape(field.group_char)})"
            self._well_grouped = re.compile(f"[^0-9]*{grouped_digits(field.group_char)}{rest}")
        self._limits = [name for name in constraints if name not in ("required", "unique")]
        authority = self._authority({name: self._ungrouped(constraints[name]) for name in self._limits})
        holder = authority.array_item if isinstance(authority, ArrayField) else {"constraints": authority.constraints}
        if (pattern := (holder or {}).get("constraints", {}).pop("pattern", None)) is not None:
            self._pattern = TimedPattern(str(pattern), field)
        self._read = authority.create_cell_reader()
        for name in BOUNDS.keys() & constraints.keys():
            if authority.create_value_reader()(authority.constraints[name]) is None:
                problem = f"the {name} of field '{field.name}' is not a value of its type"
                hint = "Write it as the field's cells are."
                raise CartageError(problem, hint, location=field.at("constraints", name), code="invalid_option")

    def read(self, cell: str) -> tuple[str | None, list[str]]:
        """The standard spelling of a cell that is not missing, and what it breaks: its type, or constraints."""
        field = self._field
        if self._longest and len(cell) > self._longest:
            return None, ["length"]
        if field.type in ("integer", "number") and not field.bare_number and re.search(r"\d", cell):
            if (number := bare_number(cell, field.decimal_char, parse=self._parse)) is None:
                return None, ["sign"]
            cell = re.sub(r"^(-?)(?=[^\d-])", r"\g<1>0", number)  # frictionless would drop the mark of `.5`
        if self._well_grouped and field.group_char in cell.strip() and not self._well_grouped.match(cell):
            return None, [self._why_no_value(cell)]
        try:
            value, notes = self._read(self._ungrouped(cell))
        except (TypeError, ValueError, ArithmeticError):  # such as a time with an offset, against a limit without one
            return None, self._limits[:1] or ["type"]
        if value is None:
            return None, [self._why_no_value(cell)]
        if self._all_digits and isinstance(value, dt.date | dt.time) and not self._all_digits.fullmatch(cell):
            return None, ["digits"]
        return _standard(value, cell), [*(notes or ()), *self._against_pattern(value)]

    def _against_pattern(self, value: Any) -> list[str]:
        if self._pattern is None:
            return []
        texts = [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
        return list(islice(filter(None, map(self._pattern.broken_by, texts)), 1))

    def _why_no_value(self, cell: str) -> str:
        """`marks` if another decimalChar or groupChar would give it one."""
        return "marks" if self._field.type == "number" and _WITH_ANY_MARKS.fullmatch(cell.strip()) else "type"

    def _authority(self, constraints: dict[str, Any]) -> frictionless.Field:
        declared = {key: copy.deepcopy(value) for key, value in self._field.descriptor().items() if key in _READING}
        try:
            return frictionless.Field.from_descriptor(
                {"name": self._field.name, **declared, "constraints": constraints, "missingValues": []},
                datapackage_version="v2",
            )
        except frictionless.FrictionlessException as error:
            problem = f"field '{self._field.name}' is not valid: {(error.reasons or [error.error])[0].note}"
            hint = "Correct the field."
            raise CartageError(problem, hint, location=self._field.at(), code="invalid_option") from None

    def _ungrouped(self, value: Any) -> Any:
        """frictionless ignores groupChar on an integer."""
        if isinstance(value, list):
            return [self._ungrouped(item) for item in value]
        applies = self._field.type == "integer" and isinstance(value, str)
        return value.replace(self._field.group_char, "") if applies else value


def _with_all_digits(layout: str) -> re.Pattern[str] | None:
    """strptime takes one digit for two, and so reads `202612` as 2 January under `%Y%m%d`.

    That does no harm between separators. This matches the cells in which all parts that touch have their full width.
    """
    pieces = re.findall(r"%.|\s+|.", layout.removeprefix("fmt:"))
    runs = [(is_number, list(run)) for is_number, run in groupby(pieces, _DIGITS.__contains__)]
    if not any(is_number and len(run) > 1 for is_number, run in runs):
        return None
    return re.compile("".join(_digits(run) if is_number else _between(run) for is_number, run in runs), re.IGNORECASE)


def _digits(directives: list[str]) -> str:
    return "".join(rf"\d{_DIGITS[one]}" for one in directives) if len(directives) > 1 else r" ?\d+"


def _between(pieces: list[str]) -> str:
    """Other directives, such as a month's name or an offset, do not start with a digit, except the locale's own."""
    others = {one: ".+?" if one in ("%x", "%X") else r"\D.*?" for one in pieces if one.startswith("%")}
    return "".join(r"\s+" if one.isspace() else others.get(one, re.escape(one)) for one in pieces)


def _standard(value: Any, cell: str) -> str:
    """The same spelling that the fast types give, so that equal values are equal keys."""
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        return format(number, "f") if abs(number.adjusted()) < _LONGEST_NUMBER else cell
    if isinstance(value, dt.datetime):
        return _in_utc(value).isoformat(" ", "microseconds")
    if isinstance(value, bool | dict | list):
        return json.dumps(value, sort_keys=True, default=str)
    if isinstance(value, tuple):
        return ",".join(str(Decimal(part).normalize() + 0) for part in value)
    return str(value)


def _in_utc(moment: dt.datetime) -> dt.datetime:
    try:
        return moment.astimezone(dt.UTC) if moment.tzinfo else moment
    except (OverflowError, ValueError):
        return moment
