"""How far long work has come.

The core only says which phase begins. A host's `Watcher` looks at that phase from a thread of its own, so the work
pays nothing for each row, and what is shown keeps moving while a library is silent.
"""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from cartage_core.errors import CartageError
from cartage_core.results import RunResult

DELAY_VARIABLE = "CARTAGE_PROGRESS_DELAY"
_LOOK_SECONDS = 0.2
_RATE_SECONDS = 60
"""The rate and the time left follow from this much of the past."""


@dataclass(frozen=True, eq=False)
class Phase:
    """A stretch of work, which lasts until the next begins. Its functions are called from another thread."""

    name: str
    done: Callable[[], int] | None = None  # None where nothing can be counted
    total: int | None = None
    unit: str = "rows"
    share: Callable[[], float | None] = lambda: None  # of the work that is done, if that is known without a total
    result: RunResult | None = None  # the run's own, which it goes on updating


OnProgress = Callable[[Phase], None]


class Progress(NamedTuple):
    """A phase at one moment: a line of text, and the share that is done if that is known."""

    text: str
    share: float | None


class _Look(NamedTuple):
    at: float
    done: int
    share: float | None


class Watcher:
    """Shows the present phase, once the work has taken two seconds, and then `every` so many.

    A new phase is shown without waiting for that, once it has taken two seconds itself.
    """

    def __init__(self, show: Callable[[Progress], None], every: float, clock: Callable[[], float] = time.monotonic):
        self._show, self._every, self._clock, self._delay = show, every, clock, _delay()
        self._started = clock()
        self._present: tuple[Phase, float, deque[_Look]] | None = None
        self._shown: tuple[Phase, float] | None = None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="cartage-progress", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._thread.join()

    @property
    def phase(self) -> Phase | None:
        return self._present[0] if self._present else None

    def begin(self, phase: Phase) -> None:
        """For `Services.on_progress`."""
        self._present = phase, self._clock(), deque()

    def look(self) -> None:
        present, now = self._present, self._clock()
        if present is None or now - self._started < self._delay:
            return
        phase, began, looks = present
        if self._shown:
            is_news = phase is not self._shown[0] and now - began >= self._delay
            if not is_news and now - self._shown[1] < self._every:
                return
        done = phase.done() if phase.done else 0
        share = done / phase.total if phase.done and phase.total else phase.share()
        if not looks:
            looks.append(_Look(began, 0, 0))
        looks.append(_Look(now, done, share and min(share, 1)))
        while now - looks[1].at >= _RATE_SECONDS:
            looks.popleft()
        self._shown = phase, now
        self._show(Progress(_text(phase, now - began, looks[0], looks[-1]), looks[-1].share))

    def _watch(self) -> None:
        while not self._ended.wait(_LOOK_SECONDS):
            self.look()


def _delay() -> float:
    text = os.environ.get(DELAY_VARIABLE) or "2"
    try:
        return float(text)
    except ValueError:
        problem = f"{DELAY_VARIABLE} is '{text}', which is not a number of seconds"
        raise CartageError(problem, "Give a number, or inf to show no progress.", code="invalid_option") from None


def _text(phase: Phase, seconds: float, then: _Look, now: _Look) -> str:
    scale, unit, digits = (10**6, "MB", 1) if phase.unit == "bytes" else (1, phase.unit, 0)
    numbers = [*([now.done] if phase.done else []), *([phase.total] if phase.total else [])]
    count = " of ".join(f"{number / scale:,.{digits}f}" for number in numbers)
    parts, span, left = [f"{phase.name} {count} {unit}" if count else phase.name], now.at - then.at, None
    if now.share is not None:
        parts[0] += f" ({int(now.share * 100)}%)"
    if phase.done and span:
        rate = max(now.done - then.done, 0) / scale / span
        parts.append(f"{rate:,.{0 if rate >= 10 else 1}f}{' MB' if phase.unit == 'bytes' else ''}/s")
    if now.share is not None and then.share is not None and then.share < now.share < 1:
        left = (1 - now.share) * span / (now.share - then.share)
    parts.append(f"{_duration(seconds)} so far")
    if left is not None:
        parts.append(f"{_duration(left)} left")
    if phase.result and phase.result.rejected:
        parts.append(f"{phase.result.rejected:,} rejected")
    return ", ".join(parts)


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
