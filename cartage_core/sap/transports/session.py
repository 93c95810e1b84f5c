"""What every transport offers: a session with one unit of work."""

from __future__ import annotations

from typing import Any, Literal, Protocol

from cartage_core.errors import FatalRunError

COMMIT = "BAPI_TRANSACTION_COMMIT"
ROLLBACK = "BAPI_TRANSACTION_ROLLBACK"


class CallFailed(FatalRunError):
    """A call that gave no result, and how far it got.

    `unsent`: it certainly did not run. `raised`: this call was refused, as by one of the function's exceptions.
    `dumped`: SAP aborted it, and the session with it. `lost`: the connection broke. `failed`: anything else.
    """

    def __init__(
        self, how: Literal["unsent", "raised", "dumped", "lost", "failed"], message: str, hint: str | None = None
    ) -> None:
        super().__init__(message, hint)
        self.how = how


class SapSession(Protocol):
    """Used by one thread at a time. No commit follows a failed call unless a rollback came between."""

    isolated: bool  # its unit of work is its own, and is never committed once the session has ended
    peer: str  # what answered, for people

    def call(self, function: str, params: dict[str, Any]) -> dict[str, Any]:
        """Values go in as checked text. Raises CallFailed."""

    def close(self) -> None:
        """Never raises."""
