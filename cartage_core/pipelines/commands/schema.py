"""JSON Schemas of the project's YAML files, made from the models."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cartage_core import registry
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.project.project import ConnectionsFile, ProjectSettings
from cartage_core.config.schedule.scheduled import ORCHESTRATORS
from cartage_core.contracts.adapters import Adapter
from cartage_core.errors import CartageError
from cartage_core.plugins import load_adapter
from cartage_core.storage.atomic import Replacement

FOLDER = ".schemas"
Schema = dict[str, Any]

_REFERENCE = {"type": "string", "pattern": r"\$\{(secret|env|airflow|var|partition):"}


def write_schemas(root: Path, folder: Path | None = None) -> list[Path]:
    paths = []
    for name, schema in schemas().items():
        paths.append(path := (folder or root / FOLDER) / f"{name}.json")
        with Replacement(path) as file:
            file.write(json.dumps(schema, indent=1).encode() + b"\n")
    return paths


def schemas() -> dict[str, Schema]:
    adapters = {kind: _adapters(kind) for kind in ("source", "destination")}
    made = {
        "cartage": _with_schedules(_of(ProjectSettings), "orchestrators"),
        "connections": _connections(adapters["source"] | adapters["destination"]),
        "pipeline": _with_schedules(_pipeline(adapters["source"], adapters["destination"]), "schedule"),
    }
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return {name: draft | _as_yaml_is_typed(schema) for name, schema in made.items()}


def _adapters(kind: Any) -> dict[str, type[Adapter] | None]:
    """None for a plugin that does not describe its options."""
    found: dict[str, type[Adapter] | None] = {}
    for name in registry.installed(kind):
        with suppress(CartageError):
            found[name] = adapter if (adapter := load_adapter(kind, name)).options_model else None
    return found


def _of(model: type[BaseModel], into: Schema | None = None) -> Schema:
    """With `into`, the definitions that it needs are added to that schema's."""
    schema = model.model_json_schema(mode="validation")
    if into is not None:
        into.setdefault("$defs", {}).update(schema.pop("$defs", {}))
    return schema


def _connections(adapters: dict[str, type[Adapter] | None]) -> Schema:
    schema = _of(ConnectionsFile)
    connection = schema["$defs"]["Connection"]
    connection["properties"]["type"]["enum"] = sorted(adapters)
    connection["allOf"] = [
        {
            "if": {"properties": {"type": {"const": name}}},
            "then": {"properties": {"envs": {"additionalProperties": _of(adapter.settings_model, schema)}}},
        }
        for name, adapter in adapters.items()
        if adapter is not None and adapter.settings_model is not None
    ]
    return schema


def _pipeline(sources: dict[str, type[Adapter] | None], destinations: dict[str, type[Adapter] | None]) -> Schema:
    """A pipeline names its connection and not the type, so a block is right if it is right for some adapter."""
    schema = _of(Pipeline)
    for name, adapters in {"SourceSpec": sources, "ChildSpec": sources, "DestinationSpec": destinations}.items():
        spec = schema["$defs"][name]
        options = [_of(adapter.options_model, schema) if adapter else {} for adapter in adapters.values()]
        spec["anyOf"] = [one | {"properties": one.get("properties", {}) | spec["properties"]} for one in options]
    return schema


def _with_schedules(schema: Schema, key: str) -> Schema:
    routes = {name: {"anyOf": [_of(model, schema), {"type": "null"}]} for name, model in ORCHESTRATORS.items()}
    schema["properties"][key] = {"type": ["object", "null"], "properties": routes}
    return schema


def _as_yaml_is_typed(schema: Any) -> Any:
    """The models take an unquoted number for text, one name for a list of names, and a reference for any scalar."""
    if isinstance(schema, list):
        return [_as_yaml_is_typed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: value if key in ("default", "const") else _as_yaml_is_typed(value) for key, value in schema.items()}
    kind = schema.get("type")
    if kind == "string" and "enum" not in schema:
        return schema | {"type": ["string", "number"]}
    if kind == "array" and schema.get("items", {}).get("type") == ["string", "number"]:
        return schema | {"type": ["array", "string"]}
    if kind in ("integer", "number", "boolean", "string"):
        described = {key: schema.pop(key) for key in ("title", "description", "default") if key in schema}
        return described | {"anyOf": [schema, _REFERENCE]}
    return schema
