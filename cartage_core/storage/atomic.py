"""Replace a file all at once, or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

_BUFFER = 2**17
_WRITTEN_OUT = 8 * 2**20


class Replacement:
    """A file written beside `path` that takes its place on `commit`. As a context manager it yields the stream."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
        self.stream: BinaryIO = self.partial.open("x+b", _BUFFER)

    def commit(self) -> None:
        self.stream.flush()
        os.fsync(self.stream.fileno())
        self.stream.close()
        if self.path.exists():
            shutil.copymode(self.path, self.partial)
        self.partial.replace(self.path)
        sync_folder(self.path.parent)

    def discard(self) -> None:
        self.partial.unlink(missing_ok=True)
        self.stream.close()

    def __enter__(self) -> BinaryIO:
        return self.stream

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                self.commit()
        finally:
            self.discard()


def start_writing_out(stream: IO[bytes], start: int) -> int:
    """Have the disk take a long file from `start` on, so that `commit` finds little to wait for. Returns how far."""
    size = os.fstat(stream.fileno()).st_size
    if sys.platform != "linux" or size - start < _WRITTEN_OUT:
        return start
    os.posix_fadvise(stream.fileno(), start, size - start, os.POSIX_FADV_DONTNEED)
    return size


def partials_in(folder: Path, pattern: str) -> Iterator[Path]:
    """The replacements of the files that match `pattern`: those being written, and those of killed runs."""
    return folder.glob(f"{pattern}.{'[0-9a-f]' * 8}.partial")


def sync_folder(folder: Path) -> None:
    """Make a new or renamed entry of `folder` survive a power cut. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
