"""A pipeline's `tests`."""

from __future__ import annotations

from pydantic import Field

from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import Model, Raw, Text


class Example(Model):
    """One of a pipeline's `tests`: rows, and what the steps must make of them. Files are relative to the project."""

    given: Text = Field(min_length=1, description="A table file that stands in for the source.")
    expect: Text = Field(min_length=1, description="A table file with the records that must leave the steps.")
    rejects: int = Field(0, ge=0, description="How many rows must be rejected.")
    read: Raw = Field(default_factory=Block, description="How to read 'given'. Default: as the source reads its files.")
    child: Text | None = Field(None, description="The child whose steps are tested. Default: the pipeline's own.")
    lookups: dict[str, Text] = Field(
        {}, description="For each lookup in a source or a pipeline, by the field that it writes: a file with the map."
    )
