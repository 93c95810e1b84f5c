"""What an engine is, and what it drives."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Protocol

from cartage_core.contracts.context import PipelineState, RunContext
from cartage_core.contracts.destinations import Destination
from cartage_core.contracts.sources import Source
from cartage_core.contracts.steps import StepResult
from cartage_core.errors import CartageError
from cartage_core.records import Batch

Keeping = Literal["replace", "append", "keyed"]
"""What becomes of an earlier load's rows: they are replaced, they pile up, or a row that comes again is the same."""

LoadFate = Literal["loaded", "absent", "removed", "unknown"]
"""What became of a dlt load that was cut short. One that had arrived in part is `removed`."""


class Flow(Protocol):
    """One run's source, steps and destination. The flow does all counting, and an engine only moves batches."""

    context: RunContext
    source: Source
    destination: Any
    state: PipelineState
    has_steps: bool
    dlt_load: DltLoad | None  # None where dlt does not load the destination, and in every rehearsal

    def apply(self, batch: Batch) -> StepResult:
        """Take a batch through the steps."""

    def deliver(self, batch: Batch, passed: StepResult) -> None:
        """Hand on what the steps have made of it."""

    def feed(self, batch: Batch) -> None:
        """Both at once."""


class DltLoad(Protocol):
    """What the dlt engine asks and reports while dlt loads the destination."""

    def select(self, batch: Batch, passed: StepResult, *, keeping: Keeping, key: Sequence[str]) -> Batch:
        """What dlt must load of a batch. Where its table appends, that is less what an earlier run has loaded."""

    def pass_through(self, resource: str, keeping: Keeping, rows: int) -> None:
        """Count rows that dlt takes straight from its own source, as there are no steps."""

    def extracted(self) -> None:
        """The source has ended, and nothing is loaded yet. It may raise a question."""

    def turn(self) -> AbstractContextManager[Any]:
        """Inside, no other partition of the route has its turn."""

    def unfinished_runs(self) -> list[str]:
        """The ids of the runs that have failed or were killed since one last got to its end."""

    def loading(self, load_id: str, tables: Sequence[str]) -> None:
        """dlt is about to load this package, which appends to these tables."""

    def nothing_appended(self) -> None:
        """The load has failed, and has added no row to any of them."""

    def loaded(self) -> None:
        """dlt has loaded all that it was given. Call this before any `after_load` hook."""


class Engine:
    """Moves batches from a flow's source to its destination."""

    previews = True  # `plan` may drive it, and stop it after the first batch

    def check(self, source: Source, destination: Destination) -> None:
        """Raise if this engine cannot serve the two. Only the dlt engine serves every pair."""
        if destination.capabilities.delivery == "dlt_load":
            raise CartageError("a dlt destination needs the dlt engine", "Name no engine, or 'engine: dlt'.")
        source.check_without_cursors()

    def drive(self, flow: Flow) -> None:
        raise NotImplementedError

    def settle_load(
        self, context: RunContext, destination: Any, dlt_dir: Path, load_id: str, tables: Sequence[str]
    ) -> LoadFate:
        """Ask the destination about an earlier run's load, whose dlt state is in `dlt_dir`."""
        return "unknown"

    def after_load(self, context: RunContext, destination: Any, dlt_dir: Path) -> None:
        """Run the destination's hooks for such a load."""
