"""The bytes of a table file, plain or compressed as gz, bz2, xz or zip."""

from __future__ import annotations

import bz2
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from isal import igzip, isal_zlib

from cartage_core.codes import ErrorCode
from cartage_core.errors import FatalRunError, Location, suggest

COMPRESSIONS = ("gz", "bz2", "xz", "zip")


def split_name(name: str) -> tuple[str, str | None]:
    """The extension and the compression of a file name: `a.CSV.gz` gives ("csv", "gz")."""
    path = PurePosixPath(name.lower())
    if path.suffix[1:] in COMPRESSIONS:
        return path.with_suffix("").suffix[1:], path.suffix[1:]
    return path.suffix[1:], None


@contextmanager
def compressing(stream: IO[bytes], compression: str | None, inner_name: str) -> Iterator[IO[bytes]]:
    """A stream that compresses into `stream`. It holds no time stamp, so the same content gives the same bytes."""
    with ExitStack() as stack:
        packed: Any = stream
        if compression == "gz":
            packed = stack.enter_context(igzip.IGzipFile("", "wb", 1, stream, mtime=0))  # type: ignore[no-untyped-call]
        elif compression == "bz2":
            packed = stack.enter_context(bz2.open(stream, "wb"))
        elif compression == "xz":
            packed = stack.enter_context(lzma.open(stream, "wb"))
        elif compression == "zip":
            entry = zipfile.ZipInfo(inner_name)
            entry.compress_type, entry.create_system, entry.external_attr = zipfile.ZIP_DEFLATED, 3, 0o644 << 16
            archive = stack.enter_context(zipfile.ZipFile(stream, "w"))
            packed = stack.enter_context(archive.open(entry, "w", force_zip64=True))
        yield packed


_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    NotImplementedError,
)


@dataclass(frozen=True)
class TableFile:
    """A local file, and `name`, which is how the user knows it."""

    path: Path
    name: str
    compression: str | None = None
    inner_path: str | None = None

    def at(self, line: int | None = None) -> Location:
        return Location(self.name, line)

    def error(self, code: ErrorCode, problem: str, hint: str, line: int | None = None) -> FatalRunError:
        return FatalRunError(problem, hint, location=self.at(line), code=code)

    def extension(self) -> str:
        if self.compression != "zip":
            return split_name(self.name)[0]
        with self._reading(), zipfile.ZipFile(self.path) as archive:
            return split_name(self._member(archive).filename)[0] or split_name(self.name)[0]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._reading(), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.compression == "zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = archive.open(self._member(archive))
            elif self.compression:
                openers: dict[str, Any] = {"gz": igzip.open, "bz2": bz2.open, "xz": lzma.open}
                stream = openers[self.compression](stream, "rb")
            with stream:
                yield stream

    @contextmanager
    def open_seekable(self, limit: int) -> Iterator[IO[bytes]]:
        """For formats that are read from their end. `limit` bounds what is decompressed onto the disk."""
        with self.open() as stream:
            if self.compression is None:
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                while block := stream.read(2**20):
                    copy.write(block)
                    if copy.tell() > limit:
                        problem = f"decompressed, the file is larger than {limit >> 20:,} MiB, the limit"
                        raise self.error("over_limit", problem, "Decompress it first.")
                copy.seek(0)
                yield copy

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.strerror:
                raise self.error("unreadable_file", f"cannot read it: {error.strerror}", "Check the path.") from None
            problem = f"the file is cut short, damaged, or not in the {self.compression or 'expected'} format"
            raise self.error("unreadable_file", problem, "Check its extension, or fetch it again.") from None

    def _member(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        files = {entry.filename: entry for entry in archive.infolist() if _is_content(entry)}
        if self.inner_path and self.inner_path not in files:
            problem = f"the archive has no '{self.inner_path}'"
            raise self.error("unreadable_file", problem, suggest(self.inner_path, files))
        if not self.inner_path and len(files) != 1:
            hint = "Zip each table on its own. A package's resource can name one in 'innerpath'."
            raise self.error("unreadable_file", f"the archive holds {len(files)} files, not one", hint)
        member = files[self.inner_path or next(iter(files))]
        if member.flag_bits & 1:
            raise self.error("unreadable_file", "the archive has a password", "Zip the file without one.")
        return member


def _is_content(entry: zipfile.ZipInfo) -> bool:
    """macOS adds files of its own to every archive."""
    return not entry.is_dir() and not any(
        part in ("__MACOSX", ".DS_Store") for part in PurePosixPath(entry.filename).parts
    )
