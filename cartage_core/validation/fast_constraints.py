"""Column expressions that prove a typed value meets its field's constraints."""

from __future__ import annotations

import operator
import re
from decimal import Decimal
from typing import Any

import polars as pl

from cartage_core.config.package.table_schema import Field
from cartage_core.validation.fast_types import CELL, Shape, shape_of

VALUE = pl.col("value")
BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}

_PORTABLE = re.compile(
    r"""(?: (?: [\w :/@,;=.-] | \\[-.*/()+?|\[\] d] | \) | \[ \^? (?: \w-\w | [\w*. ] )+ \] )
            (?: [?*+] | \{ \d{1,3} (?: ,\d{0,3} )? \} )?
          | [(|^$] )*+""",
    re.VERBOSE | re.ASCII,
)
"""Patterns in which Polars matches nothing that Python would not."""


def proof_of(field: Field, shape: Shape, constraints: dict[str, Any]) -> pl.Expr | None:
    """True where VALUE is present and meets every constraint. None if one of them has no expression."""
    proof = VALUE.is_not_null()
    for name, limit in constraints.items():
        if name not in ("required", "unique"):
            if (test := _test(field, shape, name, limit)) is None:
                return None
            proof &= test
    return proof


def _test(field: Field, shape: Shape, name: str, limit: Any) -> pl.Expr | None:
    if name == "pattern":
        return _matches(limit)
    if name in ("minLength", "maxLength"):
        return CELL.str.len_chars().ge(limit) if name == "minLength" else CELL.str.len_chars().le(limit)
    values = _typed(field, shape, limit if name == "enum" else [limit])
    if name == "enum":
        return VALUE.is_in(values.drop_nulls().implode())
    return None if values.has_nulls() else BOUNDS[name](VALUE, pl.lit(values).first())


def _typed(field: Field, shape: Shape, limits: list[Any]) -> pl.Series:
    """Text is read as a cell is. A YAML number or boolean is read without the field's own spellings."""
    texts = [limit if isinstance(limit, str) else None for limit in limits]
    plain = shape_of(Field.model_validate({"name": field.name, "type": field.type})) or shape
    return _read(shape, texts).fill_null(_read(plain, [_plain_text(field, limit) for limit in limits]))


def _plain_text(field: Field, limit: Any) -> str | None:
    if field.type == "boolean" and isinstance(limit, bool):
        return str(limit)
    if field.type in ("integer", "number", "year") and type(limit) in (int, float):
        return format(Decimal(str(limit)), "f")
    return None


def _read(shape: Shape, texts: list[str | None]) -> pl.Series:
    return pl.DataFrame({"cell": texts}, schema={"cell": pl.String}).select(shape.value).to_series()


def _matches(pattern: str) -> pl.Expr | None:
    if not _PORTABLE.fullmatch(pattern):
        return None
    # The two know different versions of Unicode, so digits of other scripts are left to Python.
    test = CELL.str.contains("^(?:^" + pattern.replace(r"\d", "[0-9]") + "$)")
    try:
        pl.DataFrame({"cell": [""]}).select(test)
    except pl.exceptions.ComputeError:
        return None
    return test
