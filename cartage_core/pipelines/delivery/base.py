"""What every way of delivering has in common."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import trace_reject
from cartage_core.ledger.loads import Holdings
from cartage_core.ledger.open_rejects import still_open
from cartage_core.ledger.repeats import Answer
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.counts import Tally
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.records import Batch
from cartage_core.state.lock import Check


@dataclass
class Delivery:
    parts: Parts
    options: RunOptions
    tally: Tally
    ledger: Ledger
    check_lock: Check
    start_state: dict[str, Any]
    files: set[str] = field(default_factory=set)  # those read so far; "" stands for a source without files
    replaced_files: set[str] = field(default_factory=set)  # those whose content is a new load, not a fixed one
    has_begun: bool = False  # whether the destination may have changed

    @cached_property
    def holdings(self) -> Holdings:
        return Holdings(self.ledger)

    @property
    def commits(self) -> bool:
        return self.options.mode == "post"

    def files_and_their_loads(self) -> set[str]:
        """A fixed copy of a file stands for that file as well."""
        loads = self.ledger.facts.get("loads", {})
        return self.files | {loads[file] for file in self.files if file in loads}

    def open_files(self) -> set[str]:
        """Those whose load is not complete."""
        return {*self.ledger.facts.get("unfinished", ()), *(reject.file for reject in still_open(self.ledger))}

    def answer(self) -> Answer:
        options = self.options
        return "same_load" if options.same_load else "new_load" if options.new_load else self.parts.ledger.on_repeat

    def mark_unfinished(self) -> None:
        self.ledger.write(unfinished=sorted({*self.ledger.facts.get("unfinished", ()), *self.files} - {""}))

    def through_steps(self, batch: Batch) -> StepResult:
        return self.parts.chain.apply(batch)

    def accept(self, batch: Batch, passed: StepResult) -> Batch:
        """Take over a batch as read, and what the steps made of it. Returns what is left for dlt to load."""
        for reject in passed.errors:
            self.tally.reject(reject, trace_reject(batch.origin, reject))
        return passed.records

    def loaded(self) -> None:
        """dlt has loaded all that `accept` returned."""

    def finish(self) -> None:
        """The source has ended."""

    def abandon(self) -> None:
        """The run has failed."""
