"""A file in `pipelines/`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, PrivateAttr, model_validator

from cartage_core.config.project.controls import ControlSpec, ReadBackSpec
from cartage_core.config.project.examples import Example
from cartage_core.config.project.source import SourceSpec
from cartage_core.config.project.steps import Steps, StepSpec
from cartage_core.config.yaml.blocks import Block, spelling
from cartage_core.config.yaml.model import Model, Names, Raw, Text, mistake
from cartage_core.errors import CartageError, suggest


def _check_name(name: str) -> str:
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


class Pipeline(Model):
    """One file in `pipelines/`: a source, steps, and one or more destinations."""

    name: Annotated[Text, AfterValidator(_check_name)] = Field(description="Names state, rejects, outputs and assets.")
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
    _path: Path = PrivateAttr()

    @model_validator(mode="after")
    def _check_destinations(self) -> Self:
        if (self.destination is None) == (self.destinations is None):
            raise mistake("a pipeline has either 'destination' or 'destinations'", "Give exactly one of them.")
        keys = [one.key for one in self.destinations or ()]
        for at, key in enumerate(keys):
            if key in keys[:at]:
                raise mistake(f"two destinations are called '{key}'", "Give each its own 'name'.", "destinations", at)
        return self

    @property
    def path(self) -> Path:
        """The absolute path of the file."""
        return self._path

    @property
    def routes(self) -> tuple[Route, ...]:
        key = self.source.link
        for step in self.transforms:
            key = tuple((step.rename or {}).get(name, name) for name in key)
        if self.destination is not None:
            return (Route(self.name, self.destination, key),)
        return tuple(Route(f"{self.name}__{one.key}", one, key) for one in self.destinations or ())

    def routes_to(self, destination: str | None) -> list[Route]:
        """All of them, or those into the destination of that name."""
        routes = [route for route in self.routes if destination in (None, route.destination.key)]
        if not routes:
            known = [route.destination.key for route in self.routes]
            raise CartageError(f"{self.name} has no destination '{destination}'", suggest(destination, known))
        return routes

    @property
    def steps(self) -> list[StepSpec]:
        """Its `transforms`, and those of the source's children."""
        return [*self.transforms, *(step for child in self.source.children.values() for step in child.transforms)]

    @property
    def targets(self) -> tuple[Route, ...]:
        """`routes`, under the name that orchestrator plugins know."""
        return self.routes
