"""What validation found in one resource: a count and one example for each type of error."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ErrorGroup:
    """`code` is frictionless's name for the error. `example` never quotes a value of an anonymized field."""

    code: str
    count: int
    example: str


@dataclass(frozen=True)
class ValidationReport:
    name: str
    path: str
    type: Literal["table", "file"] = "table"
    rows: int | None = None
    errors: tuple[ErrorGroup, ...] = ()

    @property
    def valid(self) -> bool:
        return not self.errors

    @property
    def error_count(self) -> int:
        return sum(group.count for group in self.errors)
