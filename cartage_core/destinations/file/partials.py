"""The file that a run writes before it publishes, and those that killed runs left behind."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from cartage_core.storage.atomic import Replacement, partials_in


@contextmanager
def replacing(path: Path, pattern: str) -> Iterator[tuple[IO[bytes], Path]]:
    """A stream that replaces `path` if the block succeeds, and a folder for temporary files.

    `pattern` matches the names that other runs give their output in the same folder.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with _locked_folder(path.parent):  # else a new file could be swept before its run has locked it
        for stale in partials_in(path.parent, pattern):
            _remove_if_abandoned(stale)
        replacement = Replacement(path)
        _lock(replacement.stream.fileno(), wait=True)
    # The stream is closed just before it is renamed, so a second descriptor has to keep the lock.
    held = os.dup(replacement.stream.fileno()) if sys.platform != "win32" else None
    scratch = _scratch_of(replacement.partial)
    try:
        with replacement as stream:
            scratch.mkdir()
            try:
                yield stream, scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    finally:
        if held is not None:
            os.close(held)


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
