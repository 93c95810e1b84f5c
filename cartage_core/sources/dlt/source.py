"""The `dlt` source. It imports the user's function at once, so that `validate` checks it, and calls it only to read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from cartage_core.config.project.user_code import FunctionRef, check_call, load_function
from cartage_core.config.yaml.blocks import Block, plain
from cartage_core.config.yaml.model import Model, Names, Plain, Raw, Text, mistake, parse
from cartage_core.contracts.sources import Source, SourceCapabilities
from cartage_core.dlt_support.runtime import dlt_failures, dlt_runtime
from cartage_core.errors import CartageError, Collector, located
from cartage_core.records import Batch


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


class DltSource(Source):
    """The resources that a function of the user's makes."""

    capabilities = SourceCapabilities(dlt_resources=True)
    settings_model = DltSourceSettings
    options_model = DltSourceOptions

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        found = Collector()
        with found.attempt():
            parse(DltSourceSettings, config, "a dlt source's connection")
        with found.attempt():
            self._options = parse(DltSourceOptions, options, "a dlt source")
            with dlt_runtime(root):
                self._function = self._checked_function()
        found.raise_any()
        self._root = root

    def check_without_cursors(self) -> None:
        """For an engine that keeps no dlt state."""
        if self._options.incremental:
            hint, where = "Add 'engine: dlt' to the pipeline.", self._options.at("incremental")
            raise CartageError("a dlt cursor needs the dlt engine", hint, location=where, code="invalid_option")

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        from cartage_core.dlt_support.resources import as_source
        from cartage_core.sources.dlt.items import batches

        self.check_without_cursors()
        with dlt_runtime(self._root):
            yield from batches(as_source(self.dlt_resources(), "cartage"), self._options.batch_size)

    def dlt_resources(self) -> list[Any]:
        """The selected resources, each with the cursor."""
        import dlt

        from cartage_core.dlt_support.resources import TypedBounds, is_ready, selected_resources

        options = self._options
        with dlt_failures(options.ref, "Check the function and its 'with'.", options.at("ref")):
            made = self._function if is_ready(self._function) else self._function(**plain(options.with_))
            with located(options.at("ref")):
                resources = selected_resources(made, options.ref.partition(":")[2])
            if cursor := options.incremental:
                for resource in resources:
                    resource.apply_hints(incremental=dlt.sources.incremental(**cursor.arguments))
                    resource.add_step(TypedBounds())
        return resources

    def _checked_function(self) -> Callable[..., Any]:
        from cartage_core.dlt_support.resources import is_ready

        options = self._options
        with located(options.at("ref")):
            function = load_function(options.ref)
        with located(options.at("with") if options.with_ else options.at("ref")):
            check_call((lambda: None) if is_ready(function) else function, options.ref, 0, options.with_)
        return function
