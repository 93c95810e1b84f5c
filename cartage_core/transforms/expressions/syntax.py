"""An expression's text as a tree of fields, constants and calls. What has no place in that tree is refused."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar

from sqlglot import Parser, Tokenizer, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parser import binary_range_parser

from cartage_core.errors import CartageError

_QUOTING = """Put text in single quotes, and a field's name in double quotes if it is no plain word: "Net price" > 0"""
_ONE_ROW = "An expression sees the fields of one row. For values from another table, use a 'lookup' step."
_DEEPEST = 100


@dataclass(frozen=True)
class FieldName:
    """A field that an expression reads."""

    name: str


@dataclass(frozen=True)
class Constant:
    """A value that is written in an expression."""

    value: str | int | Decimal | bool | None


@dataclass(frozen=True)
class Operation:
    """An operator or a function, with its arguments. A cast is called `cast as <type>`."""

    name: str
    arguments: tuple[Node, ...]


Node = FieldName | Constant | Operation


class _Parser(Parser):
    """A parser that leaves each function its name, where sqlglot would translate between dialects."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: Parser.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST", "EXTRACT", "TRIM", "SUBSTRING", "POSITION")
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {"CASE": Parser.NO_PAREN_FUNCTION_PARSERS["CASE"]}
    RANGE_PARSERS: ClassVar[dict[Any, Any]] = {
        **Parser.RANGE_PARSERS,
        TokenType.TILDE: binary_range_parser(exp.RegexpLike),
    }


_OPERATORS: dict[type, str] = {
    **{exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="},
    **{exp.NullSafeEQ: "is not distinct from", exp.NullSafeNEQ: "is distinct from", exp.And: "and", exp.Or: "or"},
    **{exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.DPipe: "||"},
    **{exp.Like: "like", exp.ILike: "ilike", exp.RegexpLike: "regexp_like"},
}
_TYPES = {
    **dict.fromkeys(("TEXT", "VARCHAR", "CHAR"), "text"),
    **dict.fromkeys(("INT", "BIGINT", "SMALLINT"), "integer"),
    **dict.fromkeys(("DECIMAL", "DOUBLE", "FLOAT"), "decimal"),
    **dict.fromkeys(("TIMESTAMP", "DATETIME"), "timestamp"),
    **{"DATE": "date", "BOOLEAN": "boolean"},
}
_INTERVALS = {"day": "d", "week": "w", "month": "mo", "year": "y", "hour": "h", "minute": "m", "second": "s"}


def parse_expression(text: str) -> Node:
    try:
        trees = _Parser().parse(Tokenizer().tokenize(text), text)
        if len(trees) != 1 or trees[0] is None:
            raise CartageError("this is not one expression", "For example: deleted <> 'X'", code="invalid_option")
        if max(part.depth for part in trees[0].walk()) > _DEEPEST:
            raise RecursionError
        return _node(trees[0])
    except RecursionError:
        problem, hint = f"the expression is over {_DEEPEST} levels deep", "Use IN for a list, or several steps."
    except SqlglotError as error:
        near = f" near '{error.errors[0]['highlight']}'" if isinstance(error, ParseError) and error.errors else ""
        problem, hint = f"this is not an SQL expression{near}", _QUOTING
    raise CartageError(problem, hint, code="invalid_option")


def parts(node: Node) -> Iterator[Node]:
    """The node and all that are inside it, innermost first."""
    if isinstance(node, Operation):
        for argument in node.arguments:
            yield from parts(argument)
    yield node


def fields_read(node: Node) -> list[str]:
    return list(dict.fromkeys(part.name for part in parts(node) if isinstance(part, FieldName)))


def _call(name: str, *arguments: Any) -> Operation:
    """Arguments that were left out are None."""
    given = [one for one in arguments if one is not None]
    return Operation(name, tuple(one if isinstance(one, Node) else _node(one) for one in given))


def _node(tree: Any) -> Node:
    node = _value(tree) or _condition(tree) or _function(tree)
    if node is None:
        hint = _QUOTING if isinstance(tree, exp.Alias) else _ONE_ROW
        raise CartageError(f"an expression cannot use '{tree.sql()}'", hint, code="invalid_option")
    return _call("not", node) if tree.args.get("negate") else node


def _value(tree: Any) -> Node | None:
    match tree:
        case exp.Paren():
            return _node(tree.this)
        case exp.Column() if not tree.is_star:
            return FieldName(".".join(part.name for part in tree.parts))
        case exp.Null():
            return Constant(None)
        case exp.Boolean():
            return Constant(tree.this)
        case exp.Literal():
            return Constant(tree.this if tree.is_string else _number(tree.this))
        case exp.Neg() if isinstance(tree.this, exp.Literal) and not tree.this.is_string:
            return Constant(_number(f"-{tree.this.this}"))
        case exp.Neg():
            return _call("-", Constant(0), tree.this)
    return None


def _number(text: str) -> int | Decimal:
    try:
        number = Decimal(text)
    except ArithmeticError:
        raise CartageError(f"'{text}' is not a number", _QUOTING, code="invalid_option") from None
    if number.adjusted() >= 20 or int(number.as_tuple().exponent) < -18:
        hint = "A number has up to 20 digits and 18 decimals. Put a longer code in single quotes."
        raise CartageError(f"the number {text} is too long", hint, code="invalid_option")
    return int(text) if text.lstrip("-").isdecimal() and abs(number) < 2**63 else number


def _condition(tree: Any) -> Node | None:
    match tree:
        case exp.EQ() | exp.NEQ() if isinstance(tree.this, exp.Null) or isinstance(tree.expression, exp.Null):
            raise CartageError("nothing is equal to NULL", "Write IS NULL or IS NOT NULL.", code="invalid_option")
        case exp.Not():
            return _call("not", tree.this)
        case exp.Is() if isinstance(tree.expression, exp.Null):
            return _call("is null", tree.this)
        case exp.Is():
            return _call("is not distinct from", tree.this, tree.expression)
        case exp.In() if tree.expressions:
            return _call("in", tree.this, *tree.expressions)
        case exp.Between() if not tree.args.get("symmetric"):
            return _call("and", _call(">=", tree.this, tree.args["low"]), _call("<=", tree.this, tree.args["high"]))
        case exp.Case():
            branches = []
            for branch in tree.args["ifs"]:
                test = _call("=", tree.this, branch.this) if tree.this else branch.this
                branches += [test, branch.args["true"]]
            return _call("if", *branches, tree.args.get("default") or Constant(None))
    return None


def _function(tree: Any) -> Node | None:
    match tree:
        case exp.Add() | exp.Sub() if isinstance(tree.expression, exp.Interval):
            return _shifted(tree.this, tree.expression, -1 if isinstance(tree, exp.Sub) else 1)
        case _ if type(tree) in _OPERATORS:
            return _call(_OPERATORS[type(tree)], tree.this, tree.expression)
        case exp.Cast() if tree.to.this.name in _TYPES and not tree.args.get("format"):
            cast = _call(f"cast as {_TYPES[tree.to.this.name]}", tree.this, *(one.this for one in tree.to.expressions))
            return _call("try", cast) if isinstance(tree, exp.TryCast) else cast
        case exp.Cast():
            hint = f"The types are: {', '.join(dict.fromkeys(_TYPES.values()))}."
            raise CartageError(f"an expression cannot use '{tree.sql()}'", hint, code="invalid_option")
        case exp.Trim():
            name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(tree.args.get("position") or "", "trim")
            return _call(name, tree.this, tree.expression)
        case exp.Substring():
            return _call("substr", tree.this, tree.args.get("start") or Constant(1), tree.args.get("length"))
        case exp.StrPosition():
            return _call("strpos", tree.this, tree.args["substr"], tree.args.get("position"))
        case exp.Extract():
            return _call("date_part", Constant(tree.this.name.lower()), tree.expression)
        case exp.Anonymous() if tree.name.isidentifier():
            return _call(tree.name.lower(), *tree.expressions)
    return None


def _shifted(date: Any, interval: exp.Interval, sign: int) -> Operation | None:
    count, unit = interval.this.name, _INTERVALS.get(interval.text("unit").lower().removesuffix("s"))
    if unit is None or not count.removeprefix("-").isdecimal():
        return None
    return _call("+ interval", date, Constant(f"{sign * int(count)}{unit}"))
