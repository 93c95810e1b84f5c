"""The ledger in a folder: the snapshot and the appended lines are one file."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Iterator

from cartage_core.errors import FatalRunError
from cartage_core.state.journal import LEDGER, Snapshot
from cartage_core.state.place import Place
from cartage_core.storage.atomic import Replacement
from cartage_core.storage.local import LocalStore


class FileJournal:
    def __init__(self, place: Place, store: LocalStore) -> None:
        self._path = store.base / place.key(LEDGER)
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
