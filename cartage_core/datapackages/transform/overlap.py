"""Check and write on threads of their own. Each mostly runs outside the interpreter, so they overlap."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def pump(items: Iterator[A], change: Callable[[A], B], *takers: Callable[[A, B], None]) -> None:
    """Each taker gets every item and its change, in order, while the next is changed."""
    with ThreadPoolExecutor(len(takers)) as threads:
        taking: list[Future[None]] = []
        for item in items:
            changed = change(item)
            _wait(taking)
            taking = [threads.submit(take, item, changed) for take in takers]
        _wait(taking)


def _wait(futures: list[Future[None]]) -> None:
    for future in futures:
        future.result()
