"""A pipeline's `tables`: each entry, laid over the rest of the file, is the YAML of a pipeline of its own."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cartage_core.config.project.controls import ControlSpec
from cartage_core.config.project.examples import Example
from cartage_core.config.project.names import identifier
from cartage_core.config.project.steps import Steps
from cartage_core.config.yaml.blocks import Block, Items, listed, overlay
from cartage_core.config.yaml.model import Model, Names, Raw, Text, mistake

TABLE = "${var:table}"


class TableSpec(Model):
    """One of a pipeline's `tables`: how it differs from the others."""

    description: Text | None = Field(None, description="Shown on the table's asset.")
    depends_on: Names = Field((), description="What comes first, beside what the pipeline depends on.")
    source: Raw = Field(default_factory=Block, description="Laid over the pipeline's source.")
    transforms: Steps = Field((), description="Take the place of the pipeline's steps.")
    destination: Raw = Field(default_factory=Block, description="Laid over each of the pipeline's destinations.")
    controls: tuple[ControlSpec, ...] = Field((), description="Take the place of the pipeline's controls.")
    tests: tuple[Example, ...] = Field((), description="Take the place of the pipeline's tests.")
    partitions: Literal[False] | None = Field(None, description="false: this table is loaded whole.")


def _as_entries(tables: Any) -> Any:
    """An entry may be blank, and a list of names is all blank entries."""
    if isinstance(tables, Items) and all(isinstance(name, str) for name in tables):
        named = Block(dict.fromkeys(tables))
        named.lines = {name: tables.lines[at] for at, name in enumerate(tables)}
        tables = named
    if not isinstance(tables, Block):
        return tables
    entries = {name: Block() if entry is None else entry for name, entry in tables.items()}
    for name in (name for name, entry in tables.items() if entry is None):
        entries[name].location = tables.lines.get(name)
    return tables.holding(entries)


def _check_names(tables: dict[str, TableSpec]) -> dict[str, TableSpec]:
    seen: dict[str, str] = {}
    for name in tables:
        if not re.fullmatch(r"[^\x00-\x1f{}*?\[\]]{1,100}", name) or not re.search(r"\w", name):
            hint = "Use up to 100 characters, and none of {}*?[]. The entry's 'source' can name any table."
            raise mistake(f"'{name}' cannot be a table's name", hint, name)
        if (other := seen.setdefault(identifier(name).casefold(), name)) != name:
            hint = "Rename one, and name what it reads in its 'source'."
            raise mistake(f"the tables '{other}' and '{name}' would share their state and their asset", hint, name)
    return tables


Tables = Annotated[
    dict[str, TableSpec],
    BeforeValidator(_as_entries, json_schema_input_type=dict[str, TableSpec | None] | list[str]),
    AfterValidator(_check_names),
]


def table_block(whole: Block, entry: TableSpec) -> Block:
    """The pipeline that one table is. Mappings merge by key, and any other value takes the other's place."""
    own = entry.block
    block = overlay(whole.without("tables"), own.without("source", "destination", "partitions"), depth=0)
    if "depends_on" in own and "depends_on" in whole:
        block["depends_on"] = [*listed(whole["depends_on"]), *entry.depends_on]
    block.location = entry.at()
    if entry.partitions is False:
        block.pop("partitions", None)
    if entry.source:
        is_another = "connection" in entry.source or "type" in entry.source
        source = whole["source"].without("connection", "type") if is_another else whole["source"]
        block["source"] = _laid_over(source, entry.source)
    if entry.destination and whole.get("destination"):
        block["destination"] = _laid_over(whole["destination"], entry.destination)
    elif entry.destination:
        block["destinations"] = [_laid_over(one, entry.destination) for one in whole["destinations"]]
    return block


def _laid_over(shared: Block, own: Block) -> Block:
    """A blank value takes the shared one away."""
    return overlay(shared, own, depth=1).without(*(key for key, value in own.items() if value is None))


def replaced_output(destination: Mapping[str, Any], table: str, *, is_partitioned: bool) -> tuple[str, ...] | None:
    """The file or table that a destination names and that each run replaces. Two tables must not have the same."""
    how = destination.get("write_disposition")
    replaces = is_partitioned or (how.get("disposition") if isinstance(how, dict) else how) == "replace"
    named = destination.get("table_name") if replaces and "file" not in destination else destination.get("file")
    if named is None or "{run_id}" in str(named):
        return None
    parts = (destination["connection"], destination.get("dataset_name"), named)
    return tuple(str(part).replace(TABLE, table).casefold() for part in parts)


def with_table_name(options: Block, table: str | None, naming: Sequence[str]) -> Block:
    """A source's options. Unless one of those that are `naming` what is read is given, `table` fills the first."""
    is_open = table is not None and naming and options.keys().isdisjoint(naming)
    return options.holding({naming[0]: table, **options}) if is_open else options
