"""What all sources of table files share: which files are new, and their rows in batches."""

from __future__ import annotations

import datetime as dt
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any

from pydantic import Field

from cartage_core.config.yaml.model import Text
from cartage_core.contracts.sources import Source, SourceCapabilities
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.records import Batch
from cartage_core.sources.alignment import aligned, small
from cartage_core.sources.sheets import REJECT_COLUMNS, has_columns
from cartage_core.state.checkpoint import forget_file, inherited_files, remember_file
from cartage_core.tables.formats import VALUES
from cartage_core.tables.layout import InputTable, ReadOptions
from cartage_core.validation.stats import file_hash


class FileOptions(ReadOptions):
    """A pipeline's options for a source of table files."""

    path: Text = Field(min_length=1, description="A glob, relative to the connection.")
    incremental: bool = Field(False, description="Skip files whose content has been loaded.")
    batch_size: int = Field(100, ge=1, description="Rows that a batch step, or a per_batch commit, takes at a time.")


@dataclass(frozen=True)
class ListedFile:
    """A file as its source listed it, before it is read."""

    name: str
    stamp: str  # changes whenever the content may have
    former_mark: str | None = None  # how Cartage 0.5 would have recorded the file
    changed_at: dt.datetime | None = None


def changed_while_read(name: str) -> FatalRunError:
    return FatalRunError(
        f"{name} changed while it was being read", "Run again once it is complete.", code="file_changed"
    )


@contextmanager
def nameless_file() -> Iterator[tuple[IO[bytes], Path]]:
    """For a download. Where the system offers a path to a file without a name, a killed run leaves no copy behind."""
    descriptors = Path("/proc/self/fd")
    with tempfile.TemporaryFile() if descriptors.is_dir() else tempfile.NamedTemporaryFile() as copy:
        yield copy, descriptors / str(copy.fileno()) if descriptors.is_dir() else Path(copy.name)


class FileSource(Source, ABC):
    """A source of table files. It knows each by the hash of its content."""

    capabilities = SourceCapabilities(lists_files=True, rereads=True)

    def __init__(self, incremental: bool, batch_size: int) -> None:
        self._incremental, self._batch_size = incremental, batch_size
        self._expected: Collection[str] = ()
        self._hashes: dict[ListedFile, str] = {}
        self._marks: dict[str, list[str]] = {}

    @cached_property
    def _files(self) -> list[ListedFile]:
        """Listed once, so that a run has one view of them."""
        return self._list()

    @cached_property
    def file_names(self) -> set[str]:
        return {file.name for file in self._files}

    @abstractmethod
    def _list(self) -> list[ListedFile]:
        """In the order in which they are read."""

    @abstractmethod
    def _local(self, file: ListedFile) -> AbstractContextManager[Path]:
        """The file on this machine's disk."""

    @abstractmethod
    def _table(self, file: ListedFile, path: Path) -> InputTable: ...

    def _data(self, file: ListedFile, path: Path) -> InputTable | None:
        """Its table, unless it is no data but a sheet of rejects."""
        return self._table(file, path)

    def _is_sheet(self, file: ListedFile) -> bool:
        with suppress(CartageError), self._local(file) as path:
            return self._data(file, path) is None
        return False

    def expect(self, fields: Collection[str]) -> None:
        self._expected = fields

    def format_of(self, file: str) -> str | None:
        """A file that is gone or unreadable is taken to have had number cells, so that none is misread."""
        with suppress(FatalRunError):
            for listed in (one for one in self._files if one.name == file):
                with self._local(listed) as path:
                    return self._table(listed, path).format
        return VALUES.name

    def plan_files(self, state: dict[str, Any]) -> list[tuple[str, bool]]:
        renamed = self._renamed(state)
        new = {file for file in self._files if file.name not in renamed and not self._is_loaded(file, state)}
        if self.capabilities.local_files:  # no other file is fetched just for this
            new = {file for file in new if not self._is_sheet(file)}
        return [(file.name, file in new) for file in self._files]

    def pending(self, state: dict[str, Any]) -> list[tuple[str, str]]:
        """The files that a run would read, each with a mark that changes with its content."""
        wanted = {name for name, process in self.plan_files(state) if process}
        return [(file.name, file.stamp) for file in self._files if file.name in wanted]

    def marks(self) -> Mapping[str, list[str]]:
        return self._marks

    def unread(self, state: dict[str, Any], marks: Mapping[str, list[str]]) -> list[str]:
        contents = {content for content, _ in marks.values()} | set(state.get("files", {}).values())
        touched = [file for file in self._files if marks.get(file.name, ["", ""])[1] != file.stamp]
        new = [one for one in touched if not self._is_loaded(one, state) and self._content(one, state) not in contents]
        return [file.name for file in new if not self._is_sheet(file)]

    def changed_at(self, file: str) -> dt.datetime | None:
        return self._changes.get(file)

    @cached_property
    def _changes(self) -> dict[str, dt.datetime | None]:
        return {file.name: file.changed_at for file in self._files}

    def follow_renames(self, state: dict[str, Any]) -> dict[str, str]:
        inherited, renamed = inherited_files(state), self._renamed(state)
        contents = {file: self._content(file, state) for file in self._files if file.name in renamed}
        for old in renamed.values():
            forget_file(state, old)
        for file, content in contents.items():
            old = renamed[file.name]
            self.caution(f"{file.name} has the very content that was loaded as {old}, so it is not loaded again")
            remember_file(state, file.name, content, file.stamp, inherited=old in inherited)
        return {old: new for new, old in renamed.items()}

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        state.setdefault("files", {})
        self.follow_renames(state)
        inherited = inherited_files(state)
        names = {str(mark): name for name, mark in state["files"].items()}
        for file in self._files:
            if self._is_loaded(file, state):
                content = self._content(file, state)
                remember_file(state, file.name, content, file.stamp, inherited=file.name in inherited)
            else:
                yield from self._read_file(file, state, names)

    def _read_file(self, file: ListedFile, state: dict[str, Any], names: dict[str, str]) -> Iterator[Batch]:
        """`names` gives a file for each content that is loaded, or that this run has read."""
        with self._local(file) as path, ThreadPoolExecutor(1) as beside:
            hashing = beside.submit(lambda: self._hashes.get(file) or file_hash([path]))
            content = hashing.result() if self._incremental else None
            if content and names.setdefault(content, file.name) != file.name:
                self.caution(f"{file.name} has the very content of {names[content]}, and counts as a new file")
            if (table := self._data(file, path)) is None:
                self.caution(f"{file.name} is a sheet of rejects, and is passed over; 'cartage retry' sends its fixes")
                return
            if table.recognised and self.context:
                self.context.note(f"{file.name}: {', '.join(table.recognised)}")
            batches = aligned(table.batches(), self._batch_size)
            yield from small(batches, self._batch_size) if self.context and self.context.as_dicts else batches
            self._marks[file.name] = [hashing.result(), file.stamp]
            if self.context:
                self.context.has_read("source", file.name, hashing.result())
            if content:
                remember_file(state, file.name, content, file.stamp, inherited=False)

    def _is_loaded(self, file: ListedFile, state: dict[str, Any]) -> bool:
        mark = state.get("files", {}).get(file.name) if self._incremental else None
        return mark is not None and mark in (file.former_mark, self._content(file, state))

    def _renamed(self, state: dict[str, Any]) -> dict[str, str]:
        """New name to old name, where loaded content has left its file and turned up in another."""
        loaded = state.get("files", {}) if self._incremental else {}
        unknown = [file for file in self._files if not self._is_loaded(file, state)]
        in_place = {file.name for file in self._files} - {file.name for file in unknown}
        left = {mark: name for name, mark in loaded.items() if name not in in_place}
        found = {file.name: left.pop(self._content(file, state), None) for file in unknown if left}
        return {new: old for new, old in found.items() if old}

    def _content(self, file: ListedFile, state: dict[str, Any]) -> str:
        if state.get("stamps", {}).get(file.name) == file.stamp and file.name in state["files"]:
            return str(state["files"][file.name])
        if file not in self._hashes:
            with self._local(file) as path:
                self._hashes[file] = file_hash([path])
        return self._hashes[file]


class GlobSource(FileSource):
    """The files that match a pipeline's `path`."""

    options_model = FileOptions

    def __init__(self, options: FileOptions) -> None:
        super().__init__(options.incremental, options.batch_size)
        self._options = options

    def _table(self, file: ListedFile, path: Path) -> InputTable:
        from cartage_core.tables.read import read_table

        return read_table(path, file.name, self._options, expected=self._expected)

    def _data(self, file: ListedFile, path: Path) -> InputTable | None:
        """A sheet is written in one way, whatever options the source reads its own files with."""
        has_options = self._options.model_fields_set & ReadOptions.model_fields.keys()
        if has_options and has_columns(path, file.name, REJECT_COLUMNS):
            return None
        try:
            table = self._table(file, path)
        except FatalRunError:
            if has_columns(path, file.name, REJECT_COLUMNS):
                return None
            raise
        return None if set(REJECT_COLUMNS) <= {name.lower() for name in table.columns} else table

    def format_of(self, file: str) -> str | None:
        """Only for an archive, or a name that several formats go by, does it take the file itself to tell."""
        from cartage_core.tables.file import split_name
        from cartage_core.tables.read import format_to_read

        extension, compression = split_name(file)
        named = format_to_read(self._options.format or extension)
        if named.stands_for or (compression == "zip" and not self._options.format):
            return super().format_of(file)
        return named.name

    def _matches(self, files: Iterable[ListedFile], place: str) -> list[ListedFile]:
        """Sorted, and without the companions that Office and macOS leave beside a file."""
        found = [file for file in files if not PurePosixPath(file.name).name.startswith(("~$", "._", ".~lock."))]
        if not found:
            self.caution(f"no file in {place} matches '{self._options.path}'")
        return sorted(found, key=lambda file: file.name.split("/"))
