"""An expression, checked without data and then computed for the rows of a batch."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache, reduce
from typing import Any

import polars as pl

from cartage_core.errors import CartageError, suggest
from cartage_core.transforms.expressions import values
from cartage_core.transforms.expressions.functions import FUNCTIONS, Function
from cartage_core.transforms.expressions.syntax import (
    Constant,
    FieldName,
    Node,
    Operation,
    fields_read,
    parse_expression,
    parts,
)
from cartage_core.transforms.expressions.values import EXACT, RowsFailed, alike, filled, truth

_CONSTANTS = {"str": (str, "text in single quotes"), "int": (int, "a whole number")}
_TYPES: dict[type, Any] = {str: pl.String, int: pl.Int64, Decimal: EXACT, bool: pl.Boolean, type(None): pl.Null}


class Expression:
    """The expression of a `where` step, or of one field of a `derive` step. `fields` are the names that it reads."""

    def __init__(self, text: str, *, is_condition: bool = False) -> None:
        self._tree, self._is_condition = parse_expression(text), is_condition
        self.fields = fields_read(self._tree)
        self._try_without_data()

    def compute(self, columns: Mapping[str, pl.Series], count: int) -> tuple[pl.Series, dict[int, str]]:
        """The result for each row, and the reason for each row that has none."""
        rows = _Rows({name: _operand(cells) for name, cells in columns.items()}, count)
        result, failures = rows.attempt(self._tree)
        return truth(result) if self._is_condition else result, failures

    def _try_without_data(self) -> None:
        """Fields that have no kind fit anywhere, so whatever is wrong with them would be wrong with any data."""
        columns = dict.fromkeys(self.fields, pl.Series([None]))
        for call in (part for part in parts(self._tree) if isinstance(part, Operation)):
            _check_arguments(call)
            try:
                _Rows(columns, 1, is_trial=True).value(call)
            except RowsFailed as failure:
                if not fields_read(call):
                    problem = f"the expression fails for any row: {failure.reason}"
                    raise CartageError(problem, "Correct its constants.", code="invalid_option") from None
            except (pl.exceptions.PolarsError, ValueError, OverflowError) as error:
                problem = f"'{call.name}' cannot take these arguments: {' '.join(str(error).split())[:200]}"
                raise CartageError(problem, "Correct its constants.", code="invalid_option") from None
        self.compute(columns, 1)


def _operand(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Datetime:
        return cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(pl.Datetime("us"))
    return cells.fill_null("") if cells.dtype == pl.String else cells


class _Rows:
    """Some rows of a batch. A branch is computed only for the rows that take it, so a condition can guard a cast."""

    def __init__(self, columns: Mapping[str, pl.Series], count: int, *, is_trial: bool = False) -> None:
        self._columns, self._count, self._is_trial = columns, count, is_trial

    def attempt(self, node: Node) -> tuple[pl.Series, dict[int, str]]:
        """Each round leaves out all the rows that fail at one place in the expression."""
        going, failures = self._all(), dict[int, str]()
        while True:
            try:
                return self._value_where(going, node), failures
            except RowsFailed as failure:
                failures |= dict.fromkeys(failure.rows.arg_true().to_list(), failure.reason)
                going = going & ~failure.rows

    def value(self, node: Node) -> pl.Series:
        if isinstance(node, FieldName):
            cells = self._columns[node.name]
            return values.number(cells) if cells.dtype.is_float() else cells
        if isinstance(node, Constant):
            return pl.Series([node.value], dtype=_TYPES[type(node.value)]).new_from_index(0, self._count)
        if node.name in _BRANCHING:
            return _BRANCHING[node.name](self, *node.arguments)
        function = FUNCTIONS[node.name]
        arguments = [
            one.value if isinstance(one, Constant) and annotation in _CONSTANTS else self.value(one)
            for one, annotation in zip(node.arguments, _annotations(function, len(node.arguments)), strict=True)
        ]
        try:
            return function(*arguments)
        except pl.exceptions.PolarsError:
            if self._is_trial:
                raise
        failing = self._none().scatter(_failing(function, arguments, range(self._count)) or range(self._count), True)
        raise RowsFailed(failing, f"'{node.name}' cannot take a value, or its result is too large")

    def both(self, left: Node, right: Node) -> pl.Series:
        first = truth(self.value(left))
        return first & truth(self._value_where(first.fill_null(True), right))

    def either(self, left: Node, right: Node) -> pl.Series:
        first = truth(self.value(left))
        return first | truth(self._value_where(~first.fill_null(False), right))

    def choice(self, test: Node, result: Node, otherwise: Node, *more: Node) -> pl.Series:
        """Pairs of a test and its result, and last the result for all other rows."""
        nodes = [test, result, otherwise, *more]
        left, results = self._all(), []
        for test, result in zip(nodes[:-1:2], nodes[1::2], strict=True):
            taken = truth(self._value_where(left, test)).fill_null(False)
            results.append(self._value_where(taken, result))
            left = left & ~taken
        return _first([*results, self._value_where(left, nodes[-1])])

    def first_filled(self, first: Node, *others: Node) -> pl.Series:
        *tried, last = (first, *others)
        left, results = self._all(), []
        for node in tried:
            results.append(filled(self._value_where(left, node)))
            left = left & results[-1].is_null()
        return _first([*results, self._value_where(left, last)])

    def or_null(self, cast: Node) -> pl.Series:
        return self.attempt(cast)[0]

    def _value_where(self, wanted: pl.Series, node: Node) -> pl.Series:
        """Null for the other rows."""
        if wanted.all():
            return self.value(node)
        indexes = wanted.arg_true()
        columns = {name: self._columns[name].filter(wanted) for name in fields_read(node)}
        try:
            some = _Rows(columns, len(indexes), is_trial=self._is_trial).value(node)
        except RowsFailed as failure:
            raise RowsFailed(self._none().scatter(indexes.filter(failure.rows), True), failure.reason) from None
        return some.gather(pl.select(pl.when(wanted).then(wanted.cum_sum().cast(pl.Int64) - 1)).to_series())

    def _all(self) -> pl.Series:
        return pl.repeat(True, self._count, eager=True)

    def _none(self) -> pl.Series:
        return ~self._all()


_BRANCHING: dict[str, Callable[..., pl.Series]] = {
    **{"and": _Rows.both, "or": _Rows.either, "if": _Rows.choice, "try": _Rows.or_null},
    **{"coalesce": _Rows.first_filled, "ifnull": _Rows.first_filled},
}


def _first(results: Sequence[pl.Series]) -> pl.Series:
    return reduce(lambda one, other: one.zip_with(one.is_not_null(), other), alike(results, "mixes"))


def _failing(function: Function, arguments: Sequence[Any], rows: range) -> list[int]:
    """Polars does not say for which rows it failed, so they are halved until that shows."""
    with suppress(pl.exceptions.PolarsError):
        function(*(one[rows.start : rows.stop] if isinstance(one, pl.Series) else one for one in arguments))
        return []
    if len(rows) <= 1:
        return list(rows)
    half = len(rows) // 2
    return _failing(function, arguments, rows[:half]) + _failing(function, arguments, rows[half:])


@cache
def _annotations(function: Function, count: int) -> list[Any]:
    """Of the parameters that take this many arguments. Raises TypeError if there are too few or too many."""
    signature = inspect.signature(function)
    signature.bind(*range(count))
    annotations = [parameter.annotation for parameter in signature.parameters.values()]
    return (annotations + annotations[-1:] * count)[:count]


def _check_arguments(call: Operation) -> None:
    count, known = len(call.arguments), FUNCTIONS | _BRANCHING
    if call.name not in known:
        hint = suggest(call.name, [name for name in known if name.isidentifier()])
        raise CartageError(f"an expression has no function '{call.name}'", hint, code="invalid_option")
    try:
        annotations = _annotations(known[call.name], count + (call.name in _BRANCHING))
    except TypeError:
        annotations = []
    if not annotations or (call.name == "if" and count % 2 == 0):
        hint = "The manual's page on steps lists each function with its arguments."
        raise CartageError(f"'{call.name}' cannot take {count} argument(s)", hint, code="invalid_option")
    for at, (argument, annotation) in enumerate(zip(call.arguments, annotations, strict=False), 1):
        wanted, what = _CONSTANTS.get(annotation, (None, ""))
        if wanted and not (isinstance(argument, Constant) and type(argument.value) is wanted):
            raise CartageError(
                f"argument {at} of '{call.name}' is not a constant of its kind", f"Write {what}.", code="invalid_option"
            )
