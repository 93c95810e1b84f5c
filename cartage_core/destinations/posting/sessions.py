"""Documents cut into bundles of calls, and posted on several sessions at once with those of one key kept in order."""

from __future__ import annotations

import queue
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from cartage_core.contracts.posting import Document, Journal, Outcome
from cartage_core.interrupts import hear_interrupts
from cartage_core.records import Record, in_chunks


class Unfit(Exception):
    """A document that cannot be sent as it is. `cause` leaves out what is particular to it."""

    def __init__(self, message: str, cause: str, details: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.cause, self.details = cause, list(details)


class Call(NamedTuple):
    """A document, and the payload that posts it."""

    document: Document
    payload: Any


@dataclass(slots=True)
class Bundle:
    """Calls that one session sends together. `rejected` are never sent, and come along to keep their turn."""

    calls: list[Call]
    rejected: list[Outcome]

    def __len__(self) -> int:
        return len(self.calls) + len(self.rejected)


def bundles(documents: Iterable[Document], size: int, build: Callable[[list[Record]], Any]) -> Iterator[Bundle]:
    """Bundles of `size` documents. `build` makes a document's payload from its records, or raises Unfit."""
    for chunk in in_chunks(documents, size):
        bundle = Bundle([], [])
        for document in chunk:
            try:
                bundle.calls.append(Call(document, build(document.records)))
            except Unfit as problem:
                unfit = Outcome(document, "rejected", str(problem), problem.cause, problem.details, code="unfit")
                bundle.rejected.append(unfit)
        yield bundle


def rehearse(built: Iterable[Bundle], journal: Journal) -> None:
    """A dry run: every document whose payload could be built passes, and nothing is sent."""
    for bundle in built:
        journal.settle(bundle.rejected + [Outcome(call.document, "rehearsed") for call in bundle.calls])


_QUEUED_CALLS = 64
"""How far the reader runs ahead of a session. It lets other keys overtake a long run of one."""
_REFILL = 16
"""How many calls end before the reader is woken. To wake it is costly, and while it works it holds the sessions up."""
_LONGEST_WAIT = 60


class Poster(Protocol):
    """One session's side of a posting destination. It is used by one thread, and connects when it first has to."""

    def post(self, calls: list[Call]) -> None:
        """Settle each call in the journal, or raise. Begin no new attempt once the sessions' `stop` is set."""

    def close(self) -> None:
        """Never raises."""


@dataclass
class BackOff:
    """The waits between the attempts at one thing. They double from `first` seconds, up to a minute."""

    first: float
    retries: int
    stop: threading.Event
    waited: int = 0

    @property
    def may_retry(self) -> bool:
        return self.waited < self.retries

    def wait(self, at_least: float = 0) -> None:
        """Returns early once `stop` is set."""
        self.stop.wait(max(min(self.first * 2**self.waited, _LONGEST_WAIT), at_least))
        self.waited += 1


class _Lane:
    def __init__(self, poster: Poster) -> None:
        self.poster = poster
        self.waiting: queue.SimpleQueue[tuple[Bundle, set[Hashable]] | None] = queue.SimpleQueue()
        self.calls = 0
        self.keys: Counter[Hashable] = Counter()
        self.done = threading.Event()


class Sessions:
    """Parallel sessions, each with a poster on a thread of its own. `post` is called once.

    Even a single session has a thread: an interrupt then lands here, never between an intent and its outcome.
    `new_poster` is given the event that says to stop. `object_of` names what a payload locks in the system, if
    anything: calls about one object keep their order, as documents with one key do.
    """

    def __init__(
        self,
        count: int,
        new_poster: Callable[[threading.Event], Poster],
        journal: Journal,
        object_of: Callable[[Any], Hashable] = lambda payload: None,
    ) -> None:
        self._stop = threading.Event()
        self._lanes = [_Lane(new_poster(self._stop)) for _ in range(count)]
        self._journal, self._object_of = journal, object_of
        self._changed = threading.Condition()
        self._failures: list[BaseException] = []
        self._room = 0  # calls that have ended since the reader began to wait
        self._awaits_key = False  # the reader waits for certain sessions, while the others may run dry

    def post(self, bundles: Iterable[Bundle]) -> None:
        """After a failure or an interrupt, bundles that have begun are finished, and the others are not sent."""
        hear_interrupts()
        for lane in self._lanes:
            threading.Thread(target=self._work, args=[lane], name="cartage-session", daemon=True).start()
        try:
            for bundle in bundles:
                if not self._assign(bundle):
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
            lane.waiting.put(None)
        for lane in self._lanes:
            lane.done.wait()

    def _assign(self, bundle: Bundle) -> bool:
        keys = {key for call in bundle.calls for key in (call.document.key, self._object_of(call.payload)) if key}
        with self._changed:
            while not self._stop.is_set():
                holders = [lane for lane in self._lanes if not lane.keys.keys().isdisjoint(keys)]
                lane = min(holders or self._lanes, key=lambda lane: lane.calls)
                if len(holders) <= 1 and lane.calls < _QUEUED_CALLS:
                    lane.calls += len(bundle)
                    lane.keys.update(keys)
                    lane.waiting.put((bundle, keys))
                    return True
                self._room, self._awaits_key = 0, bool(holders)
                self._changed.wait()
        return False

    def _work(self, lane: _Lane) -> None:
        try:
            for bundle, keys in iter(lane.waiting.get, None):
                if bundle.rejected:
                    self._journal.settle(bundle.rejected)
                if bundle.calls and not self._stop.is_set():
                    self._journal.check_brake()
                    lane.poster.post(bundle.calls)
                with self._changed:
                    lane.calls -= len(bundle)
                    for key in keys:
                        lane.keys[key] -= 1
                        if not lane.keys[key]:
                            del lane.keys[key]
                    self._room += len(bundle)
                    if self._room >= _REFILL or self._awaits_key:
                        self._changed.notify()
        except BaseException as failure:
            with self._changed:
                self._failures.append(failure)
                self._stop.set()
                self._changed.notify()
        finally:
            lane.poster.close()
            lane.done.set()
