"""A step turns a batch into a batch, and accounts for every record that it leaves out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cartage_core.contracts.sources import Source
from cartage_core.records import Batch
from cartage_core.results import FileRole, Reject


@dataclass
class StepResult:
    """What a step has made of a batch.

    len(input) + added = len(records) + filtered + len(errors)
    """

    records: Batch
    filtered: int = 0
    errors: list[Reject] = field(default_factory=list)
    added: int = 0


class Step:
    """One entry of `transforms`. It is built anew for each run, so it may remember earlier batches."""

    def apply(self, batch: Batch) -> StepResult:
        raise NotImplementedError

    def summary(self) -> list[str]:
        """Lines for the run's summary, asked for once at its end."""
        return []


@dataclass(frozen=True)
class StepContext:
    """What a step may know of its run."""

    root: Path
    batch_size: int
    created_keys: Callable[[str], Mapping[tuple[str, ...], Mapping[str, str]]]  # a pipeline's old key -> new keys
    variable: Callable[[str], str]  # from the environment or `.env`, resolved; empty if it is not set
    withheld: Collection[str] = ()  # fields, under any of their names, whose clear values no message may quote
    show_withheld: Callable[[str], None] = lambda text: None  # is given what a message leaves out for their sake
    is_pending: Callable[[str, tuple[str, ...]], bool] = lambda pipeline, key: False  # it may yet be loaded there
    caution: Callable[[str], None] = lambda text: None
    has_read: Callable[[FileRole, str, str], None] = lambda role, name, content: None  # as in a run's context
    build_source: Callable[[Mapping[str, Any]], Source] | None = None  # from an unresolved `source` block


def apply_steps(records: Any, steps: Any) -> StepResult:
    """For a plugin's engine: take records from the source through the `steps` that its `run` was given."""
    result: StepResult = steps.apply(records)
    return result
