"""What the sources that dlt reads have in common."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from cartage_core.config.yaml.model import Model
from cartage_core.contracts.sources import Source
from cartage_core.dlt_support.runtime import dlt_runtime
from cartage_core.errors import CartageError
from cartage_core.records import Batch
from cartage_core.sources.dlt.cursor import Cursor


class ResourceOptions(Model):
    """The options of every source that dlt reads."""

    incremental: Cursor | None = None
    batch_size: int = Field(100, gt=0, description="How many records a batch step or a record sink gets at a time.")


class ResourceSource(Source):
    """A source that is made of dlt resources. A subclass makes them, in `dlt_resources`."""

    _options: ResourceOptions
    _root: Path

    def check_without_cursors(self) -> None:
        """For an engine that keeps no dlt state."""
        if self._options.incremental:
            hint, where = "Name no engine, or 'engine: dlt'.", self._options.at("incremental")
            raise CartageError("a dlt cursor needs the dlt engine", hint, location=where, code="invalid_option")

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        from cartage_core.dlt_support.resources import as_source
        from cartage_core.sources.dlt.items import batches

        self.check_without_cursors()
        with dlt_runtime(self._root):
            yield from batches(as_source(self.dlt_resources(), "cartage"), self._options.batch_size)

    @property
    def _is_partition(self) -> bool:
        return self.context is not None and self.context.partition is not None

    @property
    def _default_name(self) -> str:
        """For a resource that has no name of its own, such as a query."""
        assert self.context is not None
        return self.context.pipeline
