"""What a transform did."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cartage_core.validation.report import ValidationReport


@dataclass(frozen=True)
class TransformedResource:
    """`fields` are the output's field descriptors. `fully_masked` counts the cells that no mask fitted."""

    name: str
    path: str
    rows: int | None
    bytes: int
    fields: tuple[dict[str, Any], ...] = ()
    report: ValidationReport | None = None
    fully_masked: int = 0
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class TransformedPackage:
    """`descriptor` is the written `<stem>.json`, or None if an invalid resource stopped the run before any change."""

    resources: tuple[TransformedResource, ...]
    descriptor: Path | None
