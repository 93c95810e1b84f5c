"""Column expressions that read the common spellings of each type.

A shape may pass over a valid cell, which frictionless then judges. It must never read a cell differently.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import polars as pl

from cartage_core.config.package.table_schema import Field

CELL = pl.col("cell")
EXACT = pl.Decimal(38, 18)

_TRUE = ("true", "True", "TRUE", "1")
_FALSE = ("false", "False", "FALSE", "0")
_DEFAULT_FORMATS = {"date": "%Y-%m-%d", "datetime": "%Y-%m-%dT%H:%M:%S", "time": "%H:%M:%S"}
_TEMPORAL: dict[str, pl.Date | pl.Datetime | pl.Time] = {
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
}
_DIRECTIVES = {
    "%Y": "[1-9][0-9]{3}",
    "%m": "[0-9]{2}",
    "%d": "[0-9]{2}",
    "%H": "(?:[01][0-9]|2[0-3])",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
}


@dataclass(frozen=True, eq=False)
class Shape:
    """`value` is the typed value of CELL, and `text` its standard spelling. Both are null for other cells."""

    value: pl.Expr
    text: pl.Expr

    @classmethod
    def of(cls, value: pl.Expr) -> Shape:
        return cls(value, value.cast(pl.String))


def shape_of(field: Field) -> Shape | None:
    if field.type == "any" or (field.type == "string" and field.format == "default"):
        return Shape(CELL, CELL)
    if field.type == "integer":
        return _integer(field)
    if field.type == "number":
        return _number(field)
    if field.type == "boolean":
        true = _TRUE if field.true_values is None else field.true_values
        false = _FALSE if field.false_values is None else field.false_values
        return Shape.of(pl.when(is_one_of(false)).then(False).when(is_one_of(true)).then(True))
    if field.type == "year":
        return Shape.of(_matching("[0-9]{4}").cast(pl.Int64))
    return _temporal(field) if field.type in _TEMPORAL else None


def is_one_of(texts: tuple[str, ...]) -> pl.Expr:
    return CELL.eq(texts[0]) if len(texts) == 1 else CELL.is_in(pl.Series(texts, dtype=pl.String).implode())


def grouped_digits(group_char: str) -> str:
    """A pattern for `1.234.567`, and for the Indian `12.34.567`. Not for `0.125`, which is a fraction."""
    mark = pl.escape_regex(group_char)
    return f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}"


def _integer(field: Field) -> Shape | None:
    if not _is_mark(field.group_char):
        return None
    return Shape.of(_ungrouped(field, "").cast(pl.Int64, strict=False))


def _number(field: Field) -> Shape | None:
    marks = (field.decimal_char, field.group_char)
    if field.block.get("floatNumber") or not all(map(_is_mark, marks)) or field.decimal_char in ("", field.group_char):
        return None
    text = _ungrouped(field, f"(?:{pl.escape_regex(field.decimal_char)}[0-9]{{1,18}})?")
    if field.decimal_char != ".":
        text = text.str.replace(field.decimal_char, ".", literal=True)
    value = text.cast(EXACT, strict=False)
    return Shape(value, pl.when(value.is_not_null()).then(text))


def _ungrouped(field: Field, fraction: str) -> pl.Expr:
    if not field.group_char:
        return _matching(f"[+-]?[0-9]+{fraction}")
    cells = _matching(f"[+-]?(?:[0-9]+|{grouped_digits(field.group_char)}){fraction}")
    return cells.str.replace_all(field.group_char, "", literal=True)


def _is_mark(text: str) -> bool:
    return len(text) <= 1 and not text.isalnum() and text not in ("+", "-")


def _temporal(field: Field) -> Shape | None:
    """For formats that give every part once, in digits."""
    default = _DEFAULT_FORMATS[field.type]
    layout = default if field.format == "default" else field.format
    pieces = re.findall(r"%.|.", layout, re.DOTALL)
    if sorted(piece for piece in pieces if piece not in "-/.:T ") != sorted(re.findall("%.", default)):
        return None
    cells = _matching("".join(_DIRECTIVES.get(piece) or pl.escape_regex(piece) for piece in pieces))
    return Shape.of(cells.str.strptime(_TEMPORAL[field.type], layout, strict=False))


def _matching(pattern: str) -> pl.Expr:
    return pl.when(CELL.str.contains(f"^{pattern}$")).then(CELL)
