"""The `dlt` destination. It checks all that it can without connecting, and tells the dlt engine how to load."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cartage_core.config.project.user_code import check_call, load_function, project_imports
from cartage_core.config.yaml.blocks import plain
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.destinations import DltLoadedDestination
from cartage_core.destinations.dlt.options import DltOptions, DltSettings, Hook
from cartage_core.dlt_support.runtime import dlt_failures, dlt_runtime
from cartage_core.errors import Collector, located

_CHECK_SETTINGS = "Check the connection's settings, and that dlt's extra for this destination is installed."


class DltDestination(DltLoadedDestination):
    """Any destination of dlt's: a database, a warehouse or a lake."""

    capabilities = replace(DltLoadedDestination.capabilities, table_options=("table_name",))
    settings_model = DltSettings
    options_model = DltOptions

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        found = Collector()
        with dlt_runtime(root):
            from cartage_core.destinations.dlt.checks import checked_factory, hint_mistakes, naming_mistakes

            with found.attempt():
                self._settings = parse(DltSettings, config, "a dlt connection")
                found.errors += naming_mistakes(self._settings)
                self._factory = checked_factory(self._settings)
            with found.attempt():
                self._options = parse(DltOptions, options, "a dlt destination")
                found.errors += [*hint_mistakes(self._options), *naming_mistakes(self._options)]
                self._load_hooks(found)
        found.raise_any()
        self.hints = self._options.hints
        self.dataset_name = self._options.dataset_name
        self.loader_file_format = self._options.loader_file_format
        self.dlt_env = self._settings.variables | self._options.variables

    def dlt_destination(self) -> Any:
        with dlt_failures(f"making '{self._settings.destination}'", _CHECK_SETTINGS, self._settings.at("destination")):
            return self._factory()

    def after_load(self, pipeline: Any) -> None:
        hint = "The data is loaded. Run again once that is mended: no row is appended twice."
        for hook, function in self._hooks:
            with dlt_failures(f"after_load {hook.ref}", hint, hook.at("ref") or self._options.at("after_load")):
                function(pipeline, **plain(hook.with_))

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        import dlt

        with project_imports(root), tempfile.TemporaryDirectory() as folder:
            adapter = cls(config, {}, root)
            with dlt_runtime(root, adapter.dlt_env), dlt_failures("connecting", _CHECK_SETTINGS):
                pipeline = dlt.pipeline("connection_test", folder, destination=adapter.dlt_destination())
                try:
                    return _answer(pipeline)
                finally:
                    pipeline.deactivate()

    def _load_hooks(self, found: Collector) -> None:
        self._hooks: list[tuple[Hook, Callable[..., Any]]] = []
        for at, hook in enumerate(self._options.after_load):
            with found.attempt(), located(self._options.at("after_load", at)):
                self._hooks.append((hook, function := load_function(hook.ref)))
                check_call(function, hook.ref, 1, hook.with_)


def _answer(pipeline: Any) -> str:
    client, kind = pipeline.destination_client(), pipeline.destination.destination_type.rpartition(".")[2]
    if kind == "duckdb" and not Path(client.config.credentials.database).exists():
        return f"duckdb: the first run will create {client.config.credentials.database}"
    with client:
        client.is_storage_initialized()
    return f"{kind} answered"
