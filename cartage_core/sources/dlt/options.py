"""The keys of `source: {type: dlt}`."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from cartage_core.config.project.user_code import FunctionRef
from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import Model, Names, Plain, Raw, Text, mistake


def _cursor_or_none(value: Any) -> Any:
    if value is True:
        raise mistake("a dlt source's 'incremental' names a cursor", "Write incremental: {cursor: updated_at}.")
    return None if value is False else value


class Cursor(Model):
    """A source's `incremental`. Apart from `cursor` and `initial`, its keys are those of `dlt.sources.incremental`."""

    cursor: Text = Field(description="The field, or JSON path, whose value grows with each change.")
    initial: Plain = Field(None, description="Where the first run starts.")
    end_value: Plain = Field(None, description="Where to stop. With it, the stored cursor is neither used nor moved.")
    lag: int | float | None = Field(None, description="How far before the stored cursor to read again.")
    primary_key: Names | None = Field(None, description="Tells apart the rows that have the last cursor value.")
    row_order: Literal["asc", "desc"] | None = Field(None, description="If rows are sorted, stop at the range's end.")
    last_value_func: Literal["max", "min"] = Field("max", description="The direction in which the cursor moves.")
    on_cursor_value_missing: Literal["raise", "include", "exclude"] = Field(
        "raise", description="What to do with a row that has no cursor value."
    )
    range_start: Literal["closed", "open"] = Field("closed", description="Whether the start value is read.")
    range_end: Literal["closed", "open"] = Field("open", description="Whether end_value is read.")

    @property
    def arguments(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self.model_fields_set - {"cursor", "initial"}}
        return {"cursor_path": self.cursor, "initial_value": self.initial, **given}


class DltSourceSettings(Model):
    """The keys of its connection: none, since a dlt source needs no connection."""


class DltSourceOptions(Model):
    """The keys of a pipeline's `source` block, for `type: dlt`."""

    ref: FunctionRef = Field(description="module:function that returns a dlt source or resource.")
    with_: Raw = Field(default_factory=Block, alias="with", description="Keyword arguments of the function.")
    incremental: Annotated[
        Cursor | None, BeforeValidator(_cursor_or_none, json_schema_input_type=Cursor | Literal[False] | None)
    ] = Field(None, description="A cursor for every selected resource. Needs the dlt engine.")
    batch_size: int = Field(100, gt=0, description="How many records a batch step or a record sink gets at a time.")
