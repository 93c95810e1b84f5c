"""The folder at the `url` of a filesystem connection, through fsspec: SFTP, Azure, GCS and others."""

from __future__ import annotations

import datetime as dt
import posixpath
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, model_validator

from cartage_core.config.secrets.masking import Masker
from cartage_core.config.yaml.blocks import Block, plain
from cartage_core.config.yaml.model import Model, Raw, Text, mistake
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.sources.files import ListedFile, changed_while_read
from cartage_core.storage.downloads import nameless_file

_SFTP = ("sftp", "ssh")
_ONLY_FOR_SFTP = ("password", "key_file", "passphrase", "host_key", "known_hosts")
_URL = re.compile(r"[A-Za-z][\w+.-]*://(?!.*://)(?:[^/?#]*)(?:/[^?#@]*)?")
_VERSION_KEYS = ("etag", "generation", "mtime", "last_modified", "lastmodified", "modify", "updated")
_SAME_SECOND = 2


class RemoteSettings(Model):
    """The settings of a `filesystem` connection that concern its `url`."""

    url: Text | None = Field(None, description="In place of 'path': a remote folder, such as sftp://user@host/exports.")
    password: Text | None = Field(None, description="SFTP: use a reference.")
    key_file: Text | None = Field(None, description="SFTP: the file of a private key, relative to the project.")
    passphrase: Text | None = Field(None, description="SFTP: of the private key. Use a reference.")
    host_key: Text | None = Field(None, description="SFTP: the server's public key, or its SHA256 fingerprint.")
    known_hosts: Text = Field("~/.ssh/known_hosts", description="SFTP: where its key is, unless 'host_key' is set.")
    storage_options: Raw = Field(default_factory=Block, description="Arguments for fsspec's driver.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        if "url" in given and "path" in given:
            raise mistake("a connection has either 'path' or 'url'", "Put the folder into the URL.", "path")
        if self.url is None:
            for key in given & {*_ONLY_FOR_SFTP, "storage_options"}:
                raise mistake(f"'{key}' needs a 'url'", "Add it in place of 'path'.", key)
        elif "${" not in self.url:
            if not _is_usable(self.url):
                hint = "Write it as sftp://user@host/folder, with %23, %2F, %3F and %40 for # / ? and @ in a name."
                raise mistake("'url' is not the URL of a folder", hint, "url")
            for key in given.intersection(_ONLY_FOR_SFTP):
                if urlsplit(self.url).scheme not in _SFTP:
                    raise mistake(f"'{key}' is for an sftp:// URL", "Use the driver's 'storage_options'.", key)
        return self


def _is_usable(url: str) -> bool:
    """A password with `/` or `#` in it would be taken for part of the host or the folder, and then be shown."""
    try:
        parts = urlsplit(url)
        return bool(_URL.fullmatch(url)) and parts.port != 0 and (parts.scheme not in _SFTP or bool(parts.hostname))
    except ValueError:
        return False


class RemoteFolder:
    """A folder on a server. Each listing and each download logs in anew, as a run may be idle for hours between."""

    def __init__(self, settings: RemoteSettings, root: Path) -> None:
        self._settings, self._root, self._url = settings, root, settings.url or ""
        self._versions: dict[str, str] = {}

    def __str__(self) -> str:
        return re.sub(r"(://[^/:]*):[^/]*@", r"\1@", self._url)

    def check(self) -> None:
        with self._opened() as (files, base):
            self._entries(files, base)

    def matching(self, pattern: Sequence[str]) -> list[ListedFile]:
        """`pattern` is a glob's parts."""
        with self._opened() as (files, base):
            if not files.isdir(base):
                self._entries(files, base)
            found = dict(self._walk(files, base, "", pattern))
        self._versions = {name: _version(entry) for name, entry in found.items()}
        return [ListedFile(name, _stamp(entry)) for name, entry in found.items()]

    @contextmanager
    def copy_of(self, name: str) -> Iterator[Path]:
        with nameless_file() as (_, path):
            with self._opened() as (files, base):
                files.get_file(remote := posixpath.join(base, name), str(path))
                folder, file = posixpath.split(remote)
                files.invalidate_cache()
                # Drivers describe a file in other terms when they list it than when they are asked for it.
                now = _version(files.info(remote))
                if now != self._versions[name] and _version(self._entries(files, folder)[file]) != self._versions[name]:
                    raise changed_while_read(name)
            yield path

    def _walk(self, files: Any, base: str, inside: str, pattern: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """fsspec's own glob takes a folder that it may not read for an empty one."""
        part, *rest = pattern
        if part == "**" and rest:
            yield from self._walk(files, base, inside, rest)
        for name, entry in self._entries(files, posixpath.join(base, inside)).items():
            path = posixpath.join(inside, name)
            if part == "**":
                if entry["type"] == "directory":
                    yield from self._walk(files, base, path, pattern)
            elif fnmatchcase(name, part):
                target = files.info(posixpath.join(base, path)) if entry["type"] == "link" else entry
                if rest and target["type"] == "directory":
                    yield from self._walk(files, base, path, rest)
                elif not rest and target["type"] == "file":
                    yield path, target

    def _entries(self, files: Any, folder: str) -> dict[str, dict[str, Any]]:
        try:
            entries = files.ls(folder, detail=True)
        except (FileNotFoundError, PermissionError) as error:
            problem = f"cannot read the folder {folder} of {self}: {error.strerror or type(error).__name__}"
            raise FatalRunError(
                problem, "Check the connection's 'url', and the permissions.", code="unreachable"
            ) from None
        inner = (entry for entry in entries if entry["name"].strip("/") != folder.strip("/"))
        return {posixpath.basename(entry["name"].rstrip("/")): entry for entry in inner}

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, str]]:
        """The file system, and the folder's path in it."""
        try:
            connection, base = self._sftp() if urlsplit(self._url).scheme in _SFTP else self._other()
            with connection as files:
                yield files, base
        except CartageError:
            raise
        except Exception as error:  # each driver has errors of its own, which may quote its arguments
            masker = Masker()
            masker.hide_literals(plain(self._settings.model_dump()))
            problem = masker.mask(f"cannot read {self}: {type(error).__name__}: {error}".removesuffix(": "))
            raise FatalRunError(problem, "Check the connection's settings.", code="unreachable") from None

    def _sftp(self) -> tuple[AbstractContextManager[Any], str]:
        try:
            from cartage_core.storage.sftp import open_sftp
        except ImportError:
            hint = "Install it: pip install paramiko, or this package's extra 'sftp'."
            raise CartageError("an sftp:// URL needs the package paramiko", hint, code="missing_library") from None
        settings, url = self._settings, urlsplit(self._url)
        given = {
            "username": unquote(url.username or ""),
            "password": settings.password or unquote(url.password or ""),
            "key_filename": settings.key_file and str(self._file(settings.key_file)),
            "passphrase": settings.passphrase,
        }
        login = {key: value for key, value in given.items() if value} | plain(settings.storage_options)
        port = int(login.pop("port", url.port or 22))
        folder = re.sub(r"^/~(/|$)", "./", unquote(url.path)) or "."
        return open_sftp(url.hostname or "", port, login, settings.host_key, self._file(settings.known_hosts)), folder

    def _other(self) -> tuple[AbstractContextManager[Any], str]:
        import fsspec

        scheme = urlsplit(self._url).scheme
        try:
            fsspec.get_filesystem_class(scheme)
        except ImportError as error:  # its text names the package
            raise CartageError(f"the driver for {scheme}:// is missing", str(error), code="missing_library") from None
        except ValueError:
            hint = "Correct the 'url', or install the package that adds it to fsspec."
            raise CartageError(f"no driver knows {scheme}://", hint, code="invalid_option") from None
        files, base = fsspec.url_to_fs(self._url, skip_instance_cache=True, **plain(self._settings.storage_options))
        return nullcontext(files), base

    def _file(self, path: str) -> Path:
        return self._root / Path(path).expanduser()


def _version(entry: dict[str, Any]) -> str:
    marks = [str(value) for key, value in sorted(entry.items()) if value and key.lower() in _VERSION_KEYS]
    return "-".join([str(entry.get("size")), *marks])


def _stamp(entry: dict[str, Any]) -> str:
    """SFTP's times are whole seconds, so a file that was just written can change again and keep its version.

    Such a file, like one that has only a size, gets a stamp that will not recur. Then its content decides.
    """
    modified, version = entry.get("mtime"), _version(entry)
    is_fresh = isinstance(modified, dt.datetime) and abs(time.time() - modified.timestamp()) < _SAME_SECOND
    return f"{version}-{time.time_ns()}" if is_fresh or "-" not in version else version
