"""The core's errors as Dagster failures."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from cartage_core.errors import CartageError, FatalRunError


@contextmanager
def as_failure(retries: bool = True) -> Iterator[None]:
    """Only a fatal error is retried: a mistake in the project, or a question to a person, would come again."""
    try:
        yield
    except CartageError as error:
        retryable = retries and isinstance(error, FatalRunError) and error.retryable
        metadata = {"traceback": dg.MetadataValue.text(error.trace)} if error.trace and retryable else {}
        failure = dg.Failure(str(error), metadata=metadata, allow_retries=retryable)
        try:
            raise failure from None
        finally:
            failure.__context__ = None
