"""A Data Package descriptor. Loading one reads no data file and resolves no secret."""

from __future__ import annotations

import difflib
import posixpath
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from cartage_core.config.package.dialect import Dialect
from cartage_core.config.package.globs import is_glob, matching_files
from cartage_core.config.package.includes import Inliner
from cartage_core.config.package.lenient import ignored_keys
from cartage_core.config.package.phases import OFF_IS_NONE, SWITCH, Extract, InnerPath, Load, Transform
from cartage_core.config.package.publishable import Json, Published, requests_and_commands
from cartage_core.config.package.table_schema import Schema, refuse_stray_drop
from cartage_core.config.project.discovery import written_for
from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import Names, Raw, Text, mistake, parse
from cartage_core.errors import CartageError, Location, suggest

Phase = Literal["extract", "transform", "load"]
_OLD_LICENCE_KEYS = {"id": "name", "type": "name", "url": "path"}
_ONLY_IN_A_SCHEMA = ("fields", "missingValues")
_KEYS_OF_A_SCHEMA = ("primaryKey", "primaryKeys", "foreignKeys", "uniqueKeys")
_KEYS_OF_A_FIELD = ("decimalChar", "groupChar", "bareNumber", "trueValues", "falseValues", "constraints")


class _Licensed(Published):
    @model_validator(mode="after")
    def _no_schema_keys(self) -> Self:
        """frictionless refuses them too. To pass over them would leave a table unchecked."""
        for key in _ONLY_IN_A_SCHEMA:
            is_count = key == "fields" and isinstance(self.block.get(key), int)  # as a transform writes it
            if key in (self.model_extra or {}) and not is_count:
                raise mistake(f"'{key}' has no effect here", "Move it under the resource's 'schema'.", key)
        return self

    def descriptor(self) -> dict[str, Any]:
        """Old-style licences get today's keys as well, as frictionless refuses a package without them."""
        written = super().descriptor()
        for licence in _old_licences(written):
            licence.update({new: licence[old] for old, new in _OLD_LICENCE_KEYS.items() if old in licence})
        return written

    def _cautions(self) -> Iterator[tuple[str, str]]:
        if _old_licences(self.block):
            yield "licenses", "a licence with 'id' and 'url' is old-style; they are now called 'name' and 'path'"
        for key in self.block:
            if key in _KEYS_OF_A_SCHEMA:
                yield key, f"'{key}' is not checked here; keys belong in the schema, as primaryKey and foreignKeys"
            elif key in _KEYS_OF_A_FIELD:
                yield key, f"'{key}' has no effect here; it belongs to a field of the schema"


def _old_licences(holder: dict[str, Any]) -> list[dict[str, Any]]:
    listed = holder.get("licenses")
    entries = listed if isinstance(listed, list) else []
    return [entry for entry in entries if isinstance(entry, dict) and not {"name", "path"} & entry.keys()]


class Resource(_Licensed):
    """One table of a data package.

    `extract` is None if `dpetl_extract` is absent or false; `transform` is None if `dpetl_transform` is false.
    """

    name: InnerPath = Field(min_length=1)
    title: Text | None = None
    description: Text | None = None
    type: Text | None = None
    path: InnerPath | None = None
    extrapaths: tuple[InnerPath, ...] = ()
    data: Json = None
    format: Text | None = None
    mediatype: Text | None = None
    compression: Text | None = None
    innerpath: Text | None = None
    encoding: Text | None = None
    hash: Text | None = None
    bytes: int | None = None
    dialect: Dialect = Field(default_factory=lambda: Dialect.model_validate({}))
    table_schema: Schema | None = Field(None, alias="schema")
    extract: Annotated[Extract | None, OFF_IS_NONE] = Field(None, alias="dpetl_extract")
    transform: Annotated[Transform | None, OFF_IS_NONE] = Field(
        default_factory=lambda: Transform.model_validate({}), alias="dpetl_transform"
    )
    ignored_load: Json = Field(None, alias="dpetl_load")
    _matched: tuple[str, ...] = PrivateAttr(())

    @property
    def matched(self) -> tuple[str, ...]:
        """The globs that `expanded` has replaced with files."""
        return self._matched

    @property
    def parts(self) -> tuple[str, ...]:
        """The paths of its files, in order. There are none for inline data."""
        return () if self.path is None else (self.path, *self.extrapaths)

    @property
    def declared_hash(self) -> tuple[str, str]:
        """The algorithm, and the digest or nothing. A bare digest is an MD5."""
        algorithm, _, digest = (self.hash or "").lower().rpartition(":")
        return algorithm or "md5", digest

    @property
    def anonymizes(self) -> bool:
        return self.table_schema is not None and any(field.anonymize for field in self.table_schema.fields)

    @property
    def withholds(self) -> bool:
        """Whether its input has values that must not be published or shown: anonymized or dropped ones."""
        return self.table_schema is not None and any(one.anonymize or one.drop for one in self.table_schema.fields)

    def globs(self, folder: Path) -> list[str]:
        """The parts that are patterns. Those of a resource that is fetched never are."""
        return [] if self.extract and self.extract.mode else [part for part in self.parts if is_glob(part, folder)]

    def with_parts(self, parts: Sequence[str]) -> Self:
        first, *rest = parts
        copy = self.model_copy(update={"path": first, "extrapaths": tuple(rest)})
        copy._block = self.block.holding({**self.block, "path": first, "extrapaths": rest or None})
        return copy

    def expanded(self, folder: Path) -> Self:
        """With the files that its globs match now, each once. A glob that matches none stays, as a missing file."""
        if not (globs := self.globs(folder)):
            return self
        found = {pattern: matching_files(pattern, folder) for pattern in globs}
        files = (posixpath.normpath(file) for part in self.parts for file in found.get(part) or [part])
        copy = self.with_parts(list(dict.fromkeys(files)))
        copy._matched = tuple(globs)
        return copy

    @classmethod
    def _normalized(cls, block: Block) -> Block:
        """A list in `path` becomes `path` and `extrapaths`, in `block` and `descriptor()` too."""
        if not isinstance(block.get("path"), list) or not block["path"]:
            return block
        first, *rest = block["path"]
        return block.holding({**block, "path": first, **({"extrapaths": rest} if rest else {})})

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if not self.path and self.data is None:
            raise mistake(f"resource '{self.name}' has neither 'path' nor 'data'", "Add the path of its file.")
        if self.extract and self.extract.mode and any("*" in part for part in self.parts):
            hint = "Name each file, or set 'dpetl_extract: false' and fetch them by other means."
            raise mistake(f"resource '{self.name}' is fetched, so its 'path' cannot be a glob", hint, "path")
        if self.transform and self.transform.parts == "union" and self.table_schema is None:
            raise mistake("'parts: union' needs a schema", "List the columns in 'schema'.", "dpetl_transform", "parts")
        refuse_stray_drop(self.model_extra or {})
        return self

    @model_validator(mode="after")
    def _schema_not_overlooked(self) -> Self:
        """Without its schema file, a resource would be written with nothing anonymized."""
        if self.table_schema is not None:
            return self
        for key, value in (self.model_extra or {}).items():
            is_file = isinstance(value, str) and value.endswith((".yaml", ".yml", ".json")) and "://" not in value
            if is_file and difflib.get_close_matches(key.lower(), ["schema"], cutoff=0.8):
                raise mistake(f"'{key}' names a file that would not be read", "Did you mean 'schema'?", key)
        return self

    def _private(self) -> list[Any]:
        return [self.block.get("data"), self.table_schema._private()] if self.table_schema and self.withholds else []

    def _cautions(self) -> Iterator[tuple[str, str]]:
        yield from super()._cautions()
        for key, block in (("dpetl_extract", self.extract), ("dpetl_transform", self.transform)):
            if block and not block.enabled:
                yield key, f"'enabled' has no effect on a resource; to leave it out, write '{key}: false'"
        if "dpetl_load" in self.block:
            yield "dpetl_load", "'dpetl_load' has no effect on a resource; it belongs to the package"
        if self.table_schema and self.table_schema.unique_keys:
            yield "schema", "'uniqueKeys' is published, but not checked; 'primaryKey' and 'unique' are"
        for key in _KEYS_OF_A_FIELD:
            if self.table_schema and key in self.table_schema.block:
                yield "schema", f"'{key}' has no effect on a schema; it belongs to a field"


class Package(_Licensed):
    """A data package, as its descriptor declares it. `load` is None if `dpetl_load` is not declared."""

    name: Text | None = None
    title: Text | None = None
    description: Text | None = None
    version: Text | None = None
    resources: tuple[Resource, ...]
    extract: Annotated[Extract | None, SWITCH] = Field(None, alias="dpetl_extract")
    transform: Annotated[Transform | None, SWITCH] = Field(None, alias="dpetl_transform")
    load: Annotated[Load | None, SWITCH] = Field(None, alias="dpetl_load")
    schedule: Raw = Field(default_factory=Block, alias="dpetl_schedule")
    draft: dict[Text, Names] = Field(default_factory=dict, alias="dpetl_draft")
    _path: Path = PrivateAttr()

    @property
    def path(self) -> Path:
        """The descriptor's file, absolute."""
        return self._path

    @property
    def folder(self) -> Path:
        return self._path.parent

    @property
    def written_path(self) -> Path:
        """The descriptor that `transform` writes for it."""
        return written_for(self._path)

    @property
    def label(self) -> str:
        return self.name or self.folder.name

    @property
    def warnings(self) -> list[str]:
        cautions = [f"{one.at(key)}: {text}" for one in (self, *self.resources) for key, text in one._cautions()]
        return [*cautions, *dict.fromkeys(ignored_keys(self))]

    def _private(self) -> list[Any]:
        return [*requests_and_commands(self.block), *(resource._private() for resource in self.resources)]

    def enabled(self, phase: Phase) -> bool:
        block = {"extract": self.extract, "transform": self.transform, "load": self.load}[phase]
        return block is None or block.enabled

    def expanded(self) -> Self:
        """With the files that its globs match now, so that a phase has one view of them."""
        return self.model_copy(update={"resources": tuple(one.expanded(self.folder) for one in self.resources)})

    def resource(self, name: str) -> Resource:
        return self.select([name])[0]

    def select(self, names: Collection[str] | None) -> list[Resource]:
        """The named resources in the descriptor's order; all of them for None."""
        known = [resource.name for resource in self.resources]
        for name in set(names or ()).difference(known):
            raise CartageError(
                f"there is no resource '{name}'",
                suggest(name, known),
                location=self.at("resources"),
                code="unknown_name",
            )
        return [resource for resource in self.resources if names is None or resource.name in names]

    @field_validator("resources")
    @classmethod
    def _distinct(cls, resources: tuple[Resource, ...]) -> tuple[Resource, ...]:
        names = [resource.name for resource in resources]
        for at, name in enumerate(names):
            if name in names[:at]:
                raise mistake(f"two resources are called '{name}'", "Rename one of them.", at, "name")
        return resources

    def _cautions(self) -> Iterator[tuple[str, str]]:
        yield from super()._cautions()
        for key, block in (("dpetl_extract", self.extract), ("dpetl_transform", self.transform)):
            if block and block.model_fields_set - {"enabled"}:
                yield key, f"resources do not inherit the package's '{key}'; only 'enabled' counts here"
        for key in self._anchor_keys():
            if not key.startswith(("x-", "_", ".")):
                reason = "as extraction or an anonymized field uses its anchor"
                yield key, f"'{key}' is not published, {reason}; call it 'x-{key}' if that is meant"


def load_package(path: Path, root: Path | None = None) -> Package:
    """Read a YAML or JSON descriptor. Errors name files relative to `root`, if they are inside it."""
    shown = path.relative_to(root) if root and path.is_relative_to(root) else path
    data = Inliner(path.parent, shown.parent).package(path.name)
    package = parse(Package, data, "a data package", Location(shown.as_posix()))
    package._path = path.absolute()
    return package


def as_written(written: Resource) -> Resource:
    """The entry of a transformed table, with nothing left for a reader to guess."""
    declared = written.dialect.descriptor()
    csv = {"skipInitialSpace": False, "quoteChar": '"', **declared.get("csv", {})}
    dialect = {"headerRows": [1], **declared, "csv": csv}
    return written.model_copy(update={"dialect": written.dialect.model_validate(dialect)})
