"""The lock on a remote store."""

from __future__ import annotations

import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from cartage_core.errors import FatalRunError
from cartage_core.state.holder import HOLDER, busy, holder_in, this_machine
from cartage_core.state.place import Place
from cartage_core.storage.store import RemoteStore, Version


class Lease:
    """An object that its holder rewrites again and again. Left alone for the length of the lease, it is free."""

    def __init__(self, place: Place, store: RemoteStore, holder: dict[str, Any]) -> None:
        self._place, self._store, self._key = place, store, place.key(HOLDER)
        self._holder = holder | {"lease_seconds": place.lease_seconds}
        self._tag: str | None = None
        self._renewed = (0.0, 0.0)
        self._lost = False
        self._done = threading.Event()
        self._renewer = threading.Thread(target=self._keep, daemon=True)

    def acquire(self) -> None:
        found = self._store.read(self._key)
        self._tag = found.tag if found else None
        if (found and not _is_free(found)) or not self._write():
            hint = f"Wait for it to end. The lock of a killed run lapses within {self._place.lease_seconds:g} seconds."
            raise busy(self._place, holder_in(self._store.get(self._key)), hint)
        self._renewer.start()

    def check(self) -> None:
        # The monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
        silent = max(time.monotonic() - self._renewed[0], time.time() - self._renewed[1])
        if self._lost or silent > self._place.lease_seconds:
            self._lost = True
            problem = f"this run has lost its lock, {self._place.url(HOLDER)}, and sends nothing more"
            raise FatalRunError(problem, "Run it again once no other run holds the lock.")

    def release(self) -> None:
        self._done.set()
        self._renewer.join()
        with suppress(FatalRunError):  # it lapses by itself
            self._write(lease_seconds=0)

    def _keep(self) -> None:
        while not self._done.wait(self._place.lease_seconds / 4) and not self._lost:
            with suppress(FatalRunError):  # the next turn may get through in time
                self._lost = not self._write() or self._lost

    def _write(self, **changes: Any) -> bool:
        started = (time.monotonic(), time.time())
        content = self._holder | changes | {"renewed": started[1], "nonce": secrets.token_hex(8)}
        tag = self._store.swap(self._key, orjson.dumps(content), self._tag)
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
