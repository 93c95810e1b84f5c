"""A field's `pattern`, matched so that no cell can hang a run."""

from __future__ import annotations

import re

import regex

from cartage_core.config.package.table_schema import Field
from cartage_core.errors import CartageError

_SECONDS = 1.0
_SECONDS_ONCE_SLOW = 0.02
_MOST_REPEATS = 1_000_000


class TimedPattern:
    """A pattern with a limit on the processor time for each cell. `re` has none, and cannot be stopped in a thread.

    After one cell has reached the limit, the others get less, so that a column of such cells ends too.
    """

    def __init__(self, pattern: str, field: Field) -> None:
        self._seconds = _SECONDS
        if _repeats(pattern) > _MOST_REPEATS:
            raise _wrong_pattern(field, f"has nested counts that come to more than {_MOST_REPEATS:,} repeats")
        try:
            self._compiled = regex.compile(f"^{pattern}$")
        except regex.error as error:
            raise _wrong_pattern(field, f"is not a regular expression: {error.msg}") from None

    def broken_by(self, cell: str) -> str | None:
        """`pattern` if the cell does not match, and `slow_pattern` if that cannot be told in time."""
        try:
            return None if self._compiled.match(cell, concurrent=False, timeout=self._seconds) else "pattern"
        except (TimeoutError, MemoryError):
            self._seconds = _SECONDS_ONCE_SLOW
            return "slow_pattern"


def _wrong_pattern(field: Field, problem: str) -> CartageError:
    place = field.at("constraints", "pattern")
    problem = f"the pattern of field '{field.name}' {problem}"
    return CartageError(problem, "Correct it.", location=place, code="invalid_option")


def _repeats(pattern: str) -> int:
    """About the most copies of one piece that compiling makes: `(a{1000}){1000}` is written out in full."""
    groups = [1]
    for piece, count in re.findall(r"(\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.)(?:\{([0-9]+)[,}])?", pattern, re.DOTALL):
        inner = groups.pop() if piece == ")" and len(groups) > 1 else 1
        if piece == "(":
            groups.append(1)
        groups[-1] = max(groups[-1], inner * int(count or 1))
    return max(groups)
