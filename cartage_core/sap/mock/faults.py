"""What the HTTP mock does wrong on purpose."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from typing import Literal

from cartage_core.sap.transports.session import COMMIT, ROLLBACK

Fault = Literal["drop_before", "drop_after", "lose_commit_reply", "fail_commit", "lock"]


@dataclass
class Faults:
    """Each fault is a probability for every call that it can strike."""

    latency_ms: float = 0
    drop_before: float = 0
    drop_after: float = 0
    lose_commit_reply: float = 0
    fail_commit: float = 0
    lock: float = 0
    seed: int | None = None
    _random: random.Random = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)

    def draw(self, function: str) -> Fault | None:
        possible: list[Fault] = ["drop_before"]
        if function == COMMIT:
            possible += ["lose_commit_reply", "fail_commit"]
        else:
            possible += ["drop_after"] if function == ROLLBACK else ["drop_after", "lock"]
        return next((fault for fault in possible if self._random.random() < getattr(self, fault)), None)
