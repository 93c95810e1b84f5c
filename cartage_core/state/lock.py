"""One run at a time: the operating system's lock in a folder, and a lease on a remote store."""

from __future__ import annotations

import datetime as dt
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from cartage_core.contracts.storage import Version
from cartage_core.errors import FatalRunError
from cartage_core.state.folder import VERSION, StateFolder
from cartage_core.storage.atomic import partials_in

HOLDER = "lock.json"

LockCheck = Callable[[], None]
"""Raises unless the lock is still held."""


def this_machine() -> str | None:
    """Equal for two processes that can see each other's process ids. Known on Linux only."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return None


def holder_in(data: bytes | None) -> dict[str, Any]:
    try:
        return dict(orjson.loads(data or b"{}"))
    except (ValueError, TypeError):
        return {}


def busy(folder: StateFolder, holder: dict[str, Any], hint: str) -> FatalRunError:
    who = "{purpose} (process {pid} on {host}, since {since})".format(**holder) if "pid" in holder else "another run"
    return FatalRunError(f"{folder.run_name} in {folder.env} is locked by {who}", hint, code="locked")


class Lease:
    """An object that its holder rewrites again and again. Left alone for the length of the lease, it is free."""

    def __init__(self, folder: StateFolder, holder: dict[str, Any]) -> None:
        self._folder, self._store, self._key = folder, folder.store, folder.key(HOLDER)
        self._holder = holder | {"lease_seconds": folder.lease_seconds, "taken": secrets.token_hex(8)}
        self._tag: str | None = None
        self._renewed = (0.0, 0.0)
        self._lost = False
        self._done = threading.Event()
        self._renewer = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> LockCheck:
        found = self._store.read(self._key)
        self._tag = found.tag if found else None
        if (found and not _is_free(found)) or not self._write():
            hint = f"Wait for it to end. The lock of a killed run lapses within {self._folder.lease_seconds:g} seconds."
            raise busy(self._folder, holder_in(self._store.get(self._key)), hint)
        self._renewer.start()
        return self.check

    def check(self) -> None:
        # The monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
        silent = max(time.monotonic() - self._renewed[0], time.time() - self._renewed[1])
        if self._lost or silent > self._folder.lease_seconds:
            self._lost = True
            problem = f"this run has lost its lock, {self._folder.url(HOLDER)}, and sends nothing more"
            raise FatalRunError(problem, "Run it again once no other run holds the lock.", code="lock_lost")

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._renewer.join()
        with suppress(FatalRunError):  # it lapses by itself
            self._write(lease_seconds=0)

    def _keep(self) -> None:
        while not self._done.wait(self._folder.lease_seconds / 4) and not self._lost:
            with suppress(FatalRunError):  # the next turn may get through in time
                self._lost = not self._write() or self._lost

    def _write(self, **changes: Any) -> bool:
        started = (time.monotonic(), time.time())
        content = self._holder | changes | {"renewed": started[1], "nonce": secrets.token_hex(8)}
        tag = self._store.swap(self._key, orjson.dumps(content), self._tag)
        found = None if tag else self._store.read(self._key)
        if found and holder_in(found.data).get("taken") == self._holder["taken"]:  # a write that timed out has arrived
            tag = self._store.swap(self._key, orjson.dumps(content), found.tag)
        if tag:
            self._tag, self._renewed = tag, started
        return tag is not None


def _is_free(found: Version) -> bool:
    holder = holder_in(found.data)
    lease = holder.get("lease_seconds", 0)
    # A store's clock counts whole seconds, so the age may read one too high.
    age = time.time() - holder.get("renewed", 0) if found.age is None else found.age - 1
    return not lease or age > lease or (holder["machine"] is not None and _has_died(holder))


def _has_died(holder: dict[str, Any]) -> bool:
    return holder["machine"] == this_machine() and not Path(f"/proc/{holder['pid']}").exists()


def locked(folder: StateFolder, purpose: str) -> AbstractContextManager[LockCheck]:
    """Hold the lock, or raise an error that names the holder. `purpose` is what the next caller will be told."""
    holder = {
        "version": VERSION,
        "purpose": purpose,
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "machine": this_machine(),
        "since": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
    }
    return _file_lock(folder, holder) if folder.store.capabilities.local else Lease(folder, holder)


@contextmanager
def _file_lock(folder: StateFolder, holder: dict[str, Any]) -> Iterator[LockCheck]:
    from filelock import FileLock, Timeout

    note = folder.store.path(folder.key(HOLDER))
    note.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(note.with_name("lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        time.sleep(0.1)  # the holder writes its name just after it gets the lock
        raise busy(folder, holder_in(folder.store.get(folder.key(HOLDER))), "Wait for it to end.") from None
    try:
        for leftover in partials_in(note.parent, "*"):
            leftover.unlink()
        note.write_bytes(orjson.dumps(holder))
        yield lambda: None
    finally:
        note.unlink(missing_ok=True)
        lock.release()
