"""The lines of a draft: YAML in which a user's text stays text, with comments that say what is left to do."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import yaml

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off|y|n)$)[^\W\d](?:[\w ./-]*\w)?")
_LONGEST_KEY = 1000  # YAML takes no more on one line with its value


@dataclass(frozen=True)
class DraftLine:
    """One line. A `task` is for the user to settle, and a `remark` only explains."""

    text: str
    remark: str = ""
    task: str = ""
    is_comment: bool = False
    about: str = ""

    @property
    def subject(self) -> str:
        """What its task is about: a column, or else its key."""
        return self.about or self.text.strip().partition(":")[0]

    def __str__(self) -> str:
        code = self.text.lstrip(" ")
        comment = f"TODO: {self.task}" if self.task else self.remark
        written = self.text.removesuffix(code) + ("# " if self.is_comment and code else "") + code
        return f"{written}{'  ' if code else ''}# {comment}" if comment else written


def indented(lines: list[DraftLine], spaces: int = 2) -> list[DraftLine]:
    return [replace(line, text=" " * spaces + line.text) for line in lines]


def under(heads: list[str], lines: list[DraftLine], spaces: int = 2) -> list[DraftLine]:
    """A block with nothing but comments in it is a comment itself."""
    is_off = all(line.is_comment or not line.text for line in lines)
    return [*(DraftLine(head, is_comment=is_off) for head in heads), *indented(lines, spaces)] if lines else []


def entry(key: str, value: str, *, remark: str = "", task: str = "", is_comment: bool = False) -> list[DraftLine]:
    """`key` is a column's name, and `value` is YAML already."""
    if len(spelt := flow(key)) > _LONGEST_KEY:
        return [
            DraftLine(f"? {spelt}", is_comment=is_comment),
            DraftLine(f": {value}".rstrip(), remark, task, is_comment, spelt),
        ]
    return [DraftLine(f"{spelt}: {value}".rstrip(), remark, task, is_comment, spelt)]


def flow(value: Any) -> str:
    """As YAML on one line, so that it is also safe in a comment."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{flow(key)}: {flow(one)}' for key, one in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    if not isinstance(value, str) or _PLAIN.fullmatch(value):
        return str(value)
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=float("inf")).rstrip("\n")
