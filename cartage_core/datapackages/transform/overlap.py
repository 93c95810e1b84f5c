"""Read and write on threads of their own. Parsing and compressing release the GIL, so they run beside the checks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def pump(items: Iterator[A], change: Callable[[A], B], write: Callable[[B], None]) -> None:
    """`write(change(item))` for each item in order, with one item read ahead and one being written."""
    with ThreadPoolExecutor(2) as threads:
        reading = threads.submit(next, items, None)
        writing: Future[None] = threads.submit(lambda: None)
        while (item := reading.result()) is not None:
            reading = threads.submit(next, items, None)
            changed = change(item)
            writing.result()
            writing = threads.submit(write, changed)
        writing.result()
