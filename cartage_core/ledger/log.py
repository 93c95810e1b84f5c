"""The ledger's bytes: a snapshot, and after it whatever runs have appended. Each line is one JSON object."""

from __future__ import annotations

import hashlib
import io
import os
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import IO, Any, Protocol

import orjson

from cartage_core.errors import CartageError, FatalRunError
from cartage_core.ledger.index import PREFIX
from cartage_core.state.folder import StateFolder
from cartage_core.state.lock import LockCheck
from cartage_core.storage.atomic import Replacement

LEDGER = "ledger.jsonl"
LEDGER_VERSION = 2

_RIDE_SECONDS = 5.0
"""On a shared store, how long a line that need not be durable waits for one that must be."""
_COMPANY, _COMPANY_SECONDS = 4, 0.05
"""How many sessions a segment waits for at most, and for how long."""
_BUSY_SECONDS = 1.0

Snapshot = Callable[[IO[bytes], dict[str, Any]], None]
"""Writes the whole ledger, with some more keys in its first line."""


class Log(Protocol):
    """Where a ledger's lines are kept."""

    def lines(self) -> Iterator[tuple[str, bytes]]:
        """Each whole line, with the name of its file. Nothing if there is no ledger."""

    def append(self, line: bytes, durable: bool) -> None:
        """Thread-safe. A `durable` line outlives the machine, with all before it. A crash may lose later ones."""

    def flush(self) -> None:
        """Make every line durable."""

    def claim(self) -> None:
        """After reading and before the first write: shut out any earlier holder that is still alive."""

    def compact(self, snapshot: Snapshot) -> None: ...

    def close(self) -> None: ...


def open_log(folder: StateFolder, check: LockCheck) -> Log:
    return FileLog(folder) if folder.store.capabilities.local else SegmentLog(folder, check)


def is_part_of_the_log(name: str) -> bool:
    """Of a file in a state folder."""
    return name == LEDGER or name.startswith(("ledger/", PREFIX))


def replace_log(folder: StateFolder, check: LockCheck, snapshot: IO[bytes]) -> None:
    """Put a whole ledger in the place of the stored one, all at once."""

    def copy(file: IO[bytes], more: dict[str, Any]) -> None:
        snapshot.seek(0)
        file.write(orjson.dumps(orjson.loads(snapshot.readline()) | more) + b"\n")
        shutil.copyfileobj(snapshot, file)

    with closing(open_log(folder, check)) as log:
        if sum(1 for _ in log.lines()):
            log.claim()
        log.compact(copy)


class NoLog:
    """For a ledger that is stored only afterwards, as a whole."""

    def lines(self) -> Iterator[tuple[str, bytes]]:
        return iter(())

    def append(self, line: bytes, durable: bool) -> None: ...

    def flush(self) -> None: ...

    def claim(self) -> None: ...

    def compact(self, snapshot: Snapshot) -> None: ...

    def close(self) -> None: ...


class FileLog:
    """In a local folder, the snapshot and the appended lines are one file."""

    def __init__(self, folder: StateFolder) -> None:
        self._path = folder.store.path(folder.key(LEDGER))
        self._whole = 0
        self._reading: IO[bytes] | None = None
        self.position = ""  # once `lines` has ended: where, and a hash of the last bytes before that
        self._file: io.FileIO | None = None
        self._mutex, self._syncing = threading.Lock(), threading.Lock()
        self._written = self._synced = 0  # lines
        self._broken = False

    def lines(self) -> Iterator[tuple[str, bytes]]:
        if self._path.exists():
            with self._path.open("rb") as file:
                self._reading = file
                yield LEDGER, file.readline()
                self._whole = file.tell()
                # A last line without its end was being written when the run died, so nothing was done on its word.
                while (line := file.readline()).endswith(b"\n"):
                    self._whole += len(line)
                    yield LEDGER, line
                self.position = _position(file, self._whole)

    def skip_to(self, position: str) -> bool:
        """After the first of `lines`: go on from an earlier `position`, if the log is still the same up to there."""
        assert self._reading is not None
        start = self._reading.tell()
        if _position(self._reading, int(position.partition(":")[0])) == position:
            return True
        self._reading.seek(start)
        return False

    def claim(self) -> None:
        if self._path.exists():
            os.truncate(self._path, self._whole)

    def append(self, line: bytes, durable: bool) -> None:
        with self._mutex:
            self._file = file = self._file or self._path.open("ab", buffering=0)
            with self._unbroken():
                if file.write(line) != len(line):
                    raise self._unwritable()
            self._written += 1
        if durable:
            self.flush()

    def flush(self) -> None:
        """Sessions that wait here while the disk is busy share the next sync."""
        wanted = self._written
        with self._syncing:
            if self._file and self._synced < wanted:
                written = self._written
                with self._unbroken():
                    os.fsync(self._file.fileno())
                self._synced = written

    @contextmanager
    def _unbroken(self) -> Iterator[None]:
        """Nothing may follow half a line, nor a failed sync: the system reports that once, and drops the bytes."""
        if self._broken:
            raise self._unwritable()
        try:
            yield
        except BaseException:
            self._broken = True
            raise

    def _unwritable(self) -> FatalRunError:
        return FatalRunError(f"cannot write to {self._path}", "Is the disk full?")

    def compact(self, snapshot: Snapshot) -> None:
        self.close()
        with Replacement(self._path) as file:
            snapshot(file, {})
            self._whole = file.tell()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


class SegmentLog:
    """On a shared store, the appended lines are numbered objects that can be created only once.

    So of two writers only one gets each number. Each object costs a request, so lines travel together: an outcome
    with the next intent, and the intents of several sessions with each other. Their order is kept, so a session's
    intent is never stored without its last outcome.
    """

    def __init__(self, folder: StateFolder, check: LockCheck) -> None:
        self._folder, self._store, self._check = folder, folder.store, check
        self._tag: str | None = None
        self._first = self._next = 1
        self._fences: set[int] = set()
        self._waiting: list[bytes] = []
        self._appended = self._stored = 0  # lines
        self._sessions: dict[int, tuple[int, float]] = {}  # by thread: the last line that it waited for, and when
        self._changed = threading.Condition(threading.Lock())
        self._timer: threading.Timer | None = None
        self._is_writing = self._failed = False

    def lines(self) -> Iterator[tuple[str, bytes]]:
        if (found := self._store.read(self._folder.key(LEDGER))) is not None:
            self._tag, snapshot = found.tag, io.BytesIO(found.data)
            yield LEDGER, (header := snapshot.readline())
            self._first = self._folder.parse(LEDGER, header, LEDGER_VERSION).get("next_segment", 1)
            yield from ((LEDGER, line) for line in snapshot)
        for number in count(self._first):
            self._next, name = number, _segment(number)
            if (data := self._store.get(self._folder.key(name))) is None:
                break
            if not data.endswith(b"}\n") or b'"writer"' not in data.splitlines()[-1]:
                raise self._folder.damaged(name, "it is cut short")
            if b'"fence"' in data.splitlines()[0]:
                self._fences.add(self._next)
            yield from ((name, line) for line in data.splitlines())
        if self._store.get(self._folder.key(_segment(self._next + 1))) is not None and self._is_current():
            raise self._folder.damaged(_segment(self._next), "it is missing")

    def _is_current(self) -> bool:
        """False for a reader without the lock, if a live run has written or compacted meanwhile."""
        found = self._store.read(self._folder.key(LEDGER))
        unchanged = (found.tag if found else None) == self._tag
        return unchanged and self._store.get(self._folder.key(_segment(self._next))) is None

    def claim(self) -> None:
        # The earlier holder did not finish, and may only be asleep. The number that it would write next is taken
        # here, and stays taken when the other segments are cleared away.
        if self._next > self._first:
            self._fences.add(self._next)
            self.append(b'{"fence":true}\n', durable=True)
        else:
            self.append(b"{}\n", durable=True)

    def append(self, line: bytes, durable: bool) -> None:
        with self._changed:
            if self._failed:
                raise self._overtaken()
            self._waiting.append(line)
            self._appended += 1
            if durable:
                self._store_waiting(self._await_company())
            elif self._timer is None:
                self._timer = threading.Timer(_RIDE_SECONDS, self._flush_unasked)
                self._timer.daemon = True
                self._timer.start()
        if durable:
            self._check()

    def flush(self) -> None:
        with self._changed:
            self._store_waiting(self._appended)

    def _flush_unasked(self) -> None:
        """A failure is remembered, and raised by the next write."""
        with suppress(Exception):
            self.flush()

    def _await_company(self) -> int:
        """Wait a moment until half of the busy sessions are here. Returns the number of this session's line."""
        line, now = self._appended, time.monotonic()
        self._sessions = {one: last for one, last in self._sessions.items() if now - last[1] < _BUSY_SECONDS}
        self._sessions[threading.get_ident()] = line, now
        wanted = min(len(self._sessions) // 2, _COMPANY)

        def is_ready() -> bool:
            taken = self._appended - len(self._waiting)
            return line <= taken or sum(last > taken for last, _ in self._sessions.values()) >= wanted

        self._changed.wait_for(is_ready, _COMPANY_SECONDS)
        return line

    def _store_waiting(self, line: int) -> None:
        """Return once that line is stored, by this thread or another. The caller holds `_changed`."""
        self._changed.wait_for(lambda: self._stored >= line or not self._is_writing)
        if self._stored < line and not self._failed:
            lines, self._waiting, self._is_writing, created = self._waiting, [], True, False
            if self._timer:
                self._timer.cancel()
            self._timer = None
            self._changed.release()
            try:
                created = self._create(lines)
            finally:
                self._changed.acquire()
                self._stored += len(lines) if created else 0
                self._is_writing, self._failed = False, not created
                self._changed.notify_all()
        if self._stored < line:
            raise self._overtaken()

    def _create(self, lines: list[bytes]) -> bool:
        data = b"".join([*lines, orjson.dumps({"writer": secrets.token_hex(8)}), b"\n"])
        created = self._store.swap(self._folder.key(_segment(self._next)), data, None) is not None
        self._next += created
        return created

    def compact(self, snapshot: Snapshot) -> None:
        self._check()
        self.flush()
        content = io.BytesIO()
        snapshot(content, {"next_segment": self._next})
        tag = None if self._failed else self._store.swap(self._folder.key(LEDGER), content.getvalue(), self._tag)
        if tag is None:
            raise self._overtaken()
        spent = [number for number in range(self._first, self._next) if number not in self._fences]
        self._tag, self._first = tag, self._next
        self._store.delete_all([self._folder.key(_segment(number)) for number in spent])

    def close(self) -> None:
        with suppress(CartageError):  # whoever relies on a line has flushed it
            self.flush()

    def _overtaken(self) -> FatalRunError:
        problem = f"could not write {self._folder.url(_segment(self._next))}, so this run sends nothing more"
        return FatalRunError(
            problem, "Another run may have taken over the lock. Run again once it has ended.", code="lock_lost"
        )


def _position(file: IO[bytes], offset: int) -> str:
    start = file.seek(max(offset - 2**16, 0))
    return f"{offset}:{hashlib.sha256(file.read(offset - start)).hexdigest()}"


def _segment(number: int) -> str:
    return f"ledger/{number:012d}.jsonl"
