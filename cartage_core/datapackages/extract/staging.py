"""Keep a resource's old files until the new ones are complete and valid."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO, Protocol

from cartage_core.storage.atomic import Replacement


class Staging(Protocol):
    def candidate(self, path: Path) -> Path:
        """Where the new content of `path` can be read."""

    def keep(self) -> None: ...

    def close(self) -> None:
        """Without `keep`, the old files are in place afterwards."""


class Downloads:
    """For files that we write: they wait beside the old ones."""

    def __init__(self) -> None:
        self._files: dict[Path, Replacement] = {}

    def open(self, path: Path) -> BinaryIO:
        """An empty stream. Opening a path again starts it afresh."""
        if path in self._files:
            self._files[path].discard()
        self._files[path] = Replacement(path)
        return self._files[path].stream

    def candidate(self, path: Path) -> Path:
        self._files[path].stream.flush()
        return self._files[path].partial

    def keep(self) -> None:
        for file in self._files.values():
            file.commit()

    def close(self) -> None:
        for file in self._files.values():
            file.discard()


class Backups:
    """For files that a command writes in place: copies of the old ones wait beside them."""

    def __init__(self) -> None:
        self._copies: list[Replacement] = []
        self._new: list[Path] = []

    def save(self, path: Path) -> None:
        if path.is_file():
            self._copies.append(Replacement.backup_of(path))
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._new.append(path)

    def candidate(self, path: Path) -> Path:
        return path

    def keep(self) -> None:
        self._new.clear()
        while self._copies:
            self._copies.pop().discard()

    def close(self) -> None:
        while self._copies:
            self._copies.pop().commit()
        for path in filter(Path.is_file, self._new):  # a later transform would take half a file for a whole one
            path.unlink()
