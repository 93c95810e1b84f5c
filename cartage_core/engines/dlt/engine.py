"""Choose the way. dlt is imported only where one end of the run is dlt's."""

from __future__ import annotations

from typing import Any

from cartage_core.contracts.adapters import DltResources, Source
from cartage_core.contracts.engines import Flow
from cartage_core.engines.python import PythonEngine


class DltEngine:
    def check(self, source: Source, destination: Any) -> None:
        """It serves every pair."""

    def drive(self, flow: Flow) -> None:
        if flow.loads_natively:
            from cartage_core.engines.dlt.load import load

            load(flow)
        elif isinstance(flow.source, DltResources):
            from cartage_core.engines.dlt.feed import feed

            feed(flow, flow.source)
        else:
            PythonEngine().drive(flow)
