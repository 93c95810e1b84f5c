"""Sum up findings into a report, without keeping them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable

from cartage_core.records import Batch
from cartage_core.validation.findings import Finding
from cartage_core.validation.report import ErrorGroup


class Tally:
    """With `withheld` fields no example quotes a cell, as a shifted row has their values in other columns.

    None ever quotes a key, which another table may anonymize.
    """

    def __init__(self, withheld: Collection[str] = ()) -> None:
        self._withheld = withheld
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, code: str, example: str, count: int = 1) -> None:
        self._counts[code] += count
        self._examples.setdefault(code, example)

    def add_findings(self, findings: Iterable[Finding], batch: Batch) -> None:
        for finding in sorted(findings, key=lambda finding: finding.rows[0]):
            row, name = finding.rows[0], finding.fields[0]
            quotable = not self._withheld and finding.code in ("type-error", "constraint-error")
            value = batch.frame[name][row] if quotable else None
            message = finding.message(value, withheld=name in self._withheld)
            self.add(finding.code, f"{batch.source(row)}: {message}", len(finding.rows))

    @property
    def groups(self) -> tuple[ErrorGroup, ...]:
        return tuple(ErrorGroup(code, count, self._examples[code]) for code, count in self._counts.items())
