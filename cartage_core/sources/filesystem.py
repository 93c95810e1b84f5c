"""Table files in a folder, on this machine or at a URL."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from stat import S_ISREG
from typing import Any

from pydantic import Field

from cartage_core.config.yaml.model import Text, parse, parse_both
from cartage_core.contracts.context import Services
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.sources.files import FileOptions, GlobSource, ListedFile, changed_while_read
from cartage_core.sources.remote_folder import RemoteFolder, RemoteSettings
from cartage_core.storage.globs import has_wildcard, matches_in
from cartage_core.storage.local import LocalStore
from cartage_core.tables.file import SHORT

_CONNECTION = "a filesystem connection"
_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class FilesystemSettings(RemoteSettings):
    """The settings of a `filesystem` connection."""

    path: Text = Field(".", description="A folder, relative to the project.")


class FilesystemSource(GlobSource):
    """The files of a folder that match a pattern."""

    capabilities = replace(GlobSource.capabilities, holds_state="local", local_files=True)
    settings_model = FilesystemSettings

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        settings, parsed = parse_both(FilesystemSettings, config, FileOptions, options, "a filesystem", "source")
        super().__init__(parsed)
        self._base = root / settings.path
        self._remote = None if settings.url is None else RemoteFolder(settings, root)
        pattern = Path(parsed.path)
        self._pattern = pattern.parts
        if pattern.anchor or not pattern.parts or any("**" in part and part != "**" for part in pattern.parts):
            hint = "Write it relative to the connection's path, with ** only as a whole folder: orders/**/*.csv."
            raise CartageError(f"'{parsed.path}' is not a usable pattern", hint, location=parsed.at("path"))

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        settings = parse(FilesystemSettings, config, _CONNECTION)
        if settings.url is None:
            return f"folder {_existing(root / settings.path)}"
        folder = RemoteFolder(settings, root)
        folder.check()
        return f"folder {folder}"

    @classmethod
    def state_store(cls, config: Mapping[str, Any], prefix: str, root: Path, services: Services) -> LocalStore:
        settings = parse(FilesystemSettings, config, _CONNECTION)
        if settings.url is not None:
            problem = "a filesystem connection with a 'url' cannot hold state, because it offers no lock"
            hint = "Keep state in a folder, or on an s3 connection."
            raise CartageError(problem, hint, location=settings.at("url"), code="invalid_option")
        return LocalStore(root / settings.path / prefix.strip("/"))

    def local_files(self) -> list[tuple[Path, str]]:
        return [] if self._remote else [(self._base, self._options.path)]

    def paths_to_read(self, state: dict[str, Any]) -> Mapping[str, Path | str]:
        files = () if self._remote else self._files
        return {file.name: f"{self._base}/{file.name}" for file in files if not self._is_loaded(file, state)}

    def _list(self) -> list[ListedFile]:
        if self._remote:
            return self._matches(self._remote.matching(self._pattern), str(self._remote))
        _refuse_closed_folders(_existing(self._base), self._pattern)
        return self._matches(self._on_disk(), str(self._base))

    def _on_disk(self) -> Iterator[ListedFile]:
        for name, entry in matches_in(self._base, self._pattern).items():
            try:
                stat = os.stat(entry)  # noqa: PTH116 - on Windows, an entry's own may be out of date
            except OSError:
                if Path(entry).is_file():  # which raises, unless it is gone or a link to nothing
                    raise
                continue
            if S_ISREG(stat.st_mode):
                yield _listed(name, stat)

    def _local(self, file: ListedFile) -> AbstractContextManager[Path]:
        return self._remote.copy_of(file.name) if self._remote else self._in_place(file)

    def _short_content(self, file: ListedFile) -> bytes | None:
        if self._remote:
            return None
        try:
            descriptor = os.open(f"{self._base}/{file.name}", _READ_BYTES)  # a third quicker than `open`
            try:
                content, stat = os.read(descriptor, SHORT), os.fstat(descriptor)
            finally:
                os.close(descriptor)
        except OSError:  # its own reading says what is wrong
            return None
        return content if len(content) == stat.st_size < SHORT and _stamp(stat) == file.stamp else None

    @contextmanager
    def _in_place(self, file: ListedFile) -> Iterator[Path]:
        path = self._base / file.name
        yield path
        if listed(path, file.name) != file:
            raise changed_while_read(file.name)


def listed(path: Path, name: str) -> ListedFile:
    return _listed(name, path.stat())


def _listed(name: str, stat: os.stat_result) -> ListedFile:
    stamp = _stamp(stat)
    return ListedFile(name, stamp, stamp.rpartition("-")[0], dt.datetime.fromtimestamp(stat.st_ctime, dt.UTC))


def _stamp(stat: os.stat_result) -> str:
    """It includes the change time, which `touch` and `cp -p` cannot set back."""
    return f"{stat.st_mtime_ns}-{stat.st_size}-{stat.st_ctime_ns}"


def _refuse_closed_folders(base: Path, pattern: tuple[str, ...]) -> None:
    """`glob` takes a folder that it may not read for an empty one. So try each that the pattern leads into."""
    for depth, part in enumerate(pattern):
        for folder in filter(Path.is_dir, base.glob("/".join(pattern[:depth])) if depth else [base]):
            inside = f"{folder}{os.sep}."  # which takes the right to enter it
            try:
                if has_wildcard(part):
                    os.scandir(inside).close()
                else:
                    os.lstat(inside)
            except OSError as error:
                problem = f"cannot read the folder {folder}: {error.strerror}"
                hint = "Check its permissions, or write a 'path' that does not lead into it."
                raise FatalRunError(problem, hint, code="unreadable_file") from error


def _existing(folder: Path) -> Path:
    if not folder.is_dir():
        hint = "Create it, or correct the connection's 'path'."
        raise FatalRunError(f"the folder {folder} does not exist", hint, code="unreachable")
    return folder
