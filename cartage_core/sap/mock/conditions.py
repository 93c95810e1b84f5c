"""The part of ABAP SQL that the mock understands in the OPTIONS of RFC_READ_TABLE."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from cartage_core.sap.values import INTEGERS, PACKED, FieldType
from cartage_core.sap.where import LINE, tokens

Test = Callable[[Mapping[str, str]], bool]

_COMPARISONS = {
    name: test
    for names, test in {
        ("=", "EQ"): operator.eq,
        ("<>", "NE"): operator.ne,
        ("<", "LT"): operator.lt,
        ("<=", "LE"): operator.le,
        (">", "GT"): operator.gt,
        (">=", "GE"): operator.ge,
    }.items()
    for name in names
}


def condition(lines: Sequence[str], types: Mapping[str, FieldType]) -> Test:
    """Raises ValueError for what it does not understand. As in SAP, no text goes on over the end of a line."""
    if any(len(line) > LINE for line in lines):
        raise ValueError("a line is too long")
    parser = _Parser([token for line in lines for token in tokens(line)], types)
    try:
        test = parser.any_of() if parser.left else lambda row: True
    except (LookupError, ArithmeticError) as error:
        raise ValueError("no condition") from error
    if parser.left:
        raise ValueError("something is left over")
    return test


class _Parser:
    def __init__(self, words: list[str], types: Mapping[str, FieldType]) -> None:
        self.left, self._types = words[::-1], types

    def any_of(self) -> Test:
        tests = self._separated("OR", self._all_of)
        return lambda row: any(test(row) for test in tests)

    def _all_of(self) -> Test:
        tests = self._separated("AND", self._one)
        return lambda row: all(test(row) for test in tests)

    def _one(self) -> Test:
        if self._takes("NOT"):
            inner = self._one()
            return lambda row: not inner(row)
        if self._takes("("):
            inner = self.any_of()
            self._expect(")")
            return inner
        name = self.left.pop().upper()
        kind = self._types[name]
        read: Callable[[str], Any] = Decimal if kind.name in PACKED or kind.name in INTEGERS else str
        is_negated, holds = self._takes("NOT"), self._predicate(lambda: read(self._constant(kind)))
        return lambda row: holds(read(row[name])) != is_negated

    def _predicate(self, constant: Callable[[], Any]) -> Callable[[Any], bool]:
        word = self.left.pop().upper()
        if word == "IN":
            self._expect("(")
            choices = set(self._separated(",", constant))
            self._expect(")")
            return choices.__contains__
        first = constant()
        if word == "BETWEEN":
            self._expect("AND")
            last = constant()
            return lambda value: bool(first <= value <= last)
        if word == "LIKE":
            pattern = "".join({"%": ".*", "_": "."}.get(one) or re.escape(one) for one in str(first))
            return lambda value: re.fullmatch(pattern, str(value)) is not None
        compare = _COMPARISONS[word]
        return lambda value: bool(compare(value, first))

    def _constant(self, kind: FieldType) -> str:
        token = self.left.pop()
        if len(token) > 1 and token[0] in "'`":
            text = token[1:-1].replace(token[0] * 2, token[0]).rstrip(" ")
        else:
            text = "" if token.upper() == "SPACE" else str(Decimal(token))
        return text.zfill(kind.length) if kind.name == "NUMC" and text.isdecimal() else text

    def _separated(self, word: str, read: Callable[[], Any]) -> list[Any]:
        found = [read()]
        while self._takes(word):
            found.append(read())
        return found

    def _takes(self, word: str) -> bool:
        if is_next := bool(self.left) and self.left[-1].upper() == word:
            self.left.pop()
        return is_next

    def _expect(self, word: str) -> None:
        if not self._takes(word):
            raise ValueError(f"{word} is missing")
