"""A file in `pipelines/`."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, PrivateAttr, model_validator

from cartage_core.config.project.controls import ControlSpec, ReadBackSpec
from cartage_core.config.project.examples import Example
from cartage_core.config.project.names import identifier
from cartage_core.config.project.partitions import IN_A_RUN_NAME, Partition, Partitions, whole_name
from cartage_core.config.project.source import SourceSpec
from cartage_core.config.project.steps import Steps, StepSpec
from cartage_core.config.project.tables import Tables, replaced_output, table_block
from cartage_core.config.yaml.blocks import Block, spelling
from cartage_core.config.yaml.model import Model, Names, Raw, Text, mistake, parse
from cartage_core.errors import CartageError, Collector, suggest


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise mistake(f"'{name}' cannot be a pipeline's name", "Use letters, digits and _, and no digit first.")
    return name


def _percentage(value: Any) -> Decimal:
    """The sign is required, as 0.05 and 5 could each mean five percent."""
    found = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%", str(value))
    if found is None or Decimal(found[1]) > 100:
        raise mistake("expected a percentage here", "Write a number from 0 to 100 with its sign: 5% or 0.5%.")
    return Decimal(found[1])


class FailAbove(Model):
    """A share of open documents that is tolerated."""

    fail_above: Annotated[Decimal, PlainValidator(_percentage, json_schema_input_type=str)] = Field(
        description="What depends on the pipeline runs unless more than this share of its documents is open: 5%."
    )


def _on_rejects(value: Any) -> OnRejects:
    if isinstance(value, dict):
        return FailAbove.model_validate(value)
    if value == "error" or value == "warn":
        return cast(OnRejects, str(value))
    raise mistake(f"'on_rejects' cannot be '{spelling(value)}'", "Write error, warn, or {fail_above: 5%}.")


OnRejects = Literal["error", "warn"] | FailAbove
OnRejectsSetting = Annotated[OnRejects, PlainValidator(_on_rejects, json_schema_input_type=OnRejects)]


class DestinationSpec(Model):
    """A pipeline's `destination`, or one of its `destinations`. Other keys are the adapter's options."""

    model_config = ConfigDict(extra="allow")
    connection: Text = Field(description="A connection from connections.yaml.")
    name: Text | None = Field(None, description="Tells apart destinations that share a connection.")
    read_back: ReadBackSpec | None = Field(None, description="Where 'cartage reconcile' finds what was loaded.")

    @property
    def options(self) -> Block:
        return self.block.without("connection", "name", "read_back")

    @property
    def key(self) -> str:
        return re.sub(r"[^A-Za-z0-9_]", "_", self.name or self.connection)


class LedgerOptions(Model):
    """The destination options that the ledger reads. A posting sink's own options extend them."""

    ledger: bool = Field(True, description="Remember what was posted, and never post it again.")
    key: Names = Field((), description="Fields that identify a record for good. Default: group_by.")
    group_by: Names = Field((), description="Rows that agree on these fields make one document.")
    on_repeat: Literal["ask", "same_load", "new_load"] = Field(
        "ask", description="What a new or changed file that repeats loaded rows means."
    )
    stop_after: int | None = Field(None, ge=1, description="End the run after this many like refusals in a row.")


@dataclass(frozen=True)
class Route:
    """One destination of a pipeline. Each is a run of its own, with its own state, ledger and rejects."""

    run_name: str
    destination: DestinationSpec
    default_key: tuple[str, ...] = ()  # of a source with children
    table: str | None = None
    partition: Partition | None = None

    def in_partition(self, partition: Partition | None) -> Route:
        """A partition has a run name, and so a state folder, of its own."""
        ending = f"{IN_A_RUN_NAME}{partition.name}" if partition else ""
        return replace(self, run_name=whole_name(self.run_name) + ending, partition=partition)

    @property
    def values(self) -> dict[str, str]:
        """What `${var:table}` and `${partition:...}` stand for."""
        return ({"var:table": self.table} if self.table else {}) | (self.partition.values if self.partition else {})

    @property
    def place(self) -> dict[str, str]:
        """Its `table` and the key of its `partition`, as far as it has them."""
        table = {"table": self.table} if self.table else {}
        return table | ({"partition": self.partition.key} if self.partition else {})

    @property
    def label(self) -> str:
        """What tells it from the other routes of its file, such as `events/2026-01-01/warehouse`."""
        return "/".join([*self.place.values(), self.destination.key])


class Pipeline(Model):
    """One file in `pipelines/`: a source, steps, and one or more destinations.

    A file with `tables` or `partitions` stands for many ordinary pipelines. `of` gives the one that a route runs.
    """

    name: Annotated[Text, AfterValidator(check_name)] = Field(description="Names state, rejects, outputs and assets.")
    description: Text | None = Field(None, description="Shown on the Dagster assets.")
    group: Text | None = Field(None, description="The Dagster asset group.")
    owners: Names = Field((), description="E-mail addresses, or team:<name>.")
    depends_on: Names = Field((), description="Pipelines, or Dagster asset keys as a/b, that come first.")
    on_rejects: OnRejectsSetting | None = Field(None, description="When rejects hold back what depends on it.")
    corrections: Names = Field((), description="Fixed sheets of rejects, which every run applies to their rows.")
    source: SourceSpec
    transforms: Steps = ()
    controls: tuple[ControlSpec, ...] = Field((), description="Totals of the whole source, and what they must be.")
    destination: DestinationSpec | None = None
    destinations: tuple[DestinationSpec, ...] | None = Field(None, min_length=1)
    engine: Text | None = Field(None, description="python or dlt. Default: defaults.engine, or dlt where it is needed.")
    schedule: Raw = Field(default_factory=Block, description="Settings for airflow, dagster or prefect.")
    tests: tuple[Example, ...] = Field((), description="What 'cartage test' takes through the steps.")
    tables: Tables | None = Field(None, min_length=1, description="Each is a pipeline of its own, with these settings.")
    partitions: Partitions | None = Field(None, description="Slices that are run, and replaced, one by one.")
    _path: Path = PrivateAttr()
    _table: str | None = PrivateAttr(None)
    _partition: Partition | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _check_destinations(self) -> Self:
        if (self.destination is None) == (self.destinations is None):
            raise mistake("a pipeline has either 'destination' or 'destinations'", "Give exactly one of them.")
        keys = [one.key for one in self.destinations or ()]
        for at, key in enumerate(keys):
            if key in keys[:at]:
                raise mistake(f"two destinations are called '{key}'", "Give each its own 'name'.", "destinations", at)
        return self

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        writers: dict[tuple[str, ...], str] = {}
        anonymized = {name for step in self.transforms for name in step.anonymize or ()}
        for name, entry in (self.tables or {}).items():
            if anonymized and "transforms" in entry.block and not any(step.anonymize for step in entry.transforms):
                problem = f"the steps of '{name}' take the place of the pipeline's, so nothing of it is anonymized"
                hint = "Repeat the 'anonymize' step here, or move it to the tables that need it."
                raise mistake(problem, hint, "tables", name, "transforms")
            is_partitioned = self.partitions is not None and entry.partitions is None
            for shared in self.destinations or [self.destination]:
                options = {**(shared.block if shared else {}), **entry.destination}
                output = replaced_output(options, name, is_partitioned=is_partitioned)
                if output and (other := writers.setdefault(output, name)) != name:
                    hint = "Put ${var:table} into that name, or give each table its own."
                    raise mistake(f"the tables '{other}' and '{name}' both replace {output[-1]}", hint, "tables", name)
        return self

    @model_validator(mode="after")
    def _check_partitions(self) -> Self:
        """A partition is read whole by each of its runs, so no state may say where to start."""
        cursor, place = self.source.options["incremental"], ("source", "incremental")
        if self.partitions is None or self.tables or not self.source.incremental:
            return self
        if not isinstance(cursor, dict) or self.partitions.static:
            hint = "Remove 'incremental', and choose the partition's files or rows with ${partition:key}."
            raise mistake("a partition is read whole by each of its runs", hint, *place)
        fixed = _BOUNDS | {"lag": None, "last_value_func": "max", "range_start": "closed", "range_end": "open"}
        for key in (key for key in fixed if cursor.get(key, fixed[key]) != fixed[key]):
            raise mistake("a cursor takes its bounds from the partition", f"Remove '{key}'.", *place, key)
        if cursor.get("on_cursor_value_missing") == "include":
            hint = "Write exclude, and load those rows by a pipeline of their own."
            raise mistake("rows with no cursor value would be in every partition", hint, *place)
        return self

    @property
    def path(self) -> Path:
        """The absolute path of the file."""
        return self._path

    @property
    def table(self) -> str | None:
        """Which of its file's `tables` it is."""
        return self._table

    @property
    def label(self) -> str:
        """How `depends_on` and messages name it: `erp`, or for a table `erp/events`."""
        return f"{self.name}/{self._table}" if self._table else self.name

    @cached_property
    def routes(self) -> tuple[Route, ...]:
        if self.tables:
            return tuple(route for table in self.expanded for route in table.routes)
        key, table, partition = self.source.link, self._table, self._partition
        for step in self.transforms:
            key = tuple((step.rename or {}).get(name, name) for name in key)
        name = f"{self.name}__{identifier(table)}" if table else self.name
        named = {name: self.destination} if self.destination else {}
        named |= {f"{name}__{one.key}": one for one in self.destinations or ()}
        return tuple(Route(name, one, key, table).in_partition(partition) for name, one in named.items())

    @property
    def expanded(self) -> tuple[Pipeline, ...]:
        """A pipeline for each of its `tables`, or else itself."""
        return tuple(self._by_table.values()) or (self,)

    @cached_property
    def _by_table(self) -> dict[str | None, Pipeline]:
        found, tables = Collector(), dict[str | None, Pipeline]()
        for name, entry in (self.tables or {}).items():
            with found.attempt():
                tables[name] = table = parse(Pipeline, table_block(self.block, entry), "a pipeline", entry.at())
                table._path, table._table = self._path, name
        found.raise_any()
        return tables

    def of_table(self, name: str | None) -> tuple[Pipeline, ...]:
        """The one of `expanded` that `--table` names, or without a name all of them."""
        if name is not None and name not in (self.tables or ()):
            hint = suggest(name, self.tables) if self.tables else "Leave --table out."
            raise CartageError(f"{self.name} has no table '{name}'", hint, code="unknown_name")
        return tuple(one for one in self.expanded if name in (None, one.table))

    def of(self, route: Route) -> Pipeline:
        """The pipeline that loads just the route's table and partition."""
        if self.tables:
            return self._by_table[route.table].of(route)
        if route.partition is None or route.partition == self._partition:
            return self
        pipeline = Pipeline.model_validate(_with_bounds(self.block))
        pipeline._path, pipeline._table, pipeline._partition = self._path, self._table, route.partition
        return pipeline

    def arguments(self, route: Route, *, destination: bool = True) -> list[str]:
        """What a command takes after the pipeline's name, to be about just this route."""
        chosen = route.place | ({"destination": route.destination.key} if destination and self.destinations else {})
        return [word for name, value in chosen.items() for word in (f"--{name}", value)]

    def routes_to(self, destination: str | None, table: str | None = None) -> list[Route]:
        """All of them, or those into the destination of that name, and of that table."""
        of_tables = [route for one in self.of_table(table) for route in one.routes]
        routes = [route for route in of_tables if destination in (None, route.destination.key)]
        if not routes:
            known = dict.fromkeys(route.destination.key for route in of_tables)
            problem = f"{self.name} has no destination '{destination}'"
            raise CartageError(problem, suggest(destination, known), code="unknown_name")
        return routes

    @property
    def steps(self) -> list[StepSpec]:
        """Its `transforms`, and those of the source's children."""
        return [*self.transforms, *(step for child in self.source.children.values() for step in child.transforms)]

    @property
    def targets(self) -> tuple[Route, ...]:
        """`routes`, under the name that orchestrator plugins know."""
        return self.routes


_BOUNDS = {"initial": "${partition:start}", "end_value": "${partition:end}"}


def _with_bounds(block: Block) -> Block:
    source = block["source"]
    if not isinstance(cursor := source.get("incremental"), Block):
        return block
    return block.holding(block | {"source": source.holding(source | {"incremental": cursor.holding(cursor | _BOUNDS)})})
