"""The plain loop."""

from __future__ import annotations

from typing import Any

from cartage_core.contracts.adapters import DltNative, HasCursors, Source
from cartage_core.contracts.engines import Flow
from cartage_core.errors import CartageError
from cartage_core.records import Batch


class PythonEngine:
    def check(self, source: Source, destination: Any) -> None:
        if isinstance(destination, DltNative):
            raise CartageError("a dlt destination needs the dlt engine", "Add 'engine: dlt' to the pipeline.")
        if isinstance(source, HasCursors):
            source.check_without_cursors()

    def drive(self, flow: Flow) -> None:
        for data in flow.source.read(flow.state.data):
            flow.feed(Batch.of(data))
