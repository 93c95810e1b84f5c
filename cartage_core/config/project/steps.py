"""One entry of a pipeline's `transforms`."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from cartage_core.config.package.anonymize import Anonymize
from cartage_core.config.project.user_code import FunctionRef
from cartage_core.config.yaml.blocks import Block, listed, spelling
from cartage_core.config.yaml.model import ONE_OR_MANY, Model, Names, Raw, Text, mistake
from cartage_core.records import SOURCE

FUNCTION_KINDS = ("map", "filter", "batch", "frame")


def _all_or_names(value: Any) -> Any:
    if value is True:
        return value
    names = tuple(map(spelling, listed(value)))
    if value is False or not names or not all(isinstance(name, str) for name in names):
        raise mistake("'trim' is true or a list of fields", "For example: trim: [material, description]")
    return names


def _path_or_block(value: Any) -> Any:
    if not isinstance(value, str | dict):
        raise mistake("'schema' is a file or a mapping with 'fields'", "For example: schema: schemas/materials.yaml")
    return value


def _scalar(value: Any) -> Any:
    if not isinstance(spelling(value), str):
        raise mistake("a default is a single value", "Write text, a number, a date, true or false.")
    return value


def _one_or_several(value: Any) -> Any:
    names = {column: spelling(field) for column, field in value.items()} if isinstance(value, dict) else spelling(value)
    if not names or not all(isinstance(name, str) for name in (names.values() if isinstance(names, dict) else [names])):
        raise mistake("'to' is a column, or columns with their fields", "For example: to: {city: city, land: country}")
    return names


OneOrSeveral = Annotated[
    str | dict[str, str], PlainValidator(_one_or_several, json_schema_input_type=str | dict[str, str])
]
AllOrNames = Annotated[
    Literal[True] | tuple[str, ...],
    PlainValidator(_all_or_names, json_schema_input_type=Literal[True] | str | list[str]),
]
PathOrBlock = Annotated[str | Block, PlainValidator(_path_or_block, json_schema_input_type=str | dict[str, Any])]
Scalar = Annotated[Any, PlainValidator(_scalar, json_schema_input_type=str | float | bool)]
Difference = Literal["leading_zeros", "case", "spaces"]
Differences = Annotated[tuple[Difference, ...], ONE_OR_MANY]
"""The value of `ignore`, which `tables.tolerance` applies."""


class Lookup(Model):
    """The options of a `lookup` step."""

    field: Names = Field(min_length=1, description="The field to look up; several for a key of several parts.")
    target: Text | None = Field(None, description="The field that gets the result. Default: field.")
    values: dict[str, Text | None] | None = Field(None, description="The map, inline: old value to new value.")
    file: Text | None = Field(None, description="A table file with the map, relative to the project.")
    source: Raw = Field(default_factory=Block, description="A source with the map, written like a pipeline's.")
    pipeline: Text | None = Field(None, description="A pipeline whose ledger maps old keys to created keys.")
    from_: Names = Field((), alias="from", description="The map's columns with the old values. Default: the first.")
    to: OneOrSeveral | None = Field(
        None, description="The map's column, or the created key, with the new value. Or several, each with its field."
    )
    ignore: Differences = Field((), description="Differences in spelling that do not count.")
    read: Raw = Field(default_factory=Block, description="How to read the file: encoding, delimiter, sheet and so on.")
    unmapped: Literal["reject", "keep"] = Field("reject", description="What to do with a value that is not in the map.")
    default: Text | None = Field(None, description="The result for values that are not in the map.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.values, self.file, self.source or None, self.pipeline].count(None) != 3:
            raise mistake("a lookup has one of 'values', 'file', 'source' and 'pipeline'", "Give exactly one of them.")
        has_columns = self.file or self.source
        meant = {"from": has_columns, "read": self.file, "to": has_columns or self.pipeline}
        for key, given in {"from": self.from_, "read": self.read, "to": self.to}.items():
            if given and not meant[key]:
                raise mistake(f"'{key}' has no meaning for this kind of lookup", f"Remove '{key}'.", key)
        if self.has_default and "unmapped" in self.model_fields_set:
            raise mistake("a lookup has either 'default' or 'unmapped'", "Remove one of them.", "default")
        if self.has_several_results and self.target:
            raise mistake("'to' names the fields that get the results", "Remove 'target'.", "target")
        has_one_place = self.target is not None and self.unmapped != "keep"
        if len(self.field) > 1 and (self.values is not None or not (has_one_place or self.has_several_results)):
            hint = "Give it a 'target', and a 'file', 'source' or 'pipeline'. It cannot keep unmapped values."
            raise mistake("this lookup has several fields", hint, "field")
        if self.from_ and len(self.from_) != len(self.field):
            raise mistake("'from' and 'field' differ in length", "Name one column of the file for each field.", "from")
        return self

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    @property
    def has_several_results(self) -> bool:
        return isinstance(self.to, dict)

    @property
    def columns(self) -> list[str]:
        """Those of the map that `to` names."""
        return [self.to] if isinstance(self.to, str) else list(self.to or ())

    @property
    def results(self) -> list[str]:
        """The fields that it writes."""
        return list(self.to.values()) if isinstance(self.to, dict) else [self.target or self.field[0]]


class StepSpec(Model):
    """One entry of a pipeline's `transforms`."""

    map: FunctionRef | None = Field(None, description="module:function that takes a record and returns one.")
    filter: FunctionRef | None = Field(None, description="module:function; records for which it is true are kept.")
    batch: FunctionRef | None = Field(None, description="module:function that takes and returns a list of records.")
    frame: FunctionRef | None = Field(None, description="module:function that takes and returns a Polars DataFrame.")
    rename: dict[str, Text] | None = Field(None, min_length=1, description="Old name to new name.")
    select: Names | None = Field(None, min_length=1, description="The fields to keep, in this order.")
    drop: Names | None = Field(None, min_length=1, description="The fields to leave out.")
    where: Text | None = Field(None, description="An SQL condition; records for which it is true are kept.")
    derive: dict[str, Text] | None = Field(None, min_length=1, description="Field to the SQL expression for it.")
    trim: AllOrNames | None = Field(None, description="Strip surrounding spaces: true for all text, or some fields.")
    defaults: dict[str, Scalar] | None = Field(None, min_length=1, description="Field to the value of its empty cells.")
    schema_: PathOrBlock | None = Field(None, alias="schema", description="A Table Schema, inline or a file's path.")
    lookup: Lookup | None = Field(None, description="Replace values by a map.")
    unique: Names | None = Field(None, min_length=1, description="Reject a record that repeats these fields' values.")
    anonymize: dict[str, Anonymize] | None = Field(
        None, min_length=1, description="Field to its method, as in packages."
    )
    with_: Raw = Field(default_factory=Block, alias="with", description="Keyword arguments of the function.")
    optional: Names = Field((), description="Fields of a built-in step that the data may lack; they count as empty.")
    on_error: Literal["record", "fail"] = Field("record", description="Reject the record, or stop the run.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self._kinds()) != 1:
            raise mistake("a step does exactly one thing", f"Give it one of: {', '.join(KINDS)}.")
        misplaced, given = ("optional", self.optional) if self.kind in FUNCTION_KINDS else ("with", self.with_)
        if given:
            raise mistake(f"a {self.kind} step takes no '{misplaced}'", f"Remove '{misplaced}'.", misplaced)
        return self

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if SOURCE in (*(self.drop or ()), *(self.derive or ()), *(self.lookup.results if self.lookup else ())):
            raise mistake(
                f"'{SOURCE}' is a record's file and line, which no step changes", "Use another name.", self.kind
            )
        names = list(self.rename.values()) if self.rename else self.lookup.results if self.lookup else self.select or ()
        for at, name in enumerate(names):
            if name in names[:at]:
                raise mistake(f"two fields would be called '{name}'", "Use each name once.", self.kind)
        return self

    @property
    def kind(self) -> str:
        return self._kinds()[0]

    @property
    def connection(self) -> str | None:
        """The one from which a lookup reads its map."""
        name = spelling(self.lookup.source.get("connection")) if self.lookup else None
        return name if isinstance(name, str) else None

    @property
    def needs_key(self) -> bool:
        """Whether it makes tokens with the anonymization key."""
        return any(rule.method == "aes_siv" for rule in (self.anonymize or {}).values())

    def _kinds(self) -> list[str]:
        return [kind for kind, name in _ATTRIBUTES.items() if getattr(self, name) is not None]


Steps = Annotated[tuple[StepSpec, ...], BeforeValidator(lambda steps: () if steps is None else steps)]

_ATTRIBUTES = {
    info.alias or name: name
    for name, info in StepSpec.model_fields.items()
    if name not in ("with_", "optional", "on_error")
}
KINDS = list(_ATTRIBUTES)
