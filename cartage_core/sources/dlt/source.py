"""The `dlt` source. It imports the user's function at once, so that `validate` checks it, and calls it only to read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cartage_core.config.project.user_code import check_call, load_function
from cartage_core.config.yaml.blocks import plain
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.sources import Source, SourceCapabilities
from cartage_core.dlt_support.runtime import dlt_failures, dlt_runtime
from cartage_core.errors import CartageError, Collector, located
from cartage_core.records import Batch
from cartage_core.sources.dlt.options import DltSourceOptions, DltSourceSettings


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

        from cartage_core.dlt_support.cursor_bounds import TypedBounds
        from cartage_core.dlt_support.resources import is_ready, selected_resources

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
