"""Settings for a process that runs one command and ends. The library never touches them."""

from __future__ import annotations

import atexit
import ctypes
import gc
import os
import sys
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them begin with M_


def tune_process() -> None:
    # Imports make some hundred thousand objects that live to the end. Spare the collector going through them.
    gc.set_threshold(500_000, 20, 20)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed distribution
    sys.setswitchinterval(0.001)  # or the threads that read and write wait 5 ms for the interpreter after every call
    if sys.platform == "linux":
        with suppress(AttributeError):  # keep a batch's memory for the next one: half of all page faults are for that
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_TRIM_THRESHOLD, 64 * 2**20)
            mallopt(_MMAP_THRESHOLD, 24 * 2**20)
