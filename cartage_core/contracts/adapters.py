"""Sources and destinations. Both are built as `Cls(config, options, root)` and touch nothing until they are used."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from cartage_core.records import Batch, Record
from cartage_core.results import BatchResult


class Source(Protocol):
    def read(self, state: dict[str, Any]) -> Iterable[Batch | list[Record]]:
        """Yield what is new, and update `state` in place."""


@runtime_checkable
class ListsFiles(Protocol):
    def plan_files(self, state: dict[str, Any]) -> Iterable[tuple[str, bool]]:
        """Each file, and whether a run would read it."""


@runtime_checkable
class TracksFiles(Protocol):
    def pending(self, state: dict[str, Any]) -> list[tuple[str, str]]:
        """The files that a run would read, each with a mark that changes with its content."""

    def follow_renames(self, state: dict[str, Any]) -> dict[str, str]:
        """Update `state` for loaded files that have moved. Returns their new names by their old."""


@runtime_checkable
class DltResources(Protocol):
    """A source that the dlt engine extracts natively."""

    def dlt_resources(self) -> Any: ...


@runtime_checkable
class HasCursors(Protocol):
    def check_without_cursors(self) -> None:
        """Raise if the source is set up with a cursor, which only the dlt engine can keep."""


@runtime_checkable
class RecordSink(Protocol):
    def preview(self, records: list[Record]) -> list[Any]: ...

    def write(self, batch: list[Record]) -> BatchResult: ...


@runtime_checkable
class ColumnarSink(Protocol):
    """A sink that takes whole batches as they were read, in place of lists of `batch_size` dicts."""

    def write_batch(self, batch: Batch) -> BatchResult: ...


@runtime_checkable
class Rehearses(Protocol):
    def rehearse(self, batch: Batch) -> BatchResult:
        """Answer as writing would, and change nothing."""


@runtime_checkable
class Finishes(Protocol):
    def finish(self, ok: bool) -> None:
        """Publish the output, or after an exception discard it."""


@runtime_checkable
class WritesFile(Protocol):
    """A sink whose run replaces one file: nothing counts as delivered until `finish`."""

    def output_path(self) -> Path: ...

    def publish_empty(self) -> None:
        """Rows were read and none came through: make `finish` write an empty file."""


@runtime_checkable
class NeedsFields(Protocol):
    def check_fields(self, fields: Collection[str]) -> None:
        """Raise if the records, which between them have `fields`, lack one that the destination maps."""


@runtime_checkable
class MatchesHeaders(Protocol):
    def expect(self, fields: Collection[str]) -> None:
        """A source that gives headers the spelling of `fields` where only case and spaces differ."""


@runtime_checkable
class ExpectsFields(Protocol):
    def expected_fields(self) -> Collection[str]:
        """The fields that a destination maps."""


@runtime_checkable
class DltNative(Protocol):
    """Loaded by dlt itself. It may also have `hints`, `dataset_name`, `loader_file_format`, `dlt_env`."""

    def dlt_destination(self) -> Any: ...


@runtime_checkable
class AfterLoad(Protocol):
    def after_load(self, pipeline: Any) -> None: ...


@runtime_checkable
class ChecksConnection(Protocol):
    def check_connection(self, config: Mapping[str, Any], root: Path) -> str:
        """A class method: describe what answered, or raise FatalRunError."""


class StateBackend(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def delete(self, key: str) -> None: ...


@runtime_checkable
class HoldsState(Protocol):
    def state_backend(self, config: Mapping[str, Any], prefix: str, root: Path) -> StateBackend:
        """A class method: where state goes when `state.<env>.connection` is of this type."""


@runtime_checkable
class Described(Protocol):
    """An adapter class with pydantic models of its connection settings and its pipeline options."""

    settings_model: Any
    options_model: Any
