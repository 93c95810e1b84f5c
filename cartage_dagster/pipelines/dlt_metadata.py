"""dagster-dlt's metadata for a load that the core ran."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import dagster as dg

from cartage_core.config.secrets.references import referenced
from cartage_core.config.yaml.blocks import Block

_NAMES = ("dataset_name", "table_name", "destination_name")


class DltMetadata:
    """The metadata of one step's dlt load. Its `record` is the core's `on_dlt_load`."""

    def __init__(self, context: dg.AssetExecutionContext, options: Block, settings: Mapping[str, Block]) -> None:
        names = [block.get(key) for block in (options, *settings.values()) for key in _NAMES]
        self._context = context
        self._named_by_secret = bool(referenced(names, "secret") or referenced(names, "airflow"))
        self.entries: dict[str, Any] = {}

    def record(self, pipeline: Any, info: Any, resources: list[Any]) -> None:
        try:
            tables = {str(resource.name): self._of_table(pipeline, info, resource) for resource in resources}
        except Exception as error:
            # The rows are loaded. Failing now would keep the state from being saved, and load them again.
            self._context.log.warning(f"dlt's load metadata could not be read: {type(error).__name__}")
            return
        rows = {name: entries["rows_loaded"] for name, entries in tables.items()}
        if self._named_by_secret or not tables:
            self.entries = {"rows_loaded": sum(rows.values())}
        elif len(tables) == 1:
            (self.entries,) = tables.values()
        else:
            own = {key: value for key, value in tables.popitem()[1].items() if not key.startswith("dagster/")}
            self.entries = own | {"rows_loaded": sum(rows.values()), "rows_by_table": rows}

    def _of_table(self, pipeline: Any, info: Any, resource: Any) -> dict[str, Any]:
        from dagster_dlt import DagsterDltResource

        # dagster-dlt takes keys out of the schema that it is given.
        view: Any = SimpleNamespace(default_schema=pipeline.default_schema.clone(), last_trace=pipeline.last_trace)
        found = DagsterDltResource().extract_resource_metadata(self._context, resource, info, view)
        entries = {key: value for key, value in found.items() if key != "jobs" and value is not None}
        entries["rows_loaded"] = entries["rows_loaded"].value if "rows_loaded" in entries else 0
        if name := entries.get("dagster/table_name"):
            # dagster-dlt names dlt's schema here, which is not where the table is.
            entries["dagster/table_name"] = f"{pipeline.dataset_name}.{name.rpartition('.')[2]}"
        return entries
