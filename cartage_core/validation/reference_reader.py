"""frictionless's own cell reader, for the cells that no column expression proves valid."""

from __future__ import annotations

import datetime as dt
import json
import re
from decimal import Decimal
from typing import Any

import frictionless

from cartage_core.config.package.table_schema import Field
from cartage_core.errors import CartageError
from cartage_core.validation.fast_checks import BOUNDS, grouped_digits

_READING = (
    *("type", "format", "trueValues", "falseValues", "decimalChar", "groupChar", "bareNumber", "floatNumber"),
    *("arrayItem", "delimiter", "itemType"),
)
_LONGEST_NUMBER = 1000


class ReferenceReader:
    """frictionless's reader of one field's cells.

    With `strict_groups`, a number's groupChar must stand between groups of digits, as an integer's always must.
    """

    def __init__(self, field: Field, constraints: dict[str, Any], strict_groups: bool) -> None:
        self._field = field
        self._well_grouped = None
        if field.group_char and (field.type == "integer" or (field.type == "number" and strict_groups)):
            rest = f"(?![0-9])(?!.*{re.escape(field.group_char)})"
            self._well_grouped = re.compile(f"[^0-9]*{grouped_digits(field.group_char)}{rest}")
        self._limits = [name for name in constraints if name not in ("required", "unique")]
        authority = self._authority({name: self._ungrouped(constraints[name]) for name in self._limits})
        self._read = authority.create_cell_reader()
        for name in BOUNDS.keys() & constraints.keys():
            if authority.create_value_reader()(authority.constraints[name]) is None:
                problem = f"the {name} of field '{field.name}' is not a value of its type"
                hint = "Write it as the field's cells are."
                raise CartageError(problem, hint, location=field.at("constraints", name), code="invalid_option")

    def read(self, cell: str) -> tuple[str | None, list[str]]:
        """The standard spelling of a cell that is not missing, and what it breaks: `type`, or constraints."""
        if self._well_grouped and self._field.group_char in cell.strip() and not self._well_grouped.match(cell):
            return None, ["type"]
        try:
            value, notes = self._read(self._ungrouped(cell))
        except (TypeError, ValueError, ArithmeticError):  # such as a time with an offset, against a limit without one
            return None, self._limits[:1] or ["type"]
        return None if value is None else _standard(value, cell), list(notes or ())

    def _authority(self, constraints: dict[str, Any]) -> frictionless.Field:
        declared = {key: value for key, value in self._field.descriptor().items() if key in _READING}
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
