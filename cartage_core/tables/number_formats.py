"""Excel's number formats, as far as they change a cell's text: they make a number a date, or a code with zeros."""

from __future__ import annotations

import operator
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

DATE, TIME, DURATION = "yyyy-mm-dd", "h:mm:ss", "[h]:mm:ss"

BUILT_IN = {
    **dict.fromkeys((14, 15, 16, 17, 27, 28, 29, 30, 31, 34, 35, 36, *range(50, 59)), DATE),
    **dict.fromkeys((18, 19, 20, 21, 22, 32, 33), TIME),
    45: "mm:ss",
    46: DURATION,
    47: "mm:ss",
}
"""For the formats that a workbook names by number alone (ECMA-376, 18.8.30), one that gives the same text."""

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_ELAPSED = re.compile(r"\[(?:h+|m+|s+)\]", re.IGNORECASE)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?[0-9]+(?:\.[0-9]*)?)\]")
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = frozenset("0#?")
_OF_AMOUNTS = frozenset(".,%/Ee@")
_OF_DATES = frozenset("dmyhsDMYHS")


@lru_cache(4096)
def time_kind(number_format: str) -> Literal["moment", "duration"] | None:
    """What a number means under this format, if it counts days."""
    tokens = _sections(number_format)[0]
    if any(_ELAPSED.fullmatch(token) for token in tokens):
        return "duration"
    return None if _OF_DATES.isdisjoint(tokens) else "moment"


@lru_cache(4096)
def shows_hours(number_format: str) -> bool:
    """The `H` in the locale of `[$-de-CH]dd.mm.yyyy` is no hour."""
    return not {"h", "H"}.isdisjoint(_TOKEN.findall(number_format))


def changes_numbers(number_format: str) -> bool:
    """Whether a number may have another text under this format than under none."""
    return time_kind(number_format) is not None or any(code for _, code in _codes(number_format))


def with_zeros(digits: str, number_format: str) -> str:
    """Codes such as plant 0010 are often stored as numbers, with a format that shows their zeros."""
    if not number_format or not digits.isdigit():
        return digits
    for applies, code in _codes(number_format):
        if applies(float(digits)):
            return code.filled(digits) if code else digits
    return digits


@dataclass(frozen=True)
class _Code:
    """A section of a format that pads whole numbers. `template` has `{}` for each of `slots`."""

    slots: tuple[str, ...]  # what each shows where the number has no digit for it
    template: str

    def filled(self, digits: str) -> str:
        surplus = len(digits) - len(self.slots)
        if surplus < 0:
            return self.template.format(*self.slots[:-surplus], *digits)
        return self.template.format(digits[: surplus + 1], *digits[surplus + 1 :])


def _sections(number_format: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


@lru_cache(4096)
def _codes(number_format: str) -> list[tuple[Callable[[float], bool], _Code | None]]:
    """The sections for numbers in their order, each with the numbers that it takes."""
    sections = [tokens for tokens in _sections(number_format)[:3] if "@" not in tokens]
    usual = {2: ["[>=0]"], 3: ["[>0]", "[<0]"]}.get(len(sections), [])
    return [(_condition([*tokens, *usual[at : at + 1]]), _code(tokens)) for at, tokens in enumerate(sections)]


def _condition(tokens: list[str]) -> Callable[[float], bool]:
    found = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
    if found is None:
        return lambda number: True
    compare, bound = _COMPARISONS[found[1]], float(found[2])
    return lambda number: compare(number, bound)


def _code(tokens: list[str]) -> _Code | None:
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    slots = tuple("0" if tokens[at] == "0" else "" for at in places)
    if "0" not in slots[:-1] or not _OF_AMOUNTS.isdisjoint(tokens):
        return None
    shown = ["{}" if token in _DIGITS else _literal(token) for token in tokens]
    first, last = places[0], places[-1] + 1
    unit_dropped = "".join(shown[last:]).partition(" ")[0]  # 00 "kg" is a quantity, and 0000"-A" a code
    template = "".join(shown[:last]) + unit_dropped
    if any(unicodedata.category(character) == "Sc" for character in template):
        template = "".join(shown[first:last])
    return _Code(slots, template.lstrip())


def _literal(token: str) -> str:
    """Colours, conditions, locales and padding show nothing."""
    if len(token) > 1 and token[0] in "[_*":
        return ""
    text = token[1:-1] if token[0] == '"' else token[-1]
    return text.replace("{", "{{").replace("}", "}}")
