"""dlt wraps an exception in several of its own. Report the one that matters."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from cartage_core.errors import CartageError, FatalRunError, Location


@contextmanager
def dlt_failures(doing: str, hint: str, location: Location | None = None) -> Iterator[None]:
    """Let a CartageError or an interrupt out as itself, and make anything else a FatalRunError."""
    from dlt.extract.exceptions import ResourceExtractionError
    from dlt.pipeline.exceptions import PipelineStepFailed

    try:
        yield
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, PipelineStepFailed | ResourceExtractionError) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, CartageError | KeyboardInterrupt):
            raise cause from cause.__cause__
        problem = f"{doing} failed: {type(cause).__name__}: {str(cause).strip()}"
        raise FatalRunError(problem, hint, location=location) from error
