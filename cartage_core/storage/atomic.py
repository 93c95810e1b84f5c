"""Replace a file all at once, or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


class Replacement:
    """A file written beside `path` that takes its place on `commit`. As a context manager it yields the stream."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
        self.stream: BinaryIO = self.partial.open("x+b")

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
