"""The options of an `odata` destination."""

from __future__ import annotations

import datetime as dt
from typing import Literal, Self

from pydantic import Field, model_validator

from cartage_core.config.project.pipeline import LedgerOptions
from cartage_core.config.schedule.settings import Duration
from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import Names, Raw, Text, mistake
from cartage_core.odata.settings import ServiceName


class ODataOptions(LedgerOptions):
    """The keys of a pipeline's `destination` block, for a connection of type `odata`."""

    service: ServiceName = Field(description="The rest of the service's path, after the connection's url.")
    entity: Text = Field(description="The entity set in which documents are created.")
    mapping: dict[str, Names] = Field(min_length=1, description="Record field: a target, or a list of targets.")
    constants: Raw = Field(default_factory=Block, description="Target: a fixed value.")
    distinct: Names = Field((), description="Collections in which identical rows of one document collapse.")
    added_by_system: Names = Field((), description="Collections in which rows that were not sent are no difference.")
    sessions: int = Field(1, ge=1, le=64, description="How many connections post at once.")
    per_request: int = Field(1, ge=1, le=1000, description="Documents in one $batch, each its own change set.")
    lock_retries: int = Field(5, ge=0, le=100, description="How often a locked or throttled request is sent again.")
    lock_wait: float = Field(0.5, ge=0, le=60, description="Seconds before the first retry. It doubles, up to 60.")
    find_by: Names = Field((), description="Mapped properties that identify a document in the system.")
    find_after: Duration = Field(
        dt.timedelta(minutes=10), description="How long after it was sent a document may still turn up."
    )
    on_change: Literal["reject", "update"] = Field(
        "reject", description="What to do with a loaded document that has changed in the source."
    )

    @model_validator(mode="after")
    def _check_ledger(self) -> Self:
        if self.on_change == "update" and self.ledger is False:
            raise mistake("'on_change: update' needs the ledger", "Remove 'ledger: false'.", "on_change")
        return self
