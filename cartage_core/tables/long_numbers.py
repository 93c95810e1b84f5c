"""The numbers of a JSON file, read so that they keep every digit."""

from __future__ import annotations

from decimal import Decimal, InvalidOperation

from cartage_core.tables.limits import MAX_DIGITS


class LongDecimal(Decimal):
    """A JSON number that a float would change. Unlike other decimals, it is written to JSON as a number."""


class TooManyDigits(ValueError):
    """A number that would take too long to write out, such as 1e999999999."""

    def __init__(self) -> None:
        super().__init__(f"a number has more than {MAX_DIGITS:,} digits")


def read_decimal(text: str) -> float | LongDecimal:
    """A float wherever that prints as the same number, because steps compute with floats."""
    number = float(text)
    if (len(text) <= 16 and 1e-300 < abs(number) < 1e300) or repr(number) == text:  # a float holds 15 digits
        return number
    try:
        exact = LongDecimal(text)
    except InvalidOperation:
        raise TooManyDigits from None
    if exact == Decimal(repr(number)):
        return number
    if len(text) > MAX_DIGITS or abs(exact.adjusted()) > MAX_DIGITS:
        raise TooManyDigits
    return exact
