"""The `rest` source: an endpoint, which dlt's `rest_api` reads page by page."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cartage_core.config.yaml.model import parse, parse_both
from cartage_core.contracts.sources import SourceCapabilities
from cartage_core.dlt_support.runtime import dlt_failures, dlt_runtime
from cartage_core.sources.dlt.base import ResourceSource
from cartage_core.sources.rest.options import RestSettings, RestSourceOptions


class RestSource(ResourceSource):
    """An endpoint, as one dlt resource. That is named after it if it is one word, and else after the pipeline."""

    capabilities = SourceCapabilities(dlt_resources=True, table_options=("endpoint",))
    settings_model = RestSettings
    options_model = RestSourceOptions
    _options: RestSourceOptions

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        from cartage_core.sources.rest.resource import check_paginator

        self._settings, self._options = parse_both(RestSettings, config, RestSourceOptions, options, "a rest", "source")
        self._root = root
        check_paginator(self._settings)
        check_paginator(self._options)

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        from cartage_core.sources.rest.client import probe

        settings = parse(RestSettings, config, "a rest connection")
        with dlt_runtime(root):
            return probe(settings, root)

    def dlt_resources(self) -> list[Any]:
        from cartage_core.sources.rest.client import client_config
        from cartage_core.sources.rest.resource import resource_of

        word = self._options.endpoint.strip("/")
        name = word if word.replace("-", "_").isidentifier() else self._default_name
        with dlt_failures("setting up the rest source", "Check its options.", self._options.at()):
            return [
                resource_of(
                    client_config(self._settings, self._root),
                    self._options,
                    name,
                    self.caution,
                    of_partition=self._is_partition,
                )
            ]
