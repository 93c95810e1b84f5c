"""Column expressions that read the common spellings of each type, and check a field's constraints on them.

They may pass over a valid cell, which frictionless then reads. They must never read a cell differently.
"""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import polars as pl

from cartage_core.config.package.table_schema import Field

CELL = pl.col("cell")
EXACT = pl.Decimal(38, 18)

_TRUE = ("true", "True", "TRUE", "1")
_FALSE = ("false", "False", "FALSE", "0")
_DEFAULT_FORMATS = {"date": "%Y-%m-%d", "datetime": "%Y-%m-%dT%H:%M:%S", "time": "%H:%M:%S"}
_TEMPORAL: dict[str, Any] = {"date": pl.Date(), "datetime": pl.Datetime("us"), "time": pl.Time()}
_DIRECTIVES = {
    "%Y": "[1-9][0-9]{3}",
    "%m": "[0-9]{2}",
    "%d": "[0-9]{2}",
    "%H": "(?:[01][0-9]|2[0-3])",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
}


@dataclass(frozen=True, eq=False)
class FastType:
    """The expressions that read one type.

    `value` is the typed value of CELL, and `text` its standard spelling. Both are null for other cells.
    """

    value: pl.Expr
    text: pl.Expr

    @classmethod
    def of(cls, value: pl.Expr) -> FastType:
        return cls(value, value.cast(pl.String))


def fast_type_of(field: Field) -> FastType | None:
    if field.type == "any" or (field.type == "string" and field.format == "default"):
        return FastType(CELL, CELL)
    if field.type == "integer" and _is_mark(field.group_char):
        return FastType.of(_ungrouped(field, "").cast(pl.Int64, strict=False))
    if field.type == "number":
        return _number(field)
    if field.type == "boolean":
        true = _TRUE if field.true_values is None else field.true_values
        false = _FALSE if field.false_values is None else field.false_values
        return FastType.of(pl.when(is_one_of(false)).then(False).when(is_one_of(true)).then(True))
    if field.type == "year":
        return FastType.of(_matching("[0-9]{4}").cast(pl.Int64))
    return _temporal(field) if field.type in _TEMPORAL else None


def is_one_of(texts: tuple[str, ...]) -> pl.Expr:
    return CELL.eq(texts[0]) if len(texts) == 1 else CELL.is_in(pl.Series(texts, dtype=pl.String).implode())


def grouped_digits(group_char: str) -> str:
    """A pattern for `1.234.567`, and for the Indian `12.34.567`. Not for `0.125`, which is a fraction."""
    mark = pl.escape_regex(group_char)
    return f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}"


def _number(field: Field) -> FastType | None:
    marks = (field.decimal_char, field.group_char)
    if field.block.get("floatNumber") or not all(map(_is_mark, marks)) or field.decimal_char in ("", field.group_char):
        return None
    text = _ungrouped(field, f"(?:{pl.escape_regex(field.decimal_char)}[0-9]{{1,18}})?")
    if field.decimal_char != ".":
        text = text.str.replace(field.decimal_char, ".", literal=True)
    value = text.cast(EXACT, strict=False)
    return FastType(value, pl.when(value.is_not_null()).then(text))


def _ungrouped(field: Field, fraction: str) -> pl.Expr:
    if not field.group_char:
        return _matching(f"[+-]?[0-9]+{fraction}")
    cells = _matching(f"[+-]?(?:[0-9]+|{grouped_digits(field.group_char)}){fraction}")
    return cells.str.replace_all(field.group_char, "", literal=True)


def _is_mark(text: str) -> bool:
    return len(text) <= 1 and not text.isalnum() and text not in ("+", "-")


def _temporal(field: Field) -> FastType | None:
    """For formats that give every part once, in digits."""
    default = _DEFAULT_FORMATS[field.type]
    layout = default if field.format == "default" else field.format
    pieces = re.findall(r"%.|.", layout, re.DOTALL)
    if sorted(piece for piece in pieces if piece not in "-/.:T ") != sorted(re.findall("%.", default)):
        return None
    cells = _matching("".join(_DIRECTIVES.get(piece) or pl.escape_regex(piece) for piece in pieces))
    return FastType.of(cells.str.strptime(_TEMPORAL[field.type], layout, strict=False))


def _matching(pattern: str) -> pl.Expr:
    return pl.when(CELL.str.contains(f"^{pattern}$")).then(CELL)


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


def fast_check_of(field: Field, fast_type: FastType, constraints: dict[str, Any]) -> pl.Expr | None:
    """True where VALUE is present and meets every constraint. None if one of them has no expression."""
    passes = VALUE.is_not_null()
    for name, limit in constraints.items():
        if name not in ("required", "unique"):
            if (test := _test(field, fast_type, name, limit)) is None:
                return None
            passes &= test
    return passes


def _test(field: Field, fast_type: FastType, name: str, limit: Any) -> pl.Expr | None:
    if name == "pattern":
        return _matches(limit)
    if name in ("minLength", "maxLength"):
        return CELL.str.len_chars().ge(limit) if name == "minLength" else CELL.str.len_chars().le(limit)
    values = _typed(field, fast_type, limit if name == "enum" else [limit])
    if name == "enum":
        return VALUE.is_in(values.drop_nulls().implode())
    return None if values.has_nulls() else BOUNDS[name](VALUE, pl.lit(values).first())


def _typed(field: Field, fast_type: FastType, limits: list[Any]) -> pl.Series:
    """Text is read as a cell is. A YAML number or boolean is read without the field's own spellings."""
    texts = [limit if isinstance(limit, str) else None for limit in limits]
    plain = fast_type_of(Field.model_validate({"name": field.name, "type": field.type})) or fast_type
    return _read(fast_type, texts).fill_null(_read(plain, [_plain_text(field, limit) for limit in limits]))


def _plain_text(field: Field, limit: Any) -> str | None:
    if field.type == "boolean" and isinstance(limit, bool):
        return str(limit)
    if field.type in ("integer", "number", "year") and type(limit) in (int, float):
        return format(Decimal(str(limit)), "f")
    return None


def _read(fast_type: FastType, texts: list[str | None]) -> pl.Series:
    return pl.DataFrame({"cell": texts}, schema={"cell": pl.String}).select(fast_type.value).to_series()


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
