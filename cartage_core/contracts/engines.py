"""What an engine drives: one run's source, steps and destination."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

from cartage_core.contracts.adapters import Source
from cartage_core.contracts.context import PipelineState, RunContext
from cartage_core.records import Batch


class Flow(Protocol):
    """The flow does all counting and keeps the rejects. An engine only moves batches."""

    context: RunContext
    source: Source
    destination: Any
    state: PipelineState

    @property
    def has_steps(self) -> bool: ...

    @property
    def loads_natively(self) -> bool:
        """True where dlt has to load the destination. False for record sinks, and for every rehearsal."""

    def feed(self, batch: Batch) -> None:
        """Take a batch through the steps to a record sink."""

    def transform(self, batch: Batch, *, appends: bool) -> Batch:
        """For a native load: take a batch through the steps, and return what dlt must load.

        Where the table `appends`, rows that an earlier run with rejects has loaded are left out.
        """

    def pass_through(self, rows: int) -> None:
        """For a native load without steps: count rows that dlt takes straight from its own source."""

    def loaded(self) -> None:
        """dlt has loaded all that it was given. Call this before any `after_load` hook."""


@runtime_checkable
class FlowEngine(Protocol):
    """The built-in engines. A plugin's engine has `run(name, source, steps, destination, state, on_progress)`."""

    def check(self, source: Source, destination: Any) -> None:
        """Raise if this engine cannot serve the two."""

    def drive(self, flow: Flow) -> None: ...
