"""Batches cut at multiples of `batch_size`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cartage_core.records import Batch


def aligned(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Cut only at multiples of `size`, so that where the reader's chunks end has no bearing on any result."""
    rest: Batch | None = None
    for batch in batches:
        if rest is not None and _can_join(rest, batch):
            batch = _joined(rest, batch)
        elif rest is not None:
            yield rest
        whole = len(batch) - len(batch) % size
        rest = _part(batch, slice(whole, None)) if 0 < whole < len(batch) else None
        if whole == 0:
            rest = batch
        else:
            yield batch if rest is None else _part(batch, slice(whole), with_faults=True)
    if rest is not None:
        yield rest


def small(batches: Iterable[Batch], size: int, most: int) -> Iterator[Batch]:
    """For steps that turn every row into a dict: the largest multiple of `size` within `most` rows, or else `size`."""
    rows = max(most // size, 1) * size
    for batch in batches:
        for start in range(0, len(batch) or 1, rows):
            yield _part(batch, slice(start, start + rows), with_faults=start == 0)


def _can_join(first: Batch, second: Batch) -> bool:
    if first.is_columnar != second.is_columnar or len(first.faults) > 1000:
        return False
    return not first.is_columnar or first.frame.schema == second.frame.schema


def _joined(first: Batch, second: Batch) -> Batch:
    early, late = first.origin.lines or range(0), second.origin.lines or range(0)
    adjacent = isinstance(early, range) and isinstance(late, range) and early.stop == late.start
    lines = range(early[0], late[-1] + 1) if adjacent and early and late else [*early, *late]
    one, other = first.origin.data, second.origin.data
    data = [*one, *other] if isinstance(one, list) or isinstance(other, list) else one.vstack(other)
    return first.origin.batch(data, lines, first.faults + second.faults)


def _part(batch: Batch, rows: slice, *, with_faults: bool = False) -> Batch:
    origin = batch.origin
    return origin.batch(origin.data[rows], origin.lines and origin.lines[rows], batch.faults if with_faults else [])
