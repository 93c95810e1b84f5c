"""What each phase did. Invalid data is a value here; any other failure is raised."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cartage_core.validation.report import ValidationReport


@dataclass(frozen=True)
class TransformedResource:
    """What a transform made of one resource.

    `fields` are the output's field descriptors. `fully_masked` counts the cells that no mask fitted.
    """

    name: str
    path: str
    rows: int | None
    bytes: int
    fields: tuple[dict[str, Any], ...] = ()
    report: ValidationReport | None = None
    fully_masked: int = 0
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PhaseResult:
    """What every phase reports.

    `skipped`: the package disables the phase. `stopped`: an invalid resource ended it, which is a failure.
    """

    skipped: bool = False
    stopped: bool = False
    reports_before: tuple[ValidationReport, ...] = ()
    reports: tuple[ValidationReport, ...] = ()


@dataclass(frozen=True)
class ExtractedResource:
    """What was fetched for one resource.

    `saved` is false if what was fetched was invalid and dropped. `bytes` and `report` describe what was fetched.
    """

    name: str
    mode: str
    paths: tuple[str, ...]
    bytes: int
    saved: bool
    report: ValidationReport | None


@dataclass(frozen=True, kw_only=True)
class Extracted(PhaseResult):
    """The result of `extract`."""

    resources: tuple[ExtractedResource, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Transformed(PhaseResult):
    """The result of `transform`. `descriptor` is the written `<stem>.json`, or None if nothing was written."""

    resources: tuple[TransformedResource, ...] = ()
    descriptor: Path | None = None


@dataclass(frozen=True)
class Changes:
    """The paths that a commit adds, changes and deletes."""

    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.deleted)


@dataclass(frozen=True, kw_only=True)
class Loaded(PhaseResult):
    """The result of `load`.

    `commit` is None if nothing changed, or in a dry run; there, `created` and `changes` say what would happen.
    """

    repository: str = ""
    created: bool = False
    changes: Changes = Changes()
    commit: str | None = None
    url: str | None = None
