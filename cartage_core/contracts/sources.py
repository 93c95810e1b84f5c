"""What a source is."""

from __future__ import annotations

import datetime as dt
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cartage_core.contracts.adapters import Adapter, Capabilities
from cartage_core.records import Batch


@dataclass(frozen=True, kw_only=True)
class SourceCapabilities(Capabilities):
    """What a source can do."""

    lists_files: bool = False  # `plan_files` and `pending` know its files
    local_files: bool = False  # they are on this machine, and `local_files` says where
    rereads: bool = False  # from the same state it gives the same batches again, also on another thread
    dlt_resources: bool = False  # the dlt engine extracts it natively
    arrow_resources: bool = False  # they yield Arrow, with JSON as text, and it must load as dicts would


class Source(Adapter):
    """Yields batches of records. `state` is its own part of the checkpoint."""

    capabilities: SourceCapabilities = SourceCapabilities()

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        """Yield what is new, and update `state` in place."""
        raise NotImplementedError

    def plan_files(self, state: dict[str, Any]) -> list[tuple[str, bool]]:
        """Each file, and whether a run would read it."""
        return []

    def pending(self, state: dict[str, Any]) -> list[tuple[str, str]]:
        """The files that a run would read, each with a mark that changes with its content, if there is one."""
        return [(name, "") for name, is_read in self.plan_files(state) if is_read]

    def local_files(self) -> list[tuple[Path, str]]:
        """With `capabilities.local_files`: the files that it reads, as folders and globs in them."""
        return []

    def paths_to_read(self, state: dict[str, Any]) -> Mapping[str, Path | str]:
        """The files that `read` is about to read, by name and in order, if they lie on this machine."""
        return {}

    @cached_property
    def file_names(self) -> set[str]:
        """All that it has now."""
        return {name for name, _ in self.plan_files({})}

    def marks(self) -> Mapping[str, list[str]]:
        """For each file that `read` has finished: the hash of its content, and a stamp that saves hashing it again."""
        return {}

    def unread(self, state: dict[str, Any], marks: Mapping[str, list[str]]) -> list[str]:
        """The files whose present content is neither in `state` nor among `marks`."""
        return []

    def changed_at(self, file: str) -> dt.datetime | None:
        """When the file's content can last have changed, if that is known for certain."""
        return None

    def follow_renames(self, state: dict[str, Any]) -> dict[str, str]:
        """Update `state` for loaded files that have moved. Returns their new names by their old."""
        return {}

    def format_of(self, file: str) -> str | None:
        """The format in which it reads that file."""
        return None

    def expect(self, fields: Collection[str]) -> None:
        """Give headers the spelling of `fields`, where only case and spaces differ."""

    def prefer_dicts(self, *, to_the_end: bool) -> None:
        """What comes next works on dicts, so rows that are not read as columns need not become any.

        With `to_the_end`, so does all that follows, and nothing gains from a large batch.
        """

    def check_without_cursors(self) -> None:
        """Raise if the source is set up with a cursor, which only the dlt engine can keep."""

    def check_keeps_documents(self) -> None:
        """Reading back has found it empty. Raise if it could not have kept what was loaded."""

    def dlt_resources(self) -> Any:
        """With `capabilities.dlt_resources`: what the dlt engine extracts."""
        raise NotImplementedError
