"""How much of some table files has been read."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path

from cartage_core.records import Batch
from cartage_core.tables.file import split_name
from cartage_core.tables.formats import FORMATS

_SMALL = 0.05
"""A file with no more than this share of all bytes need not be looked into."""


class ReadShare:
    """The progress of one pass over local `files`, which are given by name and in order.

    `see` costs next to nothing. The files are measured only when someone asks for the `share`.
    """

    def __init__(self, files: Mapping[str, Path | str]) -> None:
        self.rows = 0
        self._files = files
        self._place: tuple[str, str | None, int] | None = None  # a file, its format, and the last line that was read
        self._lines: dict[str, int] = {}

    def see(self, batch: Batch) -> None:
        origin = batch.origin
        self.rows += len(batch) + len(batch.faults)
        if origin.file and origin.lines:
            self._place = origin.file, origin.format, origin.lines[-1]

    def share(self) -> float | None:
        """Of their bytes. None within a large workbook or archive, whose length in rows nothing tells."""
        if self._place is None or self._place[0] not in self._files:
            return None
        name, format, line = self._place
        try:
            start, size = self._spans[name]
            if size <= _SMALL:
                return start
            if format not in FORMATS or not FORMATS[format].has_lines or split_name(name)[1]:
                return None
            lines = self._lines_of(name)
        except OSError:  # the reader says what is wrong with it
            return None
        return start + size * line / lines if line <= lines else None

    @cached_property
    def _spans(self) -> dict[str, tuple[float, float]]:
        """The share of the bytes that come before each file, and its own."""
        sizes = [Path(path).stat().st_size for path in self._files.values()]
        total, starts = sum(sizes) or 1, accumulate(sizes, initial=0)
        return {name: (at / total, size / total) for name, at, size in zip(self._files, starts, sizes, strict=False)}

    def _lines_of(self, name: str) -> int:
        if name not in self._lines:
            lines, block = 0, b""
            with Path(self._files[name]).open("rb") as file:
                for block in iter(partial(file.read, 2**20), b""):
                    lines += block.count(b"\n")
            self._lines[name] = lines + (0 if block.endswith(b"\n") else 1)
        return self._lines[name]
