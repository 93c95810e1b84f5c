"""What all sources of table files share: which files are new, and their rows in batches."""

from __future__ import annotations

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from cartage_core.config.yaml.model import Text
from cartage_core.contracts.sources import Source, SourceCapabilities
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.records import DICTS_AT_A_TIME, Batch, in_chunks
from cartage_core.sources.alignment import aligned, small
from cartage_core.sources.sheets import REJECT_COLUMNS, is_reject_sheet, may_be_reject_sheet, names_reasons
from cartage_core.state.checkpoint import forget_file, inherited_files, remember_file
from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.formats import VALUES
from cartage_core.tables.layout import InputTable, ReadOptions
from cartage_core.tables.read import format_to_read, read_as
from cartage_core.validation.stats import content_hash, file_hash

if TYPE_CHECKING:
    from cartage_core.tables.short_files import ShortFiles, ShortTable

_FILES_AT_A_TIME = 40
_FEW_DICTS = 500
"""They stay in the processor's own cache from the first step to the file. Polars and dlt would pay for each batch."""


class FileOptions(ReadOptions):
    """A pipeline's options for a source of table files."""

    path: Text = Field(min_length=1, description="A glob, relative to the connection.")
    incremental: bool = Field(False, description="Skip files whose content has been loaded.")
    batch_size: int = Field(100, ge=1, description="Rows that a batch step, or a per_batch commit, takes at a time.")


class ListedFile(NamedTuple):
    """A file as its source listed it, before it is read."""

    name: str
    stamp: str  # changes whenever the content may have
    former_mark: str | None = None  # how Cartage 0.5 would have recorded the file
    changed_at: dt.datetime | None = None


def changed_while_read(name: str) -> FatalRunError:
    return FatalRunError(
        f"{name} changed while it was being read", "Run again once it is complete.", code="file_changed"
    )


class FileSource(Source, ABC):
    """A source of table files. It knows each by the hash of its content."""

    capabilities = SourceCapabilities(lists_files=True, rereads=True)

    def __init__(self, incremental: bool, batch_size: int) -> None:
        self._incremental, self._batch_size = incremental, batch_size
        self._expected: Collection[str] = ()
        self._hashes: dict[ListedFile, str] = {}
        self._marks: dict[str, list[str]] = {}
        self._prefers_dicts, self._dicts_at_a_time = False, DICTS_AT_A_TIME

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
        return False

    def expect(self, fields: Collection[str]) -> None:
        self._expected = fields

    def prefer_dicts(self, *, to_the_end: bool) -> None:
        self._prefers_dicts = True
        self._dicts_at_a_time = _FEW_DICTS if to_the_end else DICTS_AT_A_TIME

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
        new = [file for file in touched if not self._is_loaded(file, state)]
        new = [file for file in new if not contents or self._content(file, state) not in contents]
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
        for files in in_chunks(self._files, _FILES_AT_A_TIME):
            new = [file for file in files if not self._is_loaded(file, state)]
            ready, unread = self._read_together(new) if len(new) > 1 else {}, set(new)
            for file in files:
                if file.name in ready:
                    table = ready.pop(file.name)
                    self._begin(file, table.recognised, names)
                    yield table.batch
                    self._end(file, state)
                elif file in unread:
                    yield from self._read_file(file, state, names)
                else:
                    content = self._content(file, state)
                    remember_file(state, file.name, content, file.stamp, inherited=file.name in inherited)

    def _read_together(self, files: list[ListedFile]) -> dict[str, ShortTable]:
        """By name, those that need no reading of their own. Their hashes are then known."""
        return {}

    def _read_file(self, file: ListedFile, state: dict[str, Any], names: dict[str, str]) -> Iterator[Batch]:
        with self._local(file) as path, ThreadPoolExecutor(1) as beside:
            hashing = beside.submit(lambda: self._hashes.get(file) or file_hash([path]))
            if self._incremental:
                self._hashes[file] = hashing.result()
            if (table := self._data(file, path)) is None:
                self.caution(f"{file.name} is a sheet of rejects, and is passed over; 'cartage retry' sends its fixes")
                return
            self._begin(file, table.recognised, names)
            batches = aligned(table.batches(), self._batch_size)
            if self.context and self.context.as_dicts:
                batches = small(batches, self._batch_size, self._dicts_at_a_time)
            yield from batches
            self._hashes[file] = hashing.result()
            self._end(file, state)

    def _begin(self, file: ListedFile, recognised: list[str], names: dict[str, str]) -> None:
        """`names` gives a file for each content that is loaded, or that this run has read."""
        if self._incremental and (other := names.setdefault(self._hashes[file], file.name)) != file.name:
            self.caution(f"{file.name} has the very content of {other}, and counts as a new file")
        if recognised and self.context:
            self.context.note(f"{file.name}: {', '.join(recognised)}")

    def _end(self, file: ListedFile, state: dict[str, Any]) -> None:
        content = self._hashes[file]
        self._marks[file.name] = [content, file.stamp]
        if self.context:
            self.context.has_read("source", file.name, content)
        if self._incremental:
            remember_file(state, file.name, content, file.stamp, inherited=False)

    def _is_loaded(self, file: ListedFile, state: dict[str, Any]) -> bool:
        mark = state.get("files", {}).get(file.name) if self._incremental else None
        return mark is not None and mark in (file.former_mark, self._content(file, state))

    def _renamed(self, state: dict[str, Any]) -> dict[str, str]:
        """New name to old name, where loaded content has left its file and turned up in another."""
        loaded = state.get("files", {}) if self._incremental else {}
        if not loaded:
            return {}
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
        self._options, self._layout = options, options.layout()
        self._short_files: ShortFiles | None = None
        self._has_read_options = not options.model_fields_set.isdisjoint(ReadOptions.model_fields)

    def expect(self, fields: Collection[str]) -> None:
        self._layout, self._short_files = self._options.layout(fields), None

    def _short_content(self, file: ListedFile) -> bytes | None:
        """All its bytes, if it is short, at hand, and still as it was listed."""
        return None

    def _read_together(self, files: list[ListedFile]) -> dict[str, ShortTable]:
        from cartage_core.tables.short_files import ShortFiles

        contents = {file: one for file in files if (one := self._short_content(file)) and not names_reasons(one)}
        self._hashes |= {file: content_hash(content) for file, content in contents.items()}
        self._short_files = self._short_files or ShortFiles(self._options.format, self._layout)
        named = {file.name: content for file, content in contents.items()}
        return self._short_files.read(named, as_dicts=self._prefers_dicts)

    def _is_sheet(self, file: ListedFile) -> bool:
        with suppress(CartageError), self._local(file) as path:
            found = TableFile(path, file.name, split_name(file.name)[1])
            return may_be_reject_sheet(found) and self._data(file, path) is None
        return False

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        yield from super().read(state)
        if self.context and self.context.partition and not self._marks:  # an export that is late is not an empty one
            problem = f"partition {self.context.partition} has no file: none matches '{self._options.path}'"
            hint = "Nothing was changed. Run it again once the file is there. For no rows, deliver just the header."
            raise FatalRunError(problem, hint, location=self._options.at("path"), code="unreadable_file")

    def _table(self, file: ListedFile, path: Path) -> InputTable:
        return read_as(TableFile(path, file.name, split_name(file.name)[1]), self._options.format, self._layout)

    def _data(self, file: ListedFile, path: Path) -> InputTable | None:
        """A sheet is written in one way, whatever options the source reads its own files with."""
        found = TableFile(path, file.name, split_name(file.name)[1])
        if self._has_read_options and is_reject_sheet(found):
            return None
        try:
            table = read_as(found, self._options.format, self._layout)
        except FatalRunError:
            if is_reject_sheet(found):
                return None
            raise
        return None if set(REJECT_COLUMNS) <= {name.lower() for name in table.columns} else table

    def format_of(self, file: str) -> str | None:
        """Only for an archive, or a name that several formats go by, does it take the file itself to tell."""
        extension, compression = split_name(file)
        named = format_to_read(self._options.format or extension)
        if named.stands_for or (compression == "zip" and not self._options.format):
            return super().format_of(file)
        return named.name

    def _matches(self, files: Iterable[ListedFile], place: str) -> list[ListedFile]:
        """Sorted, and without the companions that Office and macOS leave beside a file."""
        found = [file for file in files if not file.name.rpartition("/")[2].startswith(("~$", "._", ".~lock."))]
        if not found and not (self.context and self.context.partition):
            self.caution(f"no file in {place} matches '{self._options.path}'")
        return sorted(found, key=lambda file: file.name.split("/"))
