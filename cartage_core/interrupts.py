"""Keep Ctrl-C, and Dagster's cancelling of a run, working."""

from __future__ import annotations

import signal
import sys


def hear_interrupts() -> None:
    """Call before what may wait for long. It undoes what importing Polars does to the process.

    Polars has the system resume a read or a wait after SIGINT, so Python would learn of it only once that is over.
    """
    if sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)
