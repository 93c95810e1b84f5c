"""What proves a load: a pipeline's `controls`, and a destination's `read_back`."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from cartage_core.config.project.source import Link
from cartage_core.config.yaml.blocks import Block, spelling
from cartage_core.config.yaml.model import Model, Names, Raw, Text, mistake


class ControlSpec(Model):
    """One of a pipeline's `controls`."""

    sum: Text = Field(min_length=1, description="The field to add up, as the steps leave it: amount, or items.amount.")
    by: Names = Field((), description="Fields of the same row or its ancestors. Each group has its own total.")
    equals: Text | None = Field(None, description="What each total must be.")
    expect: Text | None = Field(None, description="A table file in the project, with the 'by' columns and a total.")
    read: Raw = Field(default_factory=Block, description="How to read that file: a source's options, such as sheet.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.equals is not None and self.expect is not None:
            raise mistake("a control has either 'equals' or 'expect'", "Remove one of them.", "expect")
        if self.read and self.expect is None:
            raise mistake("'read' is for the file in 'expect'", "Remove it, or name that file.", "read")
        for key in {"equals", "expect"} & self.block.keys():
            if not getattr(self, key):
                raise mistake(f"'{key}' is empty, so nothing would be checked", "Give it a value, or remove it.", key)
        return self

    @property
    def name(self) -> str:
        """For people, and for the ledger, which keeps amounts under it."""
        return f"{self.sum} by {', '.join(self.by)}" if self.by else self.sum


class ReadBackSpec(Model):
    """A destination's `read_back`: where `reconcile` finds what was loaded."""

    source: Raw = Field(description="Any source: an SAP table, an entity or an exported file.")
    match: Link = Field(min_length=1, description="Record fields or created keys, each with the column that has it.")
    compare: Link = Field({}, description="Record fields, each with the column that must agree with it.")

    @property
    def connection(self) -> str | None:
        name = spelling(self.source.get("connection"))
        return name if isinstance(name, str) else None
