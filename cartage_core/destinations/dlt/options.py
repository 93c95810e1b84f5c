"""The keys of a `type: dlt` connection, and of a destination that uses one."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, ConfigDict, Field

from cartage_core.config.project.user_code import FunctionRef
from cartage_core.config.yaml.blocks import Block, plain
from cartage_core.config.yaml.model import Model, Names, Plain, Raw, Text, mistake
from cartage_core.errors import suggest

DispositionName = Literal["append", "replace", "merge"]
DataType = Literal["text", "double", "bool", "timestamp", "bigint", "binary", "json", "decimal", "wei", "date", "time"]


class Tuning(Model):
    """The keys that configure dlt itself. They are set on the connection as a default, or on the destination."""

    naming: Text | None = Field(None, description="A naming convention of dlt's, or a module with a NamingConvention.")
    dlt_config: dict[str, Plain] = Field({}, description="Any dlt config keys, applied to this run only.")

    @property
    def variables(self) -> dict[str, str]:
        """The same as environment variables, which is how dlt's worker processes get them too."""
        settings = self.dlt_config | ({"schema.naming": self.naming} if self.naming else {})
        return {
            key.upper().replace(".", "__"): value if isinstance(value, str) else json.dumps(value, default=str)
            for key, value in settings.items()
        }


class DltSettings(Tuning):
    """The keys of a connection of type `dlt`. Any others are the arguments of the factory."""

    model_config = ConfigDict(extra="allow")
    destination: Text = Field(description="A factory in dlt.destinations, or a module:function that returns one.")

    @property
    def arguments(self) -> Block:
        return self.block.without(*DltSettings.model_fields)


class Hook(Model):
    """An entry of `after_load`: a function to call once dlt has loaded."""

    ref: FunctionRef = Field(description="module:function, called with the dlt pipeline.")
    with_: Raw = Field(default_factory=Block, alias="with", description="Keyword arguments of the function.")


class Column(Model):
    """An entry of `columns`. Any other keys are dlt's column hints."""

    model_config = ConfigDict(extra="allow")
    data_type: DataType | None = Field(None, description="dlt's type of the column.")
    precision: int | None = Field(None, description="Digits of a decimal, bits of an integer, or length of text.")
    scale: int | None = Field(None, description="Digits after the point.")
    nullable: bool | None = Field(None, description="Whether the column may be null.")


class Disposition(Model):
    """A `write_disposition` in its long form. Any other keys are dlt's settings of the strategy."""

    model_config = ConfigDict(extra="allow")
    disposition: DispositionName = Field(description="append, replace or merge.")
    strategy: Text | None = Field(None, description="A merge strategy of dlt's, such as upsert or scd2.")


def _as_hook(value: Any) -> Any:
    return {"ref": value} if isinstance(value, str) else value


def _as_disposition(value: Any) -> Any:
    if isinstance(value, str) and value not in get_args(DispositionName):
        raise mistake(f"'write_disposition' cannot be '{value}'", suggest(value, get_args(DispositionName)))
    return {"disposition": value} if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _by_name(columns: Any) -> Any:
    """dlt also takes a list of columns, each with its `name`."""
    if isinstance(columns, list) and all(isinstance(column, dict) and "name" in column for column in columns):
        return {column["name"]: column for column in columns}
    return columns


HookEntry = Annotated[Hook, BeforeValidator(_as_hook, json_schema_input_type=Hook | str)]


class DltOptions(Tuning):
    """The keys of a pipeline's `destination` block, for a connection of type `dlt`."""

    dataset_name: Text | None = Field(None, description="The schema or folder. Default: the pipeline's name.")
    table_name: Text | None = Field(None, description="Default: the resource's name, or for files the pipeline's.")
    write_disposition: Annotated[
        Disposition | None,
        BeforeValidator(_as_disposition, json_schema_input_type=DispositionName | Disposition | None),
    ] = Field(None, description="append, replace or merge. Default: the resource's hint, else append.")
    primary_key: Names | None = Field(None, description="The fields that identify a row in a merge.")
    merge_key: Names | None = Field(None, description="A merge replaces all rows that agree on these fields.")
    columns: Annotated[dict[str, Column], BeforeValidator(_by_name)] = Field({}, description="Hints by column name.")
    loader_file_format: Text | None = Field(None, description="parquet, jsonl, csv or insert_values.")
    after_load: Annotated[tuple[HookEntry, ...], BeforeValidator(_listed)] = Field(
        (), description="Functions to call after a successful load."
    )

    @property
    def hints(self) -> dict[str, Any]:
        """The arguments of dlt's `apply_hints` that are set."""
        disposition = plain(self.write_disposition.model_dump(exclude_none=True)) if self.write_disposition else {}
        hints = {
            "table_name": self.table_name,
            "write_disposition": disposition["disposition"] if len(disposition) == 1 else disposition,
            "primary_key": _key(self.primary_key),
            "merge_key": _key(self.merge_key),
            "columns": {name: plain(column.model_dump(exclude_none=True)) for name, column in self.columns.items()},
        }
        return {name: hint for name, hint in hints.items() if hint}


def _key(names: tuple[str, ...] | None) -> str | list[str]:
    return names[0] if names and len(names) == 1 else list(names or ())
