"""The `dlt` source. It imports the user's function at once, so that `validate` checks it, and calls it only to read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cartage_core.config.project.user_code import FunctionRef, check_call, load_function
from cartage_core.config.yaml.blocks import Block, plain
from cartage_core.config.yaml.model import Model, Raw, Text, parse
from cartage_core.contracts.sources import SourceCapabilities
from cartage_core.dlt_support.bounds import like
from cartage_core.dlt_support.runtime import dlt_failures, dlt_runtime
from cartage_core.errors import CartageError, Collector, located, suggest
from cartage_core.sources.dlt.base import ResourceOptions, ResourceSource
from cartage_core.sources.dlt.cursor import Cursor, cursor_or_none


class DltSourceSettings(Model):
    """The keys of its connection: none, since a dlt source needs no connection."""


class DltSourceOptions(ResourceOptions):
    """The keys of a pipeline's `source` block, for `type: dlt`."""

    ref: FunctionRef = Field(description="module:function that returns a dlt source or resource.")
    with_: Raw = Field(default_factory=Block, alias="with", description="Keyword arguments of the function.")
    resource: Text | None = Field(None, description="The one resource to read. Default: all that are selected.")
    incremental: Annotated[Cursor | None, cursor_or_none(Cursor)] = Field(
        None, description="A cursor for every selected resource."
    )


class DltSource(ResourceSource):
    """The resources that a function of the user's makes."""

    capabilities = SourceCapabilities(dlt_resources=True, table_options=("resource",))
    settings_model = DltSourceSettings
    options_model = DltSourceOptions
    _options: DltSourceOptions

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

    def dlt_resources(self) -> list[Any]:
        """The selected resources, each with the cursor."""
        import dlt

        from cartage_core.dlt_support.resources import TypedBounds, is_ready, selected_resources

        options = self._options
        with dlt_failures(options.ref, "Check the function and its 'with'.", options.at("ref")):
            made = self._function if is_ready(self._function) else self._function(**plain(options.with_))
            with located(options.at("ref")):
                resources = selected_resources(made, options.ref.partition(":")[2])
            if options.resource is not None:
                resources = [self._named(resources, options.resource)]
            if cursor := options.incremental:
                for resource in resources:
                    resource.apply_hints(incremental=dlt.sources.incremental(**cursor.arguments))
                    resource.add_step(TypedBounds(like if self._is_partition else None))
        return resources

    def _named(self, resources: list[Any], name: str) -> Any:
        by_name = {resource.name: resource for resource in resources}
        if name not in by_name:
            problem, where = f"{self._options.ref} has no resource '{name}'", self._options.at("resource")
            raise CartageError(problem, suggest(name, by_name), location=where, code="unknown_name")
        return by_name[name]

    def _checked_function(self) -> Callable[..., Any]:
        from cartage_core.dlt_support.resources import is_ready

        options = self._options
        with located(options.at("ref")):
            function = load_function(options.ref)
        with located(options.at("with") if options.with_ else options.at("ref")):
            check_call((lambda: None) if is_ready(function) else function, options.ref, 0, options.with_)
        return function
