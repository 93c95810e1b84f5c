"""The core's errors as Dagster failures."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from cartage_core.errors import CartageError, FatalRunError
from cartage_dagster.run_config import PackageConfig, PipelineConfig


@contextmanager
def as_failure(retries: bool = True) -> Iterator[None]:
    """Only a fatal error is retried: a mistake in the project, or a question to a person, would come again."""
    try:
        yield
    except CartageError as error:
        fatal = isinstance(error, FatalRunError) and error.retryable
        metadata = {"traceback": dg.MetadataValue.text(error.trace)} if error.trace and fatal else {}
        failure = dg.Failure(_for_dagster(str(error)), metadata=metadata, allow_retries=fatal and retries)
        try:
            raise failure from None
        finally:
            failure.__context__ = None


def _for_dagster(message: str) -> str:
    """The core's remedies name flags of the command line."""
    flags = dict.fromkeys(flag.replace("-", "_") for flag in re.findall(r"(?<!\S)--([a-z-]+)", message))
    known = [f"'{flag}: true'" for flag in flags if flag in PipelineConfig.model_fields | PackageConfig.model_fields]
    if known:
        message += f"\nIn Dagster, that is the step's run config {' or '.join(known)}."
    if "debug" in flags:
        message += "\nIn Dagster, the traceback is in this event's metadata."
    return message
