"""What a destination is. There are three kinds, by how records reach it; `contracts/posting.py` has the third."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cartage_core.contracts.adapters import Adapter, Capabilities
from cartage_core.records import Batch, Record
from cartage_core.results import BatchResult

if TYPE_CHECKING:
    from cartage_core.contracts.targets import Target


@dataclass(frozen=True, kw_only=True)
class DestinationCapabilities(Capabilities):
    """What a destination can do."""

    delivery: Literal["direct", "dlt_load", "posting"]
    columnar: bool = False  # it takes batches whole, as they were read, and not `batch_size` records at a time
    replaces_file: bool = False  # a run replaces `output_path`, so nothing is delivered until `finish`
    optional_ledger: bool = False  # `ledger: true` makes a direct destination post one document at a time
    nests: bool = False  # it takes the nested records of a source with `children`
    reads_back: bool = False  # a posting destination whose `read_back` works
    target_options: tuple[str, ...] = ()  # they name what a mapping fills, which `target` then describes


class Destination(Adapter):
    """Takes the records that have passed the steps."""

    capabilities: DestinationCapabilities
    preview_label = "payload"
    preview_syntax: str | None = None

    def preview(self, records: list[Record]) -> list[Any]:
        """For `plan`: what it would make of each record, or of each document."""
        return []

    def expected_fields(self) -> Collection[str]:
        """The fields that it maps."""
        return ()

    def check_fields(self, fields: Collection[str]) -> None:
        """Raise if the records, which between them have `fields`, lack one that it maps."""

    def misfits(self, field: str, value: Any) -> Iterable[tuple[str, str]]:
        """For `profile`: each target of a mapped field that the value does not fit, with the limit that it breaks."""
        return ()

    @classmethod
    def target(cls, config: Mapping[str, Any], options: Mapping[str, str], root: Path) -> Target:
        """With `target_options`, which are the `options`: what a mapping can fill."""
        raise NotImplementedError

    def output_path(self) -> Path:
        """With `replaces_file`: the file of this run."""
        raise NotImplementedError

    def finish(self, ok: bool) -> None:
        """Publish the output, or after an exception discard it."""


class DirectDestination(Destination):
    """Is written batch by batch, and answers for each record."""

    capabilities = DestinationCapabilities(delivery="direct")

    def write_batch(self, batch: Batch) -> BatchResult:
        raise NotImplementedError

    def rehearse(self, batch: Batch) -> BatchResult:
        """Answer as writing would, as far as that can be known, and change nothing."""
        return BatchResult()

    def replaces_output(self) -> bool:
        """Whether what this run writes takes the place of all that earlier runs wrote."""
        return False

    def publish_empty(self) -> None:
        """With `replaces_file`: rows were read and none came through, so make `finish` write an empty file."""


class DltLoadedDestination(Destination):
    """Is loaded by dlt itself, a whole run at a time. `hints` go to each resource, and `dlt_env` configures dlt."""

    capabilities = DestinationCapabilities(delivery="dlt_load")
    hints: Mapping[str, Any] = {}
    dataset_name: str | None = None
    loader_file_format: str | None = None
    dlt_env: Mapping[str, str] = {}

    def dlt_destination(self) -> Any:
        raise NotImplementedError

    def after_load(self, pipeline: Any) -> None:
        """Is given dlt's pipeline once it has loaded."""
