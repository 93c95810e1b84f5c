"""Work ahead on a thread. Reading, checking and writing columns mostly run outside the interpreter, so they overlap."""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def ahead(items: Generator[T], work: Callable[[T], U]) -> Generator[U]:
    """What `work` makes of each item, in order. The next is fetched and worked on while the caller has this one."""
    results = (work(item) for item in items)  # with `map`, a stray StopIteration would pass for the end
    with closing(items), ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, results, None)
        while (result := coming.result()) is not None:
            coming = thread.submit(next, results, None)
            yield result
