"""Put external schemas, dialects and `$ref` fields where they are named. Only local files are read."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cartage_core.config.yaml.blocks import Block, Items, locate
from cartage_core.config.yaml.json_file import read_json
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import CartageError, Location, suggest

_LONGEST_CHAIN = 16


class Inliner:
    """The reader of the files that a descriptor refers to.

    Paths are relative to `folder`, which errors call `shown`. Each file is read once.
    """

    def __init__(self, folder: Path, shown: Path = Path()) -> None:
        self._folder = folder
        self._shown = shown
        self._files: dict[str, Any] = {}

    @property
    def files(self) -> list[Path]:
        """Those that it has read."""
        return [self._folder / name for name in self._files]

    def package(self, name: str) -> Any:
        package = self._document(name)
        if not isinstance(package, Block) or not isinstance(package.get("resources"), list):
            return package
        resources = _in_place_of(package["resources"], [self._resource(one, name) for one in package["resources"]])
        return package.holding({**package, "resources": resources})

    def schema(self, schema: Any, location: Location | None, home: str = "") -> Any:
        if isinstance(schema, str):
            home, schema = schema, self._named(schema, location)
        if not isinstance(schema, Block) or not isinstance(schema.get("fields"), list):
            return schema
        fields = _in_place_of(schema["fields"], [self._field(field, home) for field in schema["fields"]])
        return schema.holding({**schema, "fields": fields})

    def _resource(self, resource: Any, home: str) -> Any:
        if not isinstance(resource, Block):
            return resource
        resource = resource.without()
        if "schema" in resource:
            resource["schema"] = self.schema(resource["schema"], locate(resource, "schema"), home)
        if isinstance(resource.get("dialect"), str):
            resource["dialect"] = self._named(resource["dialect"], locate(resource, "dialect"))
        return resource

    def _field(self, field: Any, home: str, depth: int = 0) -> Any:
        """Keys beside `$ref` are laid over the field that it names."""
        if not isinstance(field, Block) or "$ref" not in field:
            return field
        location = locate(field, "$ref")
        if depth == _LONGEST_CHAIN:
            raise CartageError("this '$ref' leads in a circle", "Point it at a field.", location=location)
        name, _, pointer = str(field["$ref"]).partition("#")
        home = self._beside(home, name) if name else home
        base = self._field(_follow(self._named(home, location), pointer, location), home, depth + 1)
        merged = field.holding({**base, **field.without("$ref")})
        merged.lines = {**base.lines, **field.lines}
        return merged

    def _beside(self, home: str, name: str) -> str:
        """A `$ref` is relative to the file that holds it or, like every other path, to the descriptor."""
        beside = os.path.normpath(Path(home).parent / name)
        return beside if (self._folder / beside).is_file() else name

    def _named(self, name: str, location: Location | None) -> Any:
        if "://" in name:
            raise CartageError(f"'{name}' is not a local file", "Save a copy in the package.", location=location)
        if not (self._folder / name).is_file():
            hint = f"Looked for {self._shown / name}."
            raise CartageError(f"there is no file '{name}'", hint, location=location)
        if not isinstance(document := self._document(name), dict | list):
            raise CartageError(f"'{name}' holds no mapping", "Write it as 'key: value' lines.", location=location)
        return document

    def _document(self, name: str) -> Any:
        if name not in self._files:
            read = read_json if name.lower().endswith(".json") else read_yaml
            self._files[name] = read(self._folder / name, (self._shown / name).as_posix())
        return self._files[name]


def _follow(data: Any, pointer: str, location: Location | None) -> Block:
    for step in filter(None, pointer.split("/")):
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        choices = {str(at): item for at, item in enumerate(data)} if isinstance(data, list) else data
        if not isinstance(choices, dict) or key not in choices:
            hint = suggest(key, choices if isinstance(choices, dict) else ())
            raise CartageError(f"'$ref' finds no '{key}'", hint, location=location)
        data = choices[key]
    if not isinstance(data, Block):
        raise CartageError("'$ref' does not lead to a field", "Point it at a mapping.", location=location)
    return data


def _in_place_of(old: list[Any], new: list[Any]) -> Items:
    items = Items(new)
    items.lines = old.lines if isinstance(old, Items) else {}
    return items
