"""Turn checked text into typed columns. A number becomes a Decimal, never a float."""

from __future__ import annotations

import polars as pl

from cartage_core.config.package.table_schema import Field
from cartage_core.validation.findings import Finding

MAX_DECIMALS = 18
_TEXT = pl.first()
_TYPED = {
    "integer": _TEXT.cast(pl.Int64, strict=False),
    "year": _TEXT.cast(pl.Int64, strict=False),
    "boolean": _TEXT == "true",
    "date": _TEXT.str.to_date("%Y-%m-%d", strict=False),
    "datetime": _TEXT.str.strip_suffix("+00:00").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False),
    "time": _TEXT.str.to_time("%H:%M:%S%.f", strict=False),
}
_LIMITS = {
    "integer": "does not fit in 64 bits",
    "number": f"is not a finite number of at most {38 - MAX_DECIMALS} digits and {MAX_DECIMALS} decimals",
    "time": "has an offset, which a time column cannot hold",
}


class Parser:
    """A number column has as many decimals as its longest value so far, so no value is rounded.

    A datetime with an offset is moved to UTC. Types that Polars has no column for stay as they were written.
    """

    def __init__(self) -> None:
        self._decimals: dict[str, int] = {}

    def parse(self, field: Field, cells: pl.Series, spellings: pl.Series) -> tuple[pl.Series, list[Finding]]:
        """The typed column, and a finding for valid values that it cannot hold."""
        if field.type == "number":
            typed = self._decimal(field, spellings)
        else:
            typed = spellings.to_frame().select(_TYPED.get(field.type, pl.when(_TEXT.is_not_null()).then(cells)))[:, 0]
        unfit = (typed.is_null() & spellings.is_not_null()).arg_true()
        finding = Finding("type-error", (field.name,), _LIMITS.get(field.type, "is out of range"), unfit)
        return typed.alias(field.name), [finding] if len(unfit) else []

    def _decimal(self, field: Field, spellings: pl.Series) -> pl.Series:
        fits = _TEXT.str.contains(rf"^[+-]?0*[0-9]{{1,{38 - MAX_DECIMALS}}}(\.[0-9]{{1,{MAX_DECIMALS}}})?$")
        numbers = spellings.to_frame().select(pl.when(fits).then(_TEXT))
        longest = numbers.select((_TEXT.str.len_bytes() - _TEXT.str.find(".", literal=True) - 1).max()).item()
        decimals = self._decimals[field.name] = max(self._decimals.get(field.name, 0), longest or 0)
        return numbers.to_series().cast(pl.Decimal(38, decimals))
