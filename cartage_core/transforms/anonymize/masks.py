"""Masks such as `[###-***-####]`: `#` shows a character, `*` hides one, and the rest is literal."""

from __future__ import annotations

import re
from itertools import groupby

FULLY_MASKED = r"\*{1,}"
"""The pattern of a value that no variant fitted."""

_ANY_TEXT = r"[\s\S]+"
_STARTS_CLEAR = r"[^*].*"


class Mask:
    """A method that keeps some characters of a value and hides the rest, by a pattern."""

    def __init__(self, method: str) -> None:
        self._variants = [_Variant(text) for text in method[1:-1].split("|")]
        self._by_slots = {len(variant.slots): variant for variant in self._variants}
        self.patterns = [variant.pattern for variant in self._variants]

    def conceal(self, value: str, context: str) -> tuple[str, str]:
        digits = "".join(filter(str.isdigit, value))
        variant = self._variants[0] if len(self._variants) == 1 else self._by_slots.get(len(digits))
        if variant is not None and not variant.slots:
            return variant.text, variant.pattern
        consumed = digits if variant is not None and variant.has_literals else value
        if variant is None or not consumed:
            return "*" * max(len(value), 1), FULLY_MASKED
        return variant.fill(consumed)


class _Variant:
    def __init__(self, text: str) -> None:
        self.text = text
        self.slots = [at for at, character in enumerate(text) if character in "#*"]
        self.has_literals = len(self.slots) < len(text)
        self.pattern = _pattern(text) if self.has_literals or not text else _STARTS_CLEAR
        shown = {at: f"{{{index}}}" for index, at in enumerate(self.slots) if text[at] == "#"}
        pieces = [shown.get(at) or re.sub("[{}]", r"\g<0>\g<0>", character) for at, character in enumerate(text)]
        self._ends = [*self.slots, len(text)]
        self._templates = ["".join(pieces[:end]) for end in self._ends]

    def fill(self, consumed: str) -> tuple[str, str]:
        """The output stops at the first slot with nothing left to consume."""
        consumed = consumed[: len(self.slots)]
        used, output = self.text[: self._ends[len(consumed)]], self._templates[len(consumed)].format(*consumed)
        if not self.has_literals:
            return output, _ANY_TEXT if output[0] == "*" or "\n" in output else _STARTS_CLEAR
        pattern = self.pattern if used == self.text else _pattern(used)
        # A superscript is a digit to the mask, but not to a regular expression.
        return output, pattern if consumed.isdecimal() else _pattern(used, digit=r"\S")


def _pattern(text: str, digit: str = r"\d") -> str:
    runs = [(character, len(list(run))) for character, run in groupby(text)]
    return "".join(
        digit + (f"{{{count}}}" if count > 1 else "") if character == "#" else re.escape(character) * count
        for character, count in runs
    )
