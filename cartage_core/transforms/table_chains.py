"""The steps of a source with `children`, where each table has its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cartage_core.config.project.source import ChildSpec
from cartage_core.config.project.steps import StepSpec
from cartage_core.config.secrets.references import References
from cartage_core.contracts.steps import StepContext, StepResult
from cartage_core.errors import Collector
from cartage_core.records import Batch
from cartage_core.transforms.chain import Chain, Watcher, resolved_steps
from cartage_core.transforms.flow_of_fields import withheld_in_tables


class TableChains(Chain):
    """One chain for each table. A batch goes through that of its own table, and None names the root."""

    def __init__(
        self, specs: Sequence[StepSpec], children: Mapping[str, ChildSpec], context: StepContext, references: References
    ) -> None:
        by_table: dict[str | None, Sequence[StepSpec]] = {None: specs}
        by_table.update((name, child.transforms) for name, child in children.items())
        # Each chain reports its own mistakes below.
        steps = [resolved_steps(own, references, Collector()) for own in by_table.values()]
        self.withheld = withheld_in_tables(steps, [pair for child in children.values() for pair in child.on.items()])
        found, self._chains = Collector(), dict[str | None, Chain]()
        for table, own in by_table.items():
            with found.attempt():
                self._chains[table] = Chain(own, replace(context, withheld=self.withheld), references)
        found.raise_any()
        self.steps = [step for chain in self._chains.values() for step in chain.steps]
        self.secrets = {secret for chain in self._chains.values() for secret in chain.secrets}
        self.source_column = self._chains[None].source_column

    def apply(self, batch: Batch, watch: Watcher | None = None) -> StepResult:
        return self._chains[batch.origin.table].apply(batch, watch)
