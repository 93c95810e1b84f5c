"""Calling dlt: lend it the process, by which it is configured, and report the one of its nested errors that matters."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cartage_core.errors import CartageError, FatalRunError, Location

_UNLESS_SET = {"RUNTIME__DLTHUB_TELEMETRY": "false", "RUNTIME__LOG_LEVEL": "CRITICAL"}
_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def dlt_runtime(root: Path, variables: Mapping[str, str] | None = None) -> Iterator[None]:
    """Inside, dlt finds `.dlt/` and relative paths under `root`, whatever the working directory is."""
    from dlt.common.runtime.run_context import RunContext, switched_run_context

    # Switching back starts dlt's telemetry anew, so the defaults have to outlast the switch.
    with (
        _ONE_AT_A_TIME,
        _environment({name: os.environ.get(name, value) for name, value in _UNLESS_SET.items()}),
        switched_run_context(context := RunContext(str(root))),
        _environment(variables or {}),
    ):
        if variables:
            context.initialize_runtime()
        yield


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    try:
        os.environ.update(variables)
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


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
        raise FatalRunError(problem, hint, location=location, code="dlt_failed") from error
