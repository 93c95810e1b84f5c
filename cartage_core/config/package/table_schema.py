"""Table Schema, for the resources of a package and for a pipeline's `schema` step."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, model_validator
from pydantic import Field as Key

from cartage_core.config.package.anonymize import Anonymize, refuse_stray_anonymize
from cartage_core.config.package.includes import Inliner
from cartage_core.config.package.lenient import is_harmless
from cartage_core.config.package.publishable import Json, Published
from cartage_core.config.yaml.blocks import Block, map_scalars, spelling
from cartage_core.config.yaml.model import Names, Text, mistake, parse
from cartage_core.errors import Location, suggest

FieldType = Literal[
    "any", "array", "boolean", "date", "datetime", "duration", "geojson", "geopoint",
    "integer", "list", "number", "object", "string", "time", "year", "yearmonth",
]  # fmt: skip
MissingValue = Annotated[Text, BeforeValidator(lambda item: item.get("value") if isinstance(item, dict) else item)]
SAMPLE_KEYS = ("example", "examples", "default", "enum", "categories")
"""Keys of a field that quote its values."""


class Constraints(Published):
    """The limits that a Table Schema puts on a field's values."""

    model_config = ConfigDict(extra="forbid")

    required: bool = False
    unique: bool = False
    pattern: Text | None = None
    enum: tuple[Json, ...] | None = None
    min_length: int | None = Key(None, alias="minLength")
    max_length: int | None = Key(None, alias="maxLength")
    minimum: Json = None
    maximum: Json = None
    exclusive_minimum: Json = Key(None, alias="exclusiveMinimum")
    exclusive_maximum: Json = Key(None, alias="exclusiveMaximum")

    @classmethod
    def _may_ignore(cls, key: str) -> bool:
        """`jsonSchema` is the standard's. A key of the field that has slipped in here would change how it is read."""
        return key == "jsonSchema" or is_harmless(key, [*cls._keys(), *Field._keys()])


class Field(Published):
    """One field of a Table Schema.

    `custom: {anonymize: ...}` is moved to `anonymize`, in `block` and `descriptor()` too.
    """

    name: Text
    type: FieldType = "string"
    format: Text = "default"
    title: Text | None = None
    description: Text | None = None
    constraints: Constraints = Key(default_factory=lambda: Constraints.model_validate({}))
    missing_values: tuple[MissingValue, ...] | None = Key(None, alias="missingValues")
    true_values: tuple[Text, ...] | None = Key(None, alias="trueValues")
    false_values: tuple[Text, ...] | None = Key(None, alias="falseValues")
    decimal_char: Text = Key(".", alias="decimalChar")
    group_char: Text = Key("", alias="groupChar")
    bare_number: bool = Key(True, alias="bareNumber")
    target: Text | None = None
    anonymize: Anonymize | None = None
    drop: bool = False

    @property
    def output_name(self) -> str:
        return self.target or self.name

    @classmethod
    def _normalized(cls, block: Block) -> Block:
        field = _lift_anonymize(block.without("anonymize") if block.get("anonymize") is False else block)
        if "anonymize" in field and field["anonymize"] is None:
            raise mistake("'anonymize' is empty", "Indent 'method:' under it.", "anonymize")
        refuse_stray_anonymize(field.without("anonymize"), on_field=True)
        refuse_stray_drop(field.without("drop"))
        if "join" in field:
            raise mistake("a field's 'join' is not supported", "Join in a 'dpetl_transform.cli' command.", "join")
        limits = field.get("constraints")
        if field.get("type", "string") == "string" and isinstance(limits, Block) and "enum" in limits:
            spelt = map_scalars(limits["enum"], lambda value, _: spelling(value))
            field["constraints"] = limits.holding({**limits, "enum": spelt})
        return field


def refuse_stray_drop(keys: dict[str, Any]) -> None:
    """To pass over a misspelt or misplaced `drop` would publish the column."""
    for key, value in keys.items():
        is_misspelt = value is True and difflib.get_close_matches(key.lower(), ["drop"], cutoff=0.75)
        is_nested = key == "custom" and isinstance(value, dict) and value.get("drop") is True
        if is_misspelt or is_nested or (key.lower() == "drop" and value):
            raise mistake(f"'{key}' here would drop nothing", "Write 'drop: true' directly on the field.", key)


def _lift_anonymize(field: Block) -> Block:
    custom = field.get("custom")
    if not isinstance(custom, dict) or "anonymize" not in custom:
        return field
    if "anonymize" in field:
        raise mistake("this field has two 'anonymize' blocks", "Keep one.", "custom", "anonymize")
    # Checked where it stands, so that a mistake in it gets its own line.
    TypeAdapter(dict[str, dict[str, Anonymize]]).validate_python({"custom": {"anonymize": custom["anonymize"]}})
    rest = {key: value for key, value in custom.items() if key != "anonymize"}
    lifted = field.holding({**field, "custom": rest, "anonymize": custom["anonymize"]})
    return lifted if rest else lifted.without("custom")


class Reference(Published):
    """What a foreign key points at. `resource` is empty for a reference to the same resource."""

    resource: Text = ""
    fields: Names


class ForeignKey(Published):
    """Fields whose values must occur in other fields."""

    fields: Names
    reference: Reference

    @model_validator(mode="after")
    def _same_width(self) -> Self:
        if len(self.fields) != len(self.reference.fields):
            raise mistake("a foreign key and its reference differ in length", "List as many fields in both.")
        return self


class Schema(Published):
    """A Table Schema: the fields of a table, and its keys."""

    fields: tuple[Field, ...]
    missing_values: tuple[MissingValue, ...] = Key(("",), alias="missingValues")
    primary_key: Names = Key((), alias="primaryKey")
    foreign_keys: tuple[ForeignKey, ...] = Key((), alias="foreignKeys")
    unique_keys: tuple[Names, ...] = Key((), alias="uniqueKeys")

    def missing_values_of(self, field: Field) -> tuple[str, ...]:
        return self.missing_values if field.missing_values is None else field.missing_values

    @property
    def published_fields(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if not field.drop)

    def read_by_rule_of(self, field: Field) -> set[str]:
        """The source names of the fields that its `filter` or `context` may read."""
        rule = field.anonymize
        words = {rule.context, *re.findall(r"\w+", rule.filter or "")} if rule else set()
        return {other.name for other in self.fields if not words.isdisjoint((other.name, other.output_name))}

    def _private(self) -> list[Any]:
        hidden = [field.block for field in self.fields if field.anonymize or field.drop]
        quoted = [block.get(key) for block in hidden for key in ("anonymize", *SAMPLE_KEYS)]
        return quoted + [block.get("constraints", {}).get("enum") for block in hidden]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for names in ([field.name for field in self.fields], [field.output_name for field in self.fields]):
            for name, count in Counter(names).items():
                if count > 1:
                    last = len(names) - 1 - names[::-1].index(name)
                    raise mistake(f"two fields are called '{name}'", "Rename one of them.", "fields", last)
        known = {name for field in self.fields for name in (field.name, field.output_name)}
        kept = {name for field in self.published_fields for name in (field.name, field.output_name)}
        keys = [("primaryKey", self.primary_key), *(("foreignKeys", key.fields) for key in self.foreign_keys)]
        keys += [("uniqueKeys", key) for key in self.unique_keys]
        for where, used in keys:
            for name in set(used) - known:
                raise mistake(f"'{where}' names '{name}', which is not a field", suggest(name, known), where)
            for name in set(used) - kept:
                hint = "Remove the key, or anonymize the field instead."
                raise mistake(f"'{where}' names '{name}', which is dropped", hint, where)
        if self.fields and not kept:
            raise mistake("every field is dropped", "Remove the resource instead.", "fields")
        refuse_stray_drop(self.model_extra or {})
        return self


def load_schema(schema: Any, folder: Path, location: Location | None = None) -> Schema:
    """A schema that is given inline, or as the path of a YAML or JSON file relative to `folder`."""
    return parse(Schema, Inliner(folder).schema(schema, location), "a schema", location)
