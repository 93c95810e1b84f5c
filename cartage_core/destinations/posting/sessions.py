"""Posting on several sessions at once, with the units of one key kept in order."""

from __future__ import annotations

import queue
import threading
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence

from cartage_core.destinations.sap.poster import BapiPoster, Unit
from cartage_core.interrupts import hear_interrupts

Keyed = tuple[Unit, Collection[Hashable]]
"""A unit, and the keys that it touches."""

_QUEUED_CALLS = 64
"""How far the reader runs ahead of a session. It lets other keys overtake a long run of one."""


class _Lane:
    def __init__(self, poster: BapiPoster) -> None:
        self.poster = poster
        self.units: queue.SimpleQueue[Keyed | None] = queue.SimpleQueue()
        self.calls = 0
        self.keys: Counter[Hashable] = Counter()
        self.done = threading.Event()


class Sessions:
    """Even one session has a thread of its own: an interrupt then lands here, never between intent and outcome."""

    def __init__(self, posters: Sequence[BapiPoster], stop: threading.Event) -> None:
        self._lanes = [_Lane(poster) for poster in posters]
        self._stop = stop
        self._changed = threading.Condition()
        self._failures: list[BaseException] = []

    def post(self, units: Iterable[Keyed]) -> None:
        """After a failure or an interrupt, units that have begun are finished, and the others are not sent."""
        hear_interrupts()
        for lane in self._lanes:
            threading.Thread(target=self._work, args=[lane], name="cartage-sap", daemon=True).start()
        try:
            for unit, keys in units:
                if not self._assign(unit, keys):
                    break
            self._drain()
        except BaseException:
            self._stop.set()
            self._drain()
            raise
        if self._failures:
            raise self._failures[0]

    def _drain(self) -> None:
        for lane in self._lanes:
            lane.units.put(None)
        for lane in self._lanes:
            lane.done.wait()

    def _assign(self, unit: Unit, keys: Collection[Hashable]) -> bool:
        with self._changed:
            while not self._stop.is_set():
                holders = [lane for lane in self._lanes if not lane.keys.keys().isdisjoint(keys)]
                lane = min(holders or self._lanes, key=lambda lane: lane.calls)
                if len(holders) <= 1 and lane.calls < _QUEUED_CALLS:
                    lane.calls += len(unit)
                    lane.keys.update(keys)
                    lane.units.put((unit, keys))
                    return True
                self._changed.wait()
        return False

    def _work(self, lane: _Lane) -> None:
        try:
            for unit, keys in iter(lane.units.get, None):
                lane.poster.post(unit)
                with self._changed:
                    lane.calls -= len(unit)
                    lane.keys -= Counter(keys)
                    self._changed.notify()
        except BaseException as failure:
            with self._changed:
                self._failures.append(failure)
                self._stop.set()
                self._changed.notify()
        finally:
            lane.poster.close()
            lane.done.set()
