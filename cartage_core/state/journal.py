"""The ledger's bytes: a snapshot, and after it whatever runs have appended. Each line is one JSON object."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import IO, Any, Protocol

LEDGER = "ledger.jsonl"

Snapshot = Callable[[IO[bytes], dict[str, Any]], None]
"""Writes the whole ledger, with some more keys in its first line."""


class JournalFile(Protocol):
    def lines(self) -> Iterator[tuple[str, bytes]]:
        """Each whole line, with the name of its file. Nothing if there is no ledger."""

    def append(self, line: bytes, durable: bool) -> None:
        """Thread-safe. Every line outlives the process; a `durable` one outlives the machine."""

    def claim(self) -> None:
        """After reading and before the first write: shut out any earlier holder that is still alive."""

    def compact(self, snapshot: Snapshot) -> None: ...

    def close(self) -> None: ...
