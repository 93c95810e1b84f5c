"""The plain loop."""

from __future__ import annotations

from cartage_core.contracts.engines import Engine, Flow


class PythonEngine(Engine):
    """Feeds the source's batches to the flow, one after the other."""

    def drive(self, flow: Flow) -> None:
        for batch in flow.source.read(flow.state.data):
            flow.feed(batch)
