"""Where the clear values of anonymized fields travel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cartage_core.config.project.steps import StepSpec
from cartage_core.tables.detect.title_rows import folded


def withheld_fields(specs: Sequence[StepSpec]) -> set[str]:
    """Each anonymized field, and each field that a rename or a lookup ties to one before it is anonymized.

    The names are spelt as in the steps. The data may spell them in another case, or with spaces around them.
    """
    last = max((at for at, spec in enumerate(specs) if spec.anonymize), default=0)
    ties = [tie for spec in specs[:last] for tie in _ties(spec)]
    names = {name for spec in specs for name in spec.anonymize or ()}
    while True:
        known = set(map(folded, names))
        tied = {name for tie in ties if known.intersection(map(folded, tie)) for name in tie}
        if tied <= names:
            return names
        names |= tied


def _ties(spec: StepSpec) -> Iterator[tuple[str, ...]]:
    yield from (spec.rename or {}).items()
    if spec.lookup:
        yield (*spec.lookup.field, spec.lookup.result)
