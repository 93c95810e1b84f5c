"""The `dlt` engine. It imports dlt only where the source or the destination is dlt's."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cartage_core.contracts.context import RunContext
from cartage_core.contracts.destinations import Destination
from cartage_core.contracts.engines import Engine, Flow, LoadFate
from cartage_core.contracts.sources import Source
from cartage_core.engines.python import PythonEngine


class DltEngine(Engine):
    """Lets dlt load a dlt destination, and keep the cursors of a dlt source."""

    def check(self, source: Source, destination: Destination) -> None:
        """It serves every pair."""

    def drive(self, flow: Flow) -> None:
        if flow.context.full_refresh and not flow.dlt_load and flow.destination.capabilities.delivery == "dlt_load":
            from cartage_core.engines.dlt.load import warn_in_a_rehearsal

            warn_in_a_rehearsal(flow)
        if flow.dlt_load:
            from cartage_core.engines.dlt.load import load

            load(flow, flow.dlt_load)
        elif flow.source.capabilities.dlt_resources and not flow.context.retry:
            from cartage_core.engines.dlt.pipeline import feed

            feed(flow)
        else:
            PythonEngine().drive(flow)

    def settle_load(
        self, context: RunContext, destination: Any, dlt_dir: Path, load_id: str, tables: Sequence[str]
    ) -> LoadFate:
        from cartage_core.engines.dlt.earlier import settle

        return settle(context, destination, dlt_dir, load_id, tables)

    def after_load(self, context: RunContext, destination: Any, dlt_dir: Path) -> None:
        from cartage_core.engines.dlt.earlier import run_hooks

        if destination.capabilities.delivery == "dlt_load":
            run_hooks(context, destination, dlt_dir)
