"""Settings for a process that runs one command and ends. The library never touches them."""

from __future__ import annotations

import atexit
import gc
import os


def tune_process() -> None:
    """Imports make some hundred thousand objects that live to the end. Spare the collector going through them."""
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed distribution
