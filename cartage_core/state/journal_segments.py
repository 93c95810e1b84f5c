"""The ledger on a remote store.

The appended lines are numbered objects that can be created only once, so that of two writers only one gets each number.
"""

from __future__ import annotations

import io
import secrets
import threading
from collections.abc import Iterator
from itertools import count

import orjson

from cartage_core.errors import FatalRunError
from cartage_core.state.journal import LEDGER, Snapshot
from cartage_core.state.lock import Check
from cartage_core.state.place import Place
from cartage_core.storage.store import RemoteStore


class SegmentJournal:
    def __init__(self, place: Place, store: RemoteStore, check: Check) -> None:
        self._place, self._store, self._check = place, store, check
        self._tag: str | None = None
        self._first = self._next = 1
        self._fences: set[int] = set()
        self._waiting: list[bytes] = []
        self._queue, self._writer = threading.Lock(), threading.Lock()
        self._failed = False

    def lines(self) -> Iterator[tuple[str, bytes]]:
        if (found := self._store.read(self._place.key(LEDGER))) is not None:
            self._tag, snapshot = found.tag, io.BytesIO(found.data)
            yield LEDGER, (header := snapshot.readline())
            self._first = self._place.parse(LEDGER, header).get("next_segment", 1)
            yield from ((LEDGER, line) for line in snapshot)
        for number in count(self._first):
            self._next, name = number, _segment(number)
            if (data := self._store.get(self._place.key(name))) is None:
                break
            if not data.endswith(b"}\n") or b'"writer"' not in data.splitlines()[-1]:
                raise self._place.damaged(name, "it is cut short")
            if b'"fence"' in data.splitlines()[0]:
                self._fences.add(self._next)
            yield from ((name, line) for line in data.splitlines())
        if self._store.get(self._place.key(_segment(self._next + 1))) is not None and self._is_current():
            raise self._place.damaged(_segment(self._next), "it is missing")

    def _is_current(self) -> bool:
        """False for a reader without the lock, if a live run has written or compacted meanwhile."""
        found = self._store.read(self._place.key(LEDGER))
        unchanged = (found.tag if found else None) == self._tag
        return unchanged and self._store.get(self._place.key(_segment(self._next))) is None

    def claim(self) -> None:
        # The earlier holder did not finish, and may only be asleep. The number that it would write next is taken
        # here, and stays taken when the other segments are cleared away.
        if self._next > self._first:
            self._fences.add(self._next)
            self.append(b'{"fence":true}\n', durable=True)
        else:
            self.append(b"{}\n", durable=True)

    def append(self, line: bytes, durable: bool) -> None:
        """Lines that arrive while a segment is on its way share the next one."""
        with self._queue:
            self._waiting.append(line)
        with self._writer:
            with self._queue:
                lines, self._waiting = self._waiting, []
            was_failed, self._failed = self._failed, True
            if was_failed or (lines and not self._create(lines)):
                raise self._overtaken()
            self._failed = False
        if durable:
            self._check()

    def _create(self, lines: list[bytes]) -> bool:
        data = b"".join([*lines, orjson.dumps({"writer": secrets.token_hex(8)}), b"\n"])
        created = self._store.swap(self._place.key(_segment(self._next)), data, None) is not None
        self._next += created
        return created

    def compact(self, snapshot: Snapshot) -> None:
        self._check()
        content = io.BytesIO()
        snapshot(content, {"next_segment": self._next})
        tag = None if self._failed else self._store.swap(self._place.key(LEDGER), content.getvalue(), self._tag)
        if tag is None:
            raise self._overtaken()
        spent = [number for number in range(self._first, self._next) if number not in self._fences]
        self._tag, self._first = tag, self._next
        self._store.delete_all([self._place.key(_segment(number)) for number in spent])

    def close(self) -> None:
        """Nothing stays open between two writes."""

    def _overtaken(self) -> FatalRunError:
        problem = f"could not write {self._place.url(_segment(self._next))}, so this run sends nothing more"
        return FatalRunError(problem, "Another run may have taken over the lock. Run again once it has ended.")


def _segment(number: int) -> str:
    return f"ledger/{number:012d}.jsonl"
