"""dlt is configured through the process. Lend it the process for a while, and take it back."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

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
