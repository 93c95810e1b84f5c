"""How a call to another system failed. Transports raise it; whoever made the call decides what follows."""

from __future__ import annotations

from typing import Literal

from cartage_core.codes import ErrorCode
from cartage_core.errors import FatalRunError

How = Literal["unsent", "refused", "aborted", "lost", "unknown"]


class CallFailed(FatalRunError):
    """A call that gave no result, and how far it got.

    - `unsent`: it certainly did not run.
    - `refused`: this one call was turned down, and the session can go on.
    - `aborted`: the system broke it off, and the session with it.
    - `lost`: the connection broke, so it may have run.
    - `unknown`: anything else. It may have run.
    """

    code: ErrorCode = "call_failed"

    def __init__(
        self, message: str, hint: str | None = None, *, how: How = "unknown", code: ErrorCode | None = None
    ) -> None:
        super().__init__(message, hint, code=code)
        self.how = how
