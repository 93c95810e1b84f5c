"""The ledger's bytes: a snapshot, and after it whatever runs have appended. Each line is one JSON object."""

from __future__ import annotations

import io
import os
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from typing import IO, Any, Protocol

import orjson

from cartage_core.errors import FatalRunError
from cartage_core.state.folder import StateFolder
from cartage_core.state.lock import LockCheck
from cartage_core.storage.atomic import Replacement

LEDGER = "ledger.jsonl"
LEDGER_VERSION = 2

Snapshot = Callable[[IO[bytes], dict[str, Any]], None]
"""Writes the whole ledger, with some more keys in its first line."""


class Log(Protocol):
    """Where a ledger's lines are kept."""

    def lines(self) -> Iterator[tuple[str, bytes]]:
        """Each whole line, with the name of its file. Nothing if there is no ledger."""

    def append(self, line: bytes, durable: bool) -> None:
        """Thread-safe. Every line outlives the process; a `durable` one outlives the machine."""

    def claim(self) -> None:
        """After reading and before the first write: shut out any earlier holder that is still alive."""

    def compact(self, snapshot: Snapshot) -> None: ...

    def close(self) -> None: ...


def open_log(folder: StateFolder, check: LockCheck) -> Log:
    return FileLog(folder) if folder.store.capabilities.local else SegmentLog(folder, check)


def is_part_of_the_log(name: str) -> bool:
    """Of a file in a state folder."""
    return name == LEDGER or name.startswith("ledger/")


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

    def claim(self) -> None: ...

    def compact(self, snapshot: Snapshot) -> None: ...

    def close(self) -> None: ...


class FileLog:
    """In a local folder, the snapshot and the appended lines are one file."""

    def __init__(self, folder: StateFolder) -> None:
        self._path = folder.store.path(folder.key(LEDGER))
        self._whole = 0
        self._file: io.FileIO | None = None
        self._mutex = threading.Lock()
        self._broken = False

    def lines(self) -> Iterator[tuple[str, bytes]]:
        if self._path.exists():
            with self._path.open("rb") as file:
                yield LEDGER, file.readline()
                self._whole = file.tell()
                # A last line without its end was being written when the run died, so nothing was done on its word.
                while (line := file.readline()).endswith(b"\n"):
                    self._whole += len(line)
                    yield LEDGER, line

    def claim(self) -> None:
        if self._path.exists():
            os.truncate(self._path, self._whole)

    def append(self, line: bytes, durable: bool) -> None:
        with self._mutex:
            self._file = file = self._file or self._path.open("ab", buffering=0)
            was_broken, self._broken = self._broken, True
            if was_broken or file.write(line) != len(line):
                raise FatalRunError(f"cannot write to {self._path}", "Is the disk full?")
            self._broken = False
        if durable:
            os.fsync(file.fileno())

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

    So of two writers only one gets each number.
    """

    def __init__(self, folder: StateFolder, check: LockCheck) -> None:
        self._folder, self._store, self._check = folder, folder.store, check
        self._tag: str | None = None
        self._first = self._next = 1
        self._fences: set[int] = set()
        self._waiting: list[bytes] = []
        self._queue, self._writer = threading.Lock(), threading.Lock()
        self._failed = False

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
        created = self._store.swap(self._folder.key(_segment(self._next)), data, None) is not None
        self._next += created
        return created

    def compact(self, snapshot: Snapshot) -> None:
        self._check()
        content = io.BytesIO()
        snapshot(content, {"next_segment": self._next})
        tag = None if self._failed else self._store.swap(self._folder.key(LEDGER), content.getvalue(), self._tag)
        if tag is None:
            raise self._overtaken()
        spent = [number for number in range(self._first, self._next) if number not in self._fences]
        self._tag, self._first = tag, self._next
        self._store.delete_all([self._folder.key(_segment(number)) for number in spent])

    def close(self) -> None:
        """Nothing stays open between two writes."""

    def _overtaken(self) -> FatalRunError:
        problem = f"could not write {self._folder.url(_segment(self._next))}, so this run sends nothing more"
        return FatalRunError(
            problem, "Another run may have taken over the lock. Run again once it has ended.", code="lock_lost"
        )


def _segment(number: int) -> str:
    return f"ledger/{number:012d}.jsonl"
