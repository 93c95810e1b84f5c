"""Read on a thread of its own. Reading and what follows it both mostly run outside the interpreter, so they overlap."""

from __future__ import annotations

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from cartage_core.records import Batch


def ahead(batches: Generator[Batch]) -> Generator[Batch]:
    """The next batch is read while the caller works on this one."""
    with closing(batches), ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
