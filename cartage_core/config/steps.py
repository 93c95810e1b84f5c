"""One entry of a pipeline's `transforms`."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from cartage_core.config.blocks import Block
from cartage_core.config.functions import FunctionRef
from cartage_core.config.model import Model, Raw, mistake


class StepSpec(Model):
    map: FunctionRef | None = Field(None, description="module:function that takes a record and returns one.")
    filter: FunctionRef | None = Field(None, description="module:function; records for which it is true are kept.")
    batch: FunctionRef | None = Field(None, description="module:function that takes and returns a list of records.")
    with_: Raw = Field(default_factory=Block, alias="with", description="Keyword arguments of the function.")
    on_error: Literal["record", "fail"] = Field("record", description="Reject the record, or stop the run.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self._kinds()) != 1:
            raise mistake("a step does exactly one thing", f"Give it one of: {', '.join(KINDS)}.")
        return self

    @property
    def kind(self) -> str:
        return self._kinds()[0]

    def _kinds(self) -> list[str]:
        return [kind for kind in KINDS if getattr(self, kind) is not None]


KINDS = [info.alias or name for name, info in StepSpec.model_fields.items() if name not in ("with_", "on_error")]
