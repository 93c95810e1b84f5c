"""Looking for documents in the system that they were posted to. It serves `reconcile` and `find_by`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cartage_core.records import Record


@dataclass(frozen=True, slots=True)
class Mark:
    """The values of `find_by` that a document has, of which an empty one is "". Equal marks have one `identity`."""

    values: dict[str, str]
    identity: str


@dataclass(eq=False, slots=True)
class Sought:
    """A document to look for: by the keys that it was `created` with, and by `find_by` if the destination has it."""

    records: list[Record]  # as they would be posted
    created: Mapping[str, str] = field(default_factory=dict)
    ignored: Sequence[Mapping[str, str]] = ()  # the created keys of released documents, which are not to be found
    ticket: Any = None  # the caller's own
    mark: Mark | None = None  # where the caller has it already


@dataclass(frozen=True, slots=True)
class Difference:
    """A mapped value that the system has otherwise. For a whole row that one side lacks, that side is None."""

    field: str  # the target, such as `to_Item[1].Material`
    sent: str | None
    found: str | None
    source: str | None = None  # the `_source` of the row that gave the value


@dataclass(frozen=True, slots=True)
class Finding:
    """What the system has of one document.

    `matches` holds the keys of each document that was found: none, one or several. Only a single one is compared.
    `records` is that one in the shape of the sought records, for totals: mapped fields have the system's values,
    a row that only the system has is added, and one that it lacks is left out or, in a flat record, emptied.
    """

    sought: Sought
    matches: Sequence[Mapping[str, str]] = ()
    differences: Sequence[Difference] = ()
    records: Sequence[Record] = ()
