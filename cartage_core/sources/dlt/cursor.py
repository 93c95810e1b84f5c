"""A source's `incremental`, where dlt keeps it."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cartage_core.config.yaml.model import Model, Names, Plain, Text, mistake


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

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if self.end_value is not None and self.initial is None:
            raise mistake("'end_value' needs 'initial'", "Give the start of the range as 'initial'.", "end_value")
        return self

    @property
    def arguments(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self.model_fields_set - {"cursor", "initial"}}
        return {"cursor_path": self.cursor, "initial_value": self.initial, **given}


def cursor_or_none(model: type[Cursor]) -> BeforeValidator:
    """For the field `incremental`, which may also be false."""

    def check(value: Any) -> Any:
        if value is True:
            raise mistake("this source's 'incremental' names a cursor", "Write incremental: {cursor: updated_at}.")
        return None if value is False else value

    return BeforeValidator(check, json_schema_input_type=model | Literal[False] | None)
