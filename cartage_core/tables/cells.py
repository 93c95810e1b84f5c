"""Typed values as text: as a person sees them in a spreadsheet, or as a schema's field reads them."""

from __future__ import annotations

import datetime as dt
import json
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from cartage_core.tables.number_formats import shows_hours, with_zeros

if TYPE_CHECKING:
    from cartage_core.config.package.table_schema import Field

LIKE_THOUSANDS = r"^-?[0-9]{1,3}\.[0-9]{3}$"
"""A number with three decimals, which `groupChar: "."` would read as a thousand times as much."""


def as_seen(value: Any, number_format: str) -> str:
    """Numbers keep all their digits, whatever the cell rounds them to, and dates are ISO in every locale."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):  # Excel shows 15 digits, which hides the noise of 0.1 + 0.2
        return with_zeros(format(Decimal(f"{value:.15g}"), "f"), number_format)
    if isinstance(value, int):
        return with_zeros(str(value), number_format)
    if isinstance(value, dt.datetime) and value.time() == dt.time() and not shows_hours(number_format):
        return value.date().isoformat()
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
        return f"{'-' if value < dt.timedelta() else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def with_decimal_comma(value: Any, number_format: str) -> str:
    """As seen where the decimal mark is a comma."""
    text = as_seen(value, number_format)
    return text.replace(".", ",") if isinstance(value, float) and not value.is_integer() else text


def as_field(value: Any, number_format: str, field: Field | None) -> str:
    """Text that `field` reads back as `value`."""
    kind = field.type if field else "any"
    if isinstance(value, bool):
        spellings = field and (field.true_values if value else field.false_values)
        return spellings[0] if spellings else str(value)
    if isinstance(value, int | float | Decimal):
        text = str(int(value)) if isinstance(value, float) and value.is_integer() and abs(value) < 1e21 else str(value)
        if field and kind in ("number", "integer"):
            return with_decimal_mark(text, field)
        return with_zeros(text, number_format)
    if isinstance(value, dt.date | dt.time) and field and kind in ("date", "datetime", "time"):
        return _moment(value, field)
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str)
    return as_seen(value, number_format)


def with_decimal_mark(number: str, field: Field) -> str:
    """Where the field takes its decimal mark for a group mark, the other is used, so that the cell is refused."""
    if field.decimal_char == field.group_char:
        return number.replace(".", ",") if field.group_char == "." else number
    return number.replace(".", field.decimal_char)


def _moment(value: dt.date | dt.time, field: Field) -> str:
    if field.type == "date" and isinstance(value, dt.datetime):
        if value.time() != dt.time():  # cutting the time off would lose it, so validation gets to refuse the cell
            return str(value)
        value = value.date()
    if field.type == "datetime" and type(value) is dt.date:
        value = dt.datetime.combine(value, dt.time())
    return value.strftime(field.format.removeprefix("fmt:")) if "%" in field.format else str(value)
