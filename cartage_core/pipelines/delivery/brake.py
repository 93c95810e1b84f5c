"""The brake of `stop_after`, which ends a run once the system refuses one document after another for one cause."""

from __future__ import annotations

from cartage_core.contracts.posting import Outcome
from cartage_core.errors import DecisionNeeded


class Brake:
    """Counts the system's own refusals. A document that was rejected before it was sent neither counts nor resets."""

    def __init__(self, stop_after: int | None) -> None:
        self._stop_after = stop_after
        self._cause: str | None = None
        self._in_a_row = 0

    def note(self, outcome: Outcome) -> None:
        if self._in_a_row == self._stop_after or outcome.status == "withdrawn":
            return
        if outcome.status != "rejected":
            self._in_a_row = 0
        elif outcome.code in ("refused", "not_committed"):
            cause = outcome.cause or outcome.message
            self._cause, self._in_a_row = cause, self._in_a_row + 1 if cause == self._cause else 1

    def check(self) -> None:
        if self._in_a_row == self._stop_after:
            problem = f"the system has rejected {self._in_a_row:,} documents in a row with one cause"
            hint = "The rest were not sent. Mend that cause, which the rejects name, and run again."
            raise DecisionNeeded(problem, hint, code="stopped")
