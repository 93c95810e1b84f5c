"""The journal for a mock in this process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cartage_core.contracts.posting import Document, Journal, Outcome

_CHUNK = 500


class VolatileJournal:
    """Such a mock ends with the process, so a crash leaves nothing in doubt and no intent is worth a disk write."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._outcomes: list[Outcome] = []

    def intend(self, documents: Sequence[Document], created: Sequence[Mapping[str, str]] = ()) -> None:
        pass

    def settle(self, outcomes: Sequence[Outcome]) -> None:
        self._outcomes += [outcome for outcome in outcomes if outcome.status != "withdrawn"]
        if len(self._outcomes) >= _CHUNK:
            self.close()

    def close(self) -> None:
        outcomes, self._outcomes = self._outcomes, []
        if outcomes:
            self._journal.settle(outcomes)
