"""The steps of a source with `children`, where each table has its own."""

from __future__ import annotations

from collections.abc import Mapping

from cartage_core.config.project.source import ChildSpec
from cartage_core.contracts.steps import StepResult
from cartage_core.records import Batch
from cartage_core.transforms.chain import Chain, Watcher


class TableChains(Chain):
    """One chain for each table. A batch goes through that of its own table, and None names the root."""

    def __init__(self, chains: Mapping[str | None, Chain], children: Mapping[str, ChildSpec]) -> None:
        self._chains = chains
        self.steps = [step for chain in chains.values() for step in chain.steps]
        self.secrets = {secret for chain in chains.values() for secret in chain.secrets}
        self.source_column = chains[None].source_column
        self.withheld = {name for chain in chains.values() for name in chain.withheld}
        # A field that links two tables has the same values in both, whichever of them anonymizes it.
        links = [set(pair) for child in children.values() for pair in child.on.items()]
        while linked := [pair for pair in links if pair & self.withheld and pair - self.withheld]:
            self.withheld = self.withheld.union(*linked)

    def apply(self, batch: Batch, watch: Watcher | None = None) -> StepResult:
        return self._chains[batch.origin.table].apply(batch, watch)
