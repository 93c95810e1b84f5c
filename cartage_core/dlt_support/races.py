"""Runs that load one dataset side by side race to create it, its tables and their columns."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import TypeVar

from dlt.pipeline.helpers import retry_schema_update

T = TypeVar("T")
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8)


def despite_races(action: Callable[[], T], is_race: Callable[[BaseException], bool] | None = None) -> T:
    """The loser of a race tries again, and then finds what the winner has made."""
    is_race = is_race or retry_schema_update()
    for pause in _PAUSES:
        try:
            return action()
        except Exception as error:
            if not is_race(error):
                raise
        time.sleep(random.uniform(pause, 2 * pause))
    return action()
