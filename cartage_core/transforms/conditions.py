"""Conditions on a row, in a safe subset of Python. Every column is text.

Whatever Python would quietly call false, such as `"12" == 12`, is an error here: a condition decides what is hidden.

dpetl gives an empty cell to a filter as "" if it is from a text file, and as None if it is from a workbook. So a
condition that mentions None holds if it does for any way of reading the row's empty cells.
"""

from __future__ import annotations

import ast
import itertools
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import simpleeval

from cartage_core.errors import CartageError, suggest

FUNCTIONS = {
    function.__name__: function
    for function in (len, any, all, int, float, str, bool, abs, round, min, max, sum, list, tuple, set, sorted)
}
METHODS = {name for name in dir(str) if not name.startswith("_")} - {
    *("format", "format_map", "encode", "maketrans", "translate", "center", "ljust", "rjust", "expandtabs")
}
_SYNTAX = (
    *(ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Set, ast.Subscript, ast.Slice, ast.Attribute, ast.Call),
    *(ast.ListComp, ast.GeneratorExp, ast.comprehension, ast.keyword, ast.IfExp, ast.expr_context),
    *(ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.USub, ast.UAdd),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn, ast.Is, ast.IsNot),
)
_SUBSET = f"A filter may use comparisons, arithmetic, comprehensions, string methods and {', '.join(FUNCTIONS)}."
_ALL_TEXT = "Every value in a filter is text. Write int(…) or float(…) around the field, or quote the other side."
_MOST_EMPTY_CELLS = 8
"""Each doubles the readings of a row. With more, the condition is taken to hold."""
_PYTHON_REFUSES = (ArithmeticError, LookupError, TypeError, ValueError, simpleeval.FeatureNotAvailable)
"""What fails in plain Python too, unlike the limits of the subset. The last is for a method called on None."""


class Condition:
    """A filter's expression, in a safe subset of Python. `columns` are the names that the expression reads."""

    def __init__(self, expression: str) -> None:
        self._tree = _parse(expression)
        self.columns = list(dict.fromkeys(_free_names(self._tree, frozenset())))
        self.mentions_none = any(map(_is_none, ast.walk(self._tree)))
        self._tested_for_none = set(_tested_for_none(self._tree))
        operators = simpleeval.DEFAULT_OPERATORS | _COMPARISONS
        self._evaluator = simpleeval.EvalWithCompoundTypes(operators, dict(FUNCTIONS), {}, {str: METHODS})

    def holds(self, row: Mapping[str, str]) -> bool:
        try:
            return self._holds_for_any_reading(row) if self.mentions_none else self._evaluate(row)
        except CartageError:
            raise
        except Exception as error:
            kind = type(error).__name__
        # Raised out here, and without Python's message, because that message quotes the value.
        hint = "Values are text and may be empty. Guard the conversion, as in: not age.isdigit() or int(age) < 18"
        raise CartageError(f"the filter raised {kind}", hint)

    def _holds_for_any_reading(self, row: Mapping[str, str]) -> bool:
        """Only the reading that the author had in mind may raise: the fields that are tested for None are None."""
        empty = [name for name in self.columns if not row[name]]
        meant = {**row, **dict.fromkeys(self._tested_for_none.intersection(empty))}
        if self._evaluate(meant) or len(empty) > _MOST_EMPTY_CELLS:
            return True
        for cells in itertools.product(("", None), repeat=len(empty)):
            reading = {**row, **dict(zip(empty, cells, strict=True))}
            with suppress(*_PYTHON_REFUSES):
                if reading != meant and self._evaluate(reading):
                    return True
        return False

    def _evaluate(self, row: Mapping[str, str | None]) -> bool:
        self._evaluator.names = row
        return bool(self._evaluator.eval("", self._tree))


def as_identifier(name: str) -> str:
    """A column's name as Python reads it in an expression: `nº` is `no`."""
    return unicodedata.normalize("NFKC", name)


def _parse(expression: str) -> ast.expr:
    try:
        tree = ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        problem = f"the filter is not a Python expression: {getattr(error, 'msg', 'it is nested too deeply')}"
        raise CartageError(problem, 'For example: department == "Finance"') from None
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        _check(node, node in called)
    return tree


def _check(node: ast.AST, is_called: bool) -> None:
    if isinstance(node, ast.Compare):
        for operator, sides in zip(node.ops, itertools.pairwise([node.left, *node.comparators]), strict=True):
            if isinstance(operator, ast.Is | ast.IsNot) and not any(map(_is_none, sides)):
                raise CartageError("a filter can use 'is' only with None", "Compare values with == or !=.")
    if not isinstance(node, _SYNTAX) or (is_called and not isinstance(node, ast.Name | ast.Attribute)):
        raise CartageError(f"a filter cannot use '{ast.unparse(node) or type(node).__name__}'", _SUBSET)
    if isinstance(node, ast.Name) and is_called and node.id not in FUNCTIONS:
        raise CartageError(f"a filter cannot call '{node.id}'", _SUBSET)
    if isinstance(node, ast.Attribute) and node.attr not in METHODS:
        raise CartageError(f"a filter cannot use '.{node.attr}'", suggest(node.attr, METHODS))
    if isinstance(node, ast.Attribute) and not is_called:
        raise CartageError(f"the filter names '.{node.attr}' and does not call it", f"Write .{node.attr}()")


def _is_none(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _tested_for_none(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and any(map(_is_none, ast.walk(node))):
            yield from (side.id for side in (node.left, *node.comparators) if isinstance(side, ast.Name))


def _free_names(node: ast.AST, bound: frozenset[str]) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield from {node.id} - bound
    elif isinstance(node, ast.ListComp | ast.GeneratorExp):
        for loop in node.generators:
            yield from _free_names(loop.iter, bound)
            bound |= {name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name)}
            for test in loop.ifs:
                yield from _free_names(test, bound)
        yield from _free_names(node.elt, bound)
    else:
        function = node.func if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
        for child in ast.iter_child_nodes(node):
            if child is not function:
                yield from _free_names(child, bound)


def _require_alike(left: Any, others: Collection[Any]) -> None:
    for right in others:
        if left is not None and right is not None and isinstance(left, str) != isinstance(right, str):
            other = right if isinstance(left, str) else left
            kind = "True or False" if isinstance(other, bool) else "a number"
            kind = "a list" if isinstance(other, Collection) else kind
            raise CartageError(f"the filter compares text with {kind}", _ALL_TEXT)


def _strict(operator: type[ast.cmpop]) -> Callable[[Any, Any], Any]:
    compare = simpleeval.DEFAULT_OPERATORS[operator]
    searches = operator in (ast.In, ast.NotIn)

    def checked(left: Any, right: Any) -> Any:
        _require_alike(left, right if searches and isinstance(right, list | tuple | set) else [right])
        return compare(left, right)

    return checked


_COMPARISONS = {op: _strict(op) for op in (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn)}
