"""Replace several files, or none, and clear away what killed runs left behind."""

from __future__ import annotations

import glob
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from cartage_core.storage.atomic import Replacement, partials_in


class Staging(ExitStack):
    """New files that wait beside the old ones. Without a `commit`, nothing has changed when its block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: dict[Path, Replacement] = {}
        self._backups = self.enter_context(ExitStack())
        self._undo = self.enter_context(ExitStack())

    def stage(self, path: Path, pattern: str | None = None) -> Replacement:
        """An empty file that is to replace `path`. Staging a path again starts it afresh.

        `pattern` matches the names that other runs give this file, if they differ.
        """
        if path in self._waiting:
            self._waiting[path].discard()
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked_folder(path.parent):  # else a new file could be swept before its run has locked it
            for stale in partials_in(path.parent, pattern or glob.escape(path.name)):
                _remove_if_abandoned(stale)
            self._waiting[path] = replacement = Replacement(path)
            self.callback(replacement.discard)
            _lock(replacement.stream.fileno(), wait=True)
        return replacement

    def file_of(self, path: Path) -> Path:
        """Where the newest content for `path` can be read."""
        if path not in self._waiting:
            return path
        self._waiting[path].stream.flush()
        return self._waiting[path].partial

    def expose(self, at_risk: Callable[[], Iterable[Path]]) -> None:
        """Get ready for commands that work in place: they see the staged files, and it can all be taken back.

        `at_risk` lists the files that the commands may write. It is asked again afterwards.
        """
        exposed = list(self._waiting)
        existing = {path for path in (*exposed, *at_risk()) if path.is_file()}

        def remove_new_files() -> None:
            for path in filter(Path.is_file, {*exposed, *at_risk()} - existing):
                path.unlink()

        self._undo.callback(remove_new_files)
        for path in existing:
            backup = Replacement(path)
            self._backups.callback(backup.discard)
            shutil.copy2(path, backup.partial)
            self._undo.callback(backup.commit)
        self._move_into_place()

    def commit(self) -> None:
        self._move_into_place()
        self._undo.pop_all()

    def _move_into_place(self) -> None:
        for replacement in self._waiting.values():  # a full disk shows before the first file is replaced
            replacement.stream.flush()
        for path, replacement in self._waiting.items():
            with _locked_folder(path.parent):  # the file is closed, and so unlocked, just before it is renamed
                replacement.commit()
        self._waiting.clear()


@contextmanager
def replacing(path: Path, pattern: str) -> Iterator[tuple[IO[bytes], Path]]:
    """A stream that replaces `path` if the block succeeds, and a folder for temporary files."""
    with Staging() as staging:
        staged = staging.stage(path, pattern)
        scratch = _scratch_of(staged.partial)
        scratch.mkdir()
        try:
            yield staged.stream, scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        staging.commit()


def _scratch_of(partial: Path) -> Path:
    return partial.with_suffix(".tmp")


def _remove_if_abandoned(partial: Path) -> None:
    """A lock ends with its process. Windows has no such lock, but refuses to delete an open file."""
    with suppress(OSError):
        with partial.open("rb") as stream:
            if not _lock(stream.fileno(), wait=False) and sys.platform != "win32":
                return
        partial.unlink()
        shutil.rmtree(_scratch_of(partial))


@contextmanager
def _locked_folder(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _lock(descriptor, wait=True)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int, *, wait: bool) -> bool:
    """False if another holds the lock, or the file system has none."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    return True
