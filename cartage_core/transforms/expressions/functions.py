"""What each operator and function of an expression does to whole columns."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import polars as pl

from cartage_core.transforms.expressions import values
from cartage_core.transforms.expressions.values import alike, filled, kind_of, number, refuse, text, whole

Function = Callable[..., pl.Series]
"""It gets a column for each argument. A parameter that is annotated `str` or `int` takes a constant, and gets that."""


def _compared(*columns: pl.Series) -> list[pl.Series]:
    if "text" in map(kind_of, columns):
        columns = tuple(text(cells) if kind_of(cells) is None else cells for cells in columns)
    same = alike(columns, "compares")
    return [cells.cast(pl.Boolean) if kind_of(cells) is None else cells for cells in same]


def _compare(test: Callable[[Any, Any], pl.Series], left: pl.Series, right: pl.Series) -> pl.Series:
    return test(*_compared(left, right))


def _is_in(cells: pl.Series, *choices: pl.Series) -> pl.Series:
    return reduce(operator.or_, (_compare(operator.eq, cells, choice) for choice in choices))


def _calculate(operation: Callable[[Any, Any], pl.Series], left: pl.Series, right: pl.Series) -> pl.Series:
    result = operation(number(left), number(right))
    return whole(result) if left.dtype.is_integer() and right.dtype.is_integer() else result


def _subtract(left: pl.Series, right: pl.Series) -> pl.Series:
    if "a date" in (kind_of(left), kind_of(right)):
        later, earlier = alike([values.date(left), values.date(right)], "subtracts")
        return (later - earlier).dt.total_days()
    return _calculate(operator.sub, left, right)


def _divisor(cells: pl.Series) -> pl.Series:
    refuse(number(cells) == 0, "it divides by zero")
    return number(cells)


def _remainder(left: pl.Series, right: pl.Series) -> pl.Series:
    """It has the sign of `left`, as in SQL."""
    size = left.abs() % _divisor(right).abs()
    return size.zip_with((left >= 0).fill_null(True), -size)


def _keeping_whole(change: Function, cells: pl.Series, *more: Any) -> pl.Series:
    changed = change(number(cells), *more)
    return whole(changed) if cells.dtype.is_integer() else changed


def _round(cells: pl.Series, decimals: int = 0) -> pl.Series:
    if decimals < 0:
        return _keeping_whole(lambda exact: _round(exact / 10**-decimals) * 10**-decimals, cells)
    return _keeping_whole(lambda exact: exact.round(decimals, "half_away_from_zero"), cells)


def _truncate(cells: pl.Series, decimals: int = 0) -> pl.Series:
    return _keeping_whole(lambda exact: exact.truncate(decimals), cells)


def _as_decimal(cells: pl.Series, digits: int = 0, decimals: int = 0) -> pl.Series:
    """A number is rounded to `decimals`, as in SQL. Text is data as it came, and never is."""
    exact = values.read_number(cells)
    if not digits:
        return exact
    rounded = _round(exact, decimals)
    if kind_of(cells) == "text":
        refuse(rounded != exact, f"a number has over {decimals} decimals")
    if (before := digits - decimals) < 20:
        refuse(rounded.abs() >= number(pl.Series([10**before], dtype=pl.UInt64)), f"a number has over {digits} digits")
    return rounded


def _as_text(cells: pl.Series, length: int = 0) -> pl.Series:
    if length:
        refuse(text(cells).str.len_chars() > length, f"text has over {length} characters")
    return text(cells)


def _as_date(cells: pl.Series, form: str = "%Y-%m-%d") -> pl.Series:
    return _as_timestamp(cells, form).dt.date()


def _as_timestamp(cells: pl.Series, form: str = "") -> pl.Series:
    if kind_of(cells) == "a date":
        return cells.cast(pl.Datetime("us"))
    if form:
        return values.read_time(text(cells), form)
    iso = text(cells).str.strip_chars().str.replace(" ", "T").str.replace(r"^(.{10})$", "${1}T00:00:00")
    return values.read_time(iso, "%Y-%m-%dT%H:%M:%S%.f")


def _spell_date(cells: pl.Series, form: str) -> pl.Series:
    return values.date(cells).dt.to_string(form)


def _shift(cells: pl.Series, by: str) -> pl.Series:
    dates = values.date(cells)
    return (dates.cast(pl.Datetime("us")) if by.endswith(("h", "m", "s")) else dates).dt.offset_by(by)


def _date_part(part: str, cells: pl.Series) -> pl.Series:
    return _sql(f"date_part({_quoted(part)}, a)", a=values.date(cells))


def _pad(side: str, cells: pl.Series, length: int, fill: str = " ") -> pl.Series:
    """SQL would cut a longer text, and so make another key of it."""
    return _sql(f"{side}(a, {length}, {_quoted(fill)})", a=_as_text(cells, length))


def _strip(side: Function, cells: pl.Series, characters: str = "") -> pl.Series:
    return side(text(cells).str, characters or None)


def _like(word: str, cells: pl.Series, pattern: str) -> pl.Series:
    return _sql(f"a {word} {_quoted(pattern)}", a=text(cells))


def _matches(cells: pl.Series, pattern: str, flags: str = "") -> pl.Series:
    return text(cells).str.contains(f"(?{flags}){pattern}" if flags else pattern)


def _replace(cells: pl.Series, old: str, new: str) -> pl.Series:
    return text(cells).str.replace_all(old, new, literal=True) if old else text(cells)


def _replace_matches(cells: pl.Series, pattern: str, new: str) -> pl.Series:
    return text(cells).str.replace_all(pattern, new)


def _split_part(cells: pl.Series, separator: str, position: int) -> pl.Series:
    return _sql(f"split_part(a, {_quoted(separator)}, {position})", a=text(cells))


def _substring(cells: pl.Series, start: pl.Series, length: pl.Series | None = None) -> pl.Series:
    if length is None:
        return _sql("substr(a, b)", a=text(cells), b=whole(start))
    refuse(whole(length) < 0, "a length is negative")
    return _sql("substr(a, b, c)", a=text(cells), b=whole(start), c=whole(length))


def _join(separator: str, first: pl.Series, *others: pl.Series) -> pl.Series:
    """Empty parts are left out, with their separator."""
    columns = [filled(text(cells)) for cells in (first, *others)]
    return pl.select(pl.concat_str(*map(pl.lit, columns), separator=separator, ignore_nulls=True)).to_series()


def _extreme(choose: Callable[..., pl.Expr], first: pl.Series, *others: pl.Series) -> pl.Series:
    columns = alike([first, *others], "compares")
    return pl.select(choose(pl.lit(filled(cells)).alias(str(at)) for at, cells in enumerate(columns))).to_series()


def _null_if(cells: pl.Series, other: pl.Series) -> pl.Series:
    return pl.select(pl.when(_compare(operator.eq, cells, other)).then(None).otherwise(cells)).to_series()


def _of_text(name: str, cells: pl.Series) -> pl.Series:
    return _sql(f"{name}(a)", a=text(cells))


def _of_text_and(name: str, convert: Function, cells: pl.Series, other: pl.Series) -> pl.Series:
    return _sql(f"{name}(a, b)", a=text(cells), b=convert(other))


def _sql(call: str, **columns: pl.Series) -> pl.Series:
    """One of Polars's own SQL functions."""
    result = pl.DataFrame(columns).select(pl.sql_expr(call)).to_series()
    return result.cast(pl.Int64) if result.dtype.is_integer() else result


def _quoted(constant: str) -> str:
    return "'" + constant.replace("'", "''") + "'"


_COMPARISONS: dict[str, Function] = {
    **{"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"is distinct from": pl.Series.ne_missing, "is not distinct from": pl.Series.eq_missing},
}

FUNCTIONS: dict[str, Function] = {
    **{name: partial(_compare, test) for name, test in _COMPARISONS.items()},
    "in": _is_in,
    "not": lambda cells: ~values.truth(cells),
    "is null": lambda cells: filled(cells).is_null(),
    "nullif": _null_if,
    "greatest": partial(_extreme, pl.max_horizontal),
    "least": partial(_extreme, pl.min_horizontal),
    # Numbers.
    "+": partial(_calculate, operator.add),
    "-": _subtract,
    "*": partial(_calculate, operator.mul),
    "/": lambda left, right: number(left) / _divisor(right),
    **dict.fromkeys(("%", "mod"), partial(_calculate, _remainder)),
    "abs": lambda cells: _keeping_whole(pl.Series.abs, cells),
    "floor": lambda cells: _keeping_whole(pl.Series.floor, cells),
    **dict.fromkeys(("ceil", "ceiling"), lambda cells: _keeping_whole(pl.Series.ceil, cells)),
    "sign": lambda cells: whole(number(cells).sign()),
    "round": _round,
    "trunc": _truncate,
    # Text.
    "||": lambda left, right: text(left) + text(right),
    "concat": partial(_join, ""),
    "concat_ws": _join,
    **{name: partial(_of_text, name) for name in ("upper", "lower", "initcap", "reverse", "length", "char_length")},
    **{name: partial(_of_text_and, name, whole) for name in ("left", "right")},
    **{name: partial(_of_text_and, name, text) for name in ("starts_with", "ends_with", "strpos")},
    **{name: partial(_pad, name) for name in ("lpad", "rpad")},
    **{name: partial(_like, name) for name in ("like", "ilike")},
    "trim": partial(_strip, lambda texts, characters: texts.strip_chars(characters)),
    "ltrim": partial(_strip, lambda texts, characters: texts.strip_chars_start(characters)),
    "rtrim": partial(_strip, lambda texts, characters: texts.strip_chars_end(characters)),
    "substr": _substring,
    "replace": _replace,
    "split_part": _split_part,
    "regexp_like": _matches,
    "regexp_replace": _replace_matches,
    # Dates.
    "date": _as_date,
    "strptime": _as_timestamp,
    "strftime": _spell_date,
    "date_part": _date_part,
    "+ interval": _shift,
    # Casts.
    "cast as text": _as_text,
    "cast as integer": lambda cells: whole(values.read_number(cells)),
    "cast as decimal": _as_decimal,
    "cast as boolean": values.read_truth,
    "cast as date": _as_date,
    "cast as timestamp": _as_timestamp,
}
