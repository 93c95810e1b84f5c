"""What runs show in Dagster: the metadata of their assets and checks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import dagster as dg

from cartage_core.config.secrets.references import referenced
from cartage_core.config.yaml.blocks import Block
from cartage_core.datapackages.results import ExtractedResource, Loaded, TransformedResource
from cartage_core.results import RunResult, commonest_warnings
from cartage_dagster.columns import SCHEMA

COUNTS = ("read", "added", "filtered", "skipped", "sent", "ok", "warnings", "rejected", "in_doubt", "not_sent")
ROWS_SHOWN = 100
_DLT_NAMES = ("dataset_name", "table_name", "destination_name")
_CAUSES_SHOWN = 25
_LONGEST_CELL = 2000


def run_metadata(result: RunResult, env: str) -> dict[str, Any]:
    metadata: dict[str, Any] = {name: getattr(result, name) for name in (*COUNTS, "waiting")}
    metadata |= {"duration_seconds": round(float(result.seconds), 3), "environment": env}
    metadata |= {"state_advanced": result.state_advanced, "cartage_run_id": result.run_id}
    if origin := result.provenance:
        metadata["run_by"] = origin["by"]
        if origin["commit"]:
            metadata |= {"commit": origin["commit"], "uncommitted": origin["uncommitted"]}
        if origin["files"]:
            metadata["files"] = table(origin["files"][:ROWS_SHOWN])
    if result.warning_causes:
        metadata["warnings_by_cause"] = table(commonest_warnings([result.warning_causes])[:_CAUSES_SHOWN])
    return metadata | rejects_metadata(result) | ({"preview": table(result.sample)} if result.sample else {})


def rejects_metadata(result: RunResult) -> dict[str, Any]:
    causes = [{"records": count, "cause": cause} for cause, count in result.causes.most_common(_CAUSES_SHOWN)]
    path = {"rejects_file": dg.MetadataValue.path(result.rejects_path)} if result.rejects_path else {}
    return ({"errors_by_cause": table(causes)} if causes else {}) | path


def extracted_metadata(resource: ExtractedResource, seconds: float) -> dict[str, Any]:
    rows = resource.report.rows if resource.report else None
    return {"path": ", ".join(resource.paths), "bytes": resource.bytes, "duration_seconds": seconds, **_rows(rows)}


def transformed_metadata(resource: TransformedResource, seconds: float, inferred: bool) -> dict[str, Any]:
    """A schema that was not `inferred` is on the asset already, with its descriptions and tags."""
    types = {field["name"]: field.get("type", "string") for field in resource.fields}
    return {
        "path": resource.path,
        "bytes": resource.bytes,
        "duration_seconds": seconds,
        "fully_masked": resource.fully_masked,
        **_rows(resource.rows),
        **({SCHEMA: dg.TableSchema.from_name_type_dict(types)} if types and inferred else {}),
    }


def published_metadata(loaded: Loaded, seconds: float) -> dict[str, Any]:
    changes = {f"files_{kind}": len(paths) for kind, paths in vars(loaded.changes).items()}
    files = [{"change": kind, "file": path} for kind, paths in vars(loaded.changes).items() for path in paths]
    metadata = {"repository": loaded.repository, "commit": loaded.commit, "duration_seconds": seconds, **changes}
    link = {"url": dg.MetadataValue.url(loaded.url)} if loaded.url else {}
    return metadata | link | ({"changes": table(files)} if files else {})


def _rows(rows: int | None) -> dict[str, int]:
    return {} if rows is None else {"dagster/row_count": rows}


def table(rows: Iterable[Mapping[str, Any]]) -> dg.TableMetadataValue:
    """A table and not Markdown, so that a record's text is shown as text."""
    rows = list(rows)
    names = list(dict.fromkeys(name for row in rows for name in row))
    records = [dg.TableRecord({name: _cell(row.get(name)) for name in names}) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in names]))


def _cell(value: Any) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


class DltMetadata:
    """The metadata of one step's dlt load. Its `record` is the core's `on_dlt_load`."""

    def __init__(self, context: dg.AssetExecutionContext, options: Block, settings: Mapping[str, Block]) -> None:
        names = [block.get(key) for block in (options, *settings.values()) for key in _DLT_NAMES]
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
