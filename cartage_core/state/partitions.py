"""The state folders of one route's partitions: how they find each other, and how they take turns."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from cartage_core.config.project.partitions import whole_name
from cartage_core.errors import FatalRunError
from cartage_core.interrupts import hear_interrupts
from cartage_core.state.folder import StateFolder
from cartage_core.state.lock import LockCheck, locked

_PAUSE = 0.5


def other_partitions(folder: StateFolder) -> list[StateFolder]:
    """All that the store has, whether or not the pipeline still lists them; also from before it had partitions."""
    whole = whole_name(folder.run_name)
    names = (name for name in folder.store.folders() if whole_name(name) == whole and name != folder.run_name)
    return [replace(folder, run_name=name) for name in names]


@contextmanager
def turn(folder: StateFolder, purpose: str, on_waiting: Callable[[str], None]) -> Iterator[LockCheck]:
    """Hold the lock of the whole route, for what two partitions must not do at once. It waits for that lock."""
    whole, has_waited = replace(folder, run_name=whole_name(folder.run_name)), False
    with ExitStack() as held:
        while True:
            try:
                check = held.enter_context(locked(whole, f"{purpose} of {folder.run_name}"))
                break
            except FatalRunError as error:
                if error.code != "locked":
                    raise
                if not has_waited:
                    on_waiting(f"waiting for its turn: {error.message}")
            has_waited = True
            hear_interrupts()
            time.sleep(_PAUSE)
        yield check
