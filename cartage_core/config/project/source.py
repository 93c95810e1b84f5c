"""A pipeline's `source`, and the child tables that make documents with it."""

from __future__ import annotations

import graphlib
import re
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from cartage_core.config.project.steps import Differences, Steps
from cartage_core.config.yaml.blocks import Block, listed, spelling
from cartage_core.config.yaml.model import Model, Text, mistake
from cartage_core.errors import suggest


def _as_pairs(on: Any) -> Any:
    return on if isinstance(on, dict) else {spelling(name): name for name in listed(on) if not isinstance(name, dict)}


Link = Annotated[dict[str, Text], BeforeValidator(_as_pairs, json_schema_input_type=str | list[str] | dict[str, str])]


def is_on(incremental: Any) -> bool:
    """The value of `incremental`. It may be text, such as `no`, which a source's model reads as pydantic does."""
    return bool(incremental) and str(incremental).lower() not in ("0", "off", "f", "false", "n", "no")


class ChildSpec(Model):
    """One of a source's `children`. Other keys are the adapter's options."""

    model_config = ConfigDict(extra="allow")
    connection: Text | None = Field(None, description="Default: that of the source.")
    type: Text | None = Field(None, description="For sources that need no connection: dlt or datapackage.")
    parent: Text | None = Field(None, description="The child that its rows hang from. Default: the source's own table.")
    on: Link = Field(min_length=1, description="A field, a list, or a map from its fields to the parent's.")
    ignore: Differences = Field((), description="Differences that do not count in 'on': leading_zeros, case, spaces.")
    required: bool = Field(False, description="Reject a parent that has no row of this table.")
    transforms: Steps = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.connection is not None and self.type is not None:
            raise mistake("a child has either 'connection' or 'type'", "Remove one of them.", "type")
        if "children" in self.block:
            raise mistake("a child has no 'children'", "List them beside it, each with its 'parent'.", "children")
        return self


class SourceSpec(Model):
    """A pipeline's `source`. Other keys are the adapter's options."""

    model_config = ConfigDict(extra="allow")
    connection: Text | None = Field(None, description="A connection from connections.yaml.")
    type: Text | None = Field(None, description="For sources that need no connection: dlt or datapackage.")
    children: dict[str, ChildSpec] = Field({}, description="More tables, whose rows make documents with this one's.")

    @model_validator(mode="after")
    def _one_of(self) -> Self:
        if (self.connection is None) == (self.type is None):
            raise mistake("a source has either 'connection' or 'type'", "Name a connection, or write 'type: dlt'.")
        return self

    @model_validator(mode="after")
    def _a_tree(self) -> Self:
        for name, child in self.children.items():
            if not re.fullmatch(r"[^\W\d]\w{0,30}", name):  # it also names a worksheet
                hint = "Use up to 31 letters, digits and _, and no digit first."
                raise mistake(f"'{name}' cannot be a child's name", hint, "children", name)
            if child.parent is not None and child.parent not in self.children:
                hint = f"{suggest(child.parent, self.children)} Without 'parent', it is the source's own table."
                raise mistake(f"there is no child '{child.parent}'", hint, "children", name, "parent")
            if is_on(child.block.get("incremental")) and not self.incremental:
                hint = "Set it on the source: a change to any table makes the run read all of them."
                raise mistake("a child cannot be incremental alone", hint, "children", name, "incremental")
        try:
            self._top_down()
        except graphlib.CycleError as error:
            names, hint = error.args[1], "Leave 'parent' out of one of them."
            raise mistake(f"these hang from each other: {' -> '.join(names)}", hint, "children", names[0]) from None
        return self

    @property
    def options(self) -> Block:
        options = self.block.without("connection", "type", "children")
        options.setdefault("incremental", False)
        return options

    @property
    def incremental(self) -> bool:
        """A reference counts as on, as it may be in some environment."""
        return is_on(self.options["incremental"])

    @cached_property
    def tables(self) -> dict[str | None, SourceSpec]:
        """Each table as a source of its own, and each after its parent. None names the root."""
        if not self.children:
            return {None: self}
        tables: dict[str | None, Block] = {None: self.block.without("children", "incremental")}
        for name in self._top_down():
            child = self.children[name]
            tables[name] = child.block.without("parent", "on", "ignore", "required", "transforms", "incremental")
            if child.connection is None and child.type is None:
                tables[name].update({"connection": self.connection} if self.connection else {"type": self.type})
        return {name: SourceSpec.model_validate(block) for name, block in tables.items()}

    @property
    def link(self) -> tuple[str, ...]:
        """The root's fields that its first child is linked on. They tell one document from another."""
        return next((tuple(child.on.values()) for child in self.children.values() if child.parent is None), ())

    def _top_down(self) -> list[str]:
        parents = {name: [child.parent] if child.parent else [] for name, child in self.children.items()}
        return list(graphlib.TopologicalSorter(parents).static_order())
