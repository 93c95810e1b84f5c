"""An ABAP Dictionary type, written as `CHAR 18 MATN1` or `QUAN 13,3`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from cartage_core.config.yaml.model import mistake
from cartage_core.errors import suggest

TEXT = ("CHAR", "UNIT", "CUKY", "LANG", "CLNT", "LCHR", "SSTR", "STRG")
PACKED = ("DEC", "QUAN", "CURR")
INTEGERS = {
    "INT1": range(2**8),
    "INT2": range(-(2**15), 2**15),
    "INT4": range(-(2**31), 2**31),
    "INT8": range(-(2**63), 2**63),
}
KNOWN = (*TEXT, *PACKED, *INTEGERS, "NUMC", "ACCP", "DATS", "TIMS", "FLTP", "RAW")
UNSIZED = ("STRG", "DATS", "TIMS", "FLTP", *INTEGERS)
EXITS = ("ALPHA", "MATN1")
_WRITTEN = re.compile(r"(\w+)(?: +([1-9]\d*)(?:,(\d+))?)?(?: +([A-Z]\w*))?")


@dataclass(frozen=True, slots=True)
class FieldType:
    """The type of one field in the ABAP Dictionary.

    `length` counts characters, all digits of a packed number, or bytes of RAW. It is 0 where the name says it.
    """

    name: str
    length: int = 0
    decimals: int = 0
    exit: str | None = None

    @classmethod
    def parse(cls, text: Any) -> FieldType:
        if text is None:
            raise mistake("a field has no type", "Inside { }, put quotes around a type with a comma: 'QUAN 13,3'.")
        if not isinstance(text, str) or not (written := _WRITTEN.fullmatch(text.strip())):
            raise mistake(f"'{text}' is not a field type", "Write it like CHAR 10, CHAR 10 ALPHA, QUAN 13,3 or DATS.")
        name, length, decimals, exit = written.groups()
        if name not in KNOWN:
            raise mistake(f"unknown field type '{name}'", suggest(name, KNOWN))
        if exit and exit not in EXITS:
            raise mistake(f"unknown conversion '{exit}'", suggest(exit, EXITS))
        if name in UNSIZED:
            return cls(name)
        if not length or int(decimals or 0) > int(length):
            raise mistake(f"{name} needs a length that covers its decimals", f"For example: {name} 10.")
        return cls(name, int(length), int(decimals or 0), exit)

    def __str__(self) -> str:
        size = f"{self.length},{self.decimals}" if self.decimals else str(self.length or "")
        return " ".join(filter(None, [self.name, size, self.exit]))


FLAG = FieldType("CHAR", 1)
