"""The `dlt` engine. It imports dlt only where the source or the destination is dlt's."""

from __future__ import annotations

from cartage_core.contracts.destinations import Destination
from cartage_core.contracts.engines import Engine, Flow
from cartage_core.contracts.sources import Source
from cartage_core.engines.python import PythonEngine


class DltEngine(Engine):
    """Lets dlt load a dlt destination, and keep the cursors of a dlt source."""

    def check(self, source: Source, destination: Destination) -> None:
        """It serves every pair."""

    def drive(self, flow: Flow) -> None:
        if flow.dlt_load:
            from cartage_core.engines.dlt.load import load

            load(flow, flow.dlt_load)
        elif flow.source.capabilities.dlt_resources and not flow.context.retry:
            from cartage_core.engines.dlt.pipeline import feed

            feed(flow)
        else:
            PythonEngine().drive(flow)
