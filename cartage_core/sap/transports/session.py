"""What every transport offers: a session with one unit of work."""

from __future__ import annotations

from typing import Any, Protocol

from cartage_core.contracts.calls import CallFailed

COMMIT = "BAPI_TRANSACTION_COMMIT"
ROLLBACK = "BAPI_TRANSACTION_ROLLBACK"
EXCEPTION = "exception"
"""The key under which a mock answers with one of a function's exceptions."""


class SapSession(Protocol):
    """A connection to SAP with one unit of work, used by one thread at a time.

    No commit follows a failed call unless a rollback came between.
    """

    isolated: bool  # its unit of work is its own, and is never committed once the session has ended
    peer: str  # what answered, for people

    def call(self, function: str, params: dict[str, Any]) -> dict[str, Any]:
        """Values go in as checked text. Raises CallFailed."""

    def close(self) -> None:
        """Never raises."""


def unless_raised(function: str, answer: dict[str, Any]) -> dict[str, Any]:
    """A mock's answer, as an RFC library would give it."""
    if EXCEPTION in answer:
        raise CallFailed(f"{function}: {answer[EXCEPTION]}", how="refused")
    return answer
