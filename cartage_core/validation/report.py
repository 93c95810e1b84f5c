"""What validation finds: problems with the rows that have them, and their sum for a resource."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from cartage_core.records import Batch

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class RowFinding:
    """One problem, and the positions in the batch of all rows that have it.

    `code` is frictionless's name for it. `problem` follows the field's name, as in "is not an integer", and
    quotes no cell. `detail` quotes the schema, which may list personal values in `enum`, so it is kept apart.
    """

    code: str
    fields: tuple[str, ...]
    problem: str
    rows: pl.Series
    detail: str = ""

    def message(self, value: str | None = None, *, withheld: bool = False) -> str:
        """Leave out `value` for a text that is the same for every row."""
        names = ", ".join(f"'{name}'" for name in self.fields)
        if withheld:
            return f"{names} {self.problem}"
        shown = f": {value[:80]!r}" if value else ""
        return f"{names}{shown} {self.problem}{self.detail}"


@dataclass(frozen=True)
class ErrorGroup:
    """The errors of one type in a resource.

    `code` is frictionless's name for the error. `example` never quotes a value of an anonymized field.
    """

    code: str
    count: int
    example: str


@dataclass(frozen=True)
class ValidationReport:
    """What validation found in one resource: a count and one example for each type of error."""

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


class ErrorCounts:
    """The running sum of the findings in one resource.

    With `withheld` fields no example quotes a cell, as a shifted row has their values in other columns.

    None ever quotes a key, which another table may anonymize.
    """

    def __init__(self, withheld: Collection[str] = ()) -> None:
        self._withheld = withheld
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, code: str, example: str, count: int = 1) -> None:
        self._counts[code] += count
        self._examples.setdefault(code, example)

    def add_findings(self, findings: Iterable[RowFinding], batch: Batch) -> None:
        for finding in sorted(findings, key=lambda finding: finding.rows[0]):
            row, name = finding.rows[0], finding.fields[0]
            quotable = not self._withheld and finding.code in ("type-error", "constraint-error")
            value = batch.frame[name][row] if quotable else None
            message = finding.message(value, withheld=name in self._withheld)
            self.add(finding.code, f"{batch.source(row)}: {message}", len(finding.rows))

    @property
    def groups(self) -> tuple[ErrorGroup, ...]:
        return tuple(ErrorGroup(code, count, self._examples[code]) for code, count in self._counts.items())
