"""One run at a time: the operating system's lock in a folder, and a lease on a remote store."""

from __future__ import annotations

import datetime as dt
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from cartage_core.state.holder import HOLDER, busy, holder_in, this_machine
from cartage_core.state.lease import Lease
from cartage_core.state.place import VERSION, Place
from cartage_core.storage.atomic import partials_in
from cartage_core.storage.local import LocalStore

Check = Callable[[], None]
"""Raises unless the lock is still held."""


@contextmanager
def locked(place: Place, purpose: str) -> Iterator[Check]:
    """Hold the lock, or raise an error that names the holder. `purpose` is what the next caller will be told."""
    holder = {
        "version": VERSION,
        "purpose": purpose,
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "machine": this_machine(),
        "since": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
    }
    if isinstance(place.store, LocalStore):
        with _file_lock(place, place.store, holder):
            yield lambda: None
    else:
        lease = Lease(place, place.store, holder)
        lease.acquire()
        try:
            yield lease.check
        finally:
            lease.release()


@contextmanager
def _file_lock(place: Place, store: LocalStore, holder: dict[str, Any]) -> Iterator[None]:
    from filelock import FileLock, Timeout

    note = store.base / place.key(HOLDER)
    note.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(note.with_name("lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        time.sleep(0.1)  # the holder writes its name just after it gets the lock
        raise busy(place, holder_in(store.get(place.key(HOLDER))), "Wait for it to end.") from None
    try:
        for leftover in partials_in(note.parent, "*"):
            leftover.unlink()
        note.write_bytes(orjson.dumps(holder))
        yield
    finally:
        note.unlink(missing_ok=True)
        lock.release()
