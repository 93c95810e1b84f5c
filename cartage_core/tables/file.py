"""A table file: its name, its bytes, plain or compressed as gz, bz2, xz or zip, and its text in whole lines."""

from __future__ import annotations

import bz2
import codecs
import io
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

from isal import igzip, isal_zlib

from cartage_core.codes import ErrorCode
from cartage_core.errors import FatalRunError, Location, suggest
from cartage_core.tables.limits import MAX_CELL, too_long

COMPRESSIONS = ("gz", "bz2", "xz", "zip")

SHORT = 2**15
"""Bytes below which a file is short: threads and columns cost more to set up than they save on it."""

BOM = "\ufeff"
"""Where files were joined, it starts a line in the middle too."""

END_OF_FILE = "\x1a"
"""DOS programs write it after the last line."""


def split_name(name: str) -> tuple[str, str | None]:
    """The extension and the compression of a file name: `a.CSV.gz` gives ("csv", "gz")."""
    stem, _, last = name.rpartition("/")[2].lower().rpartition(".")
    if stem and last in COMPRESSIONS:
        stem, _, inner = stem.rpartition(".")
        return inner if stem else "", last
    return last if stem else "", None


def split_suffix(name: str) -> tuple[str, str]:
    """`a.b.csv.gz` gives `a.b` and `.csv.gz`."""
    suffix = "".join(PurePosixPath(name).suffixes[-2 if split_name(name)[1] else -1 :])
    return name.removesuffix(suffix), suffix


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


_BAD_COMPRESSION: tuple[Any, ...] = (zipfile.BadZipFile, zlib.error, isal_zlib.error, lzma.LZMAError)
_DAMAGE: tuple[Any, ...] = (OSError, EOFError, NotImplementedError, *_BAD_COMPRESSION)


@dataclass(frozen=True)
class TableFile:
    """A local file, and `name`, which is how the user knows it."""

    path: Path
    name: str
    compression: str | None = None
    inner_path: str | None = None

    @cached_property
    def start(self) -> bytes:
        """Its first bytes, decompressed."""
        with self.open() as stream:
            return stream.read(SHORT)

    @property
    def is_short(self) -> bool:
        return len(self.start) < SHORT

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
    return not entry.is_dir() and {"__MACOSX", ".DS_Store"}.isdisjoint(PurePosixPath(entry.filename).parts)


_MISREAD_BOMS = ("ï»¿", "ď»ż", "п»ї")
_ENCODING_HINT = (
    "Set 'encoding'. Windows and Excel usually write cp1252, and utf-16 for \"Unicode text\". "
    "If this is not a text file, set 'format'."
)


class LongLine(Exception):
    """A line past the limit. Raised to whoever counts the lines."""


class Lines:
    """A text stream, read in lines. LF, CRLF and CR all end a line, and are kept as they are."""

    def __init__(self, stream: io.TextIOWrapper) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[str]:
        return iter(self.line, "")

    def line(self) -> str:
        line = self._stream.readline(MAX_CELL + 3)
        if len(line) > MAX_CELL and len(line.rstrip("\r\n")) > MAX_CELL:
            raise LongLine
        return line

    def rest(self) -> str:
        return self._stream.read()

    def block(self, size: int) -> str:
        """About `size` characters, up to the end of a line."""
        start, rest = self._stream.read(size), self.line()
        if len(rest) + size > MAX_CELL:
            begun = len(start) - 1 - max(start.rfind("\n"), start.rfind("\r"))
            if begun + len(rest.rstrip("\r\n")) > MAX_CELL:
                raise LongLine
        return start + rest


@contextmanager
def open_text(file: TableFile, encoding: str) -> Iterator[Lines]:
    try:
        with _decoded(file, encoding, "strict") as stream:
            yield Lines(stream)
    except UnicodeError:
        raise _wrong_encoding(file, encoding, _undecodable_line(file, encoding)) from None
    except LongLine:
        raise too_long("line", file.at(_long_line(file, encoding))) from None


@contextmanager
def open_lines(file: TableFile, encoding: str) -> Iterator[Iterator[str]]:
    """For a reader that takes one line at a time."""
    with open_text(file, encoding) as text:
        first = text.line()
        check_start(first, file, encoding)
        yield chain(filter(None, [first]), text)


def check_start(text: str, file: TableFile, encoding: str) -> None:
    """Some wrong encodings decode without an error, and show only in the first characters."""
    if text.startswith(_MISREAD_BOMS):
        problem = f"the file starts with a UTF-8 byte-order mark, but is read as {encoding}"
        raise file.error("needs_read_option", problem, "Set 'encoding' to utf-8.", 1)
    if has_misread_start(text):
        raise _wrong_encoding(file, encoding, 1)


def has_misread_start(text: str) -> bool:
    return text.startswith(_MISREAD_BOMS) or "\0" in text[:4]


def _wrong_encoding(file: TableFile, encoding: str, line: int) -> FatalRunError:
    return file.error("needs_read_option", f"the text is not valid {encoding}", _ENCODING_HINT, line)


@contextmanager
def _decoded(file: TableFile, encoding: str, errors: str) -> Iterator[io.TextIOWrapper]:
    with file.open() as stream, io.TextIOWrapper(stream, codec_for(encoding), errors, newline="") as text:
        yield text


def codec_for(encoding: str) -> str:
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def _undecodable_line(file: TableFile, encoding: str) -> int:
    """The decoder knows no lines. The first bad one is the first that two lenient readings disagree on."""
    number = 1
    with (
        suppress(UnicodeError, LongLine),
        _decoded(file, encoding, "replace") as marked,
        _decoded(file, encoding, "ignore") as dropped,
    ):
        while (line := Lines(marked).line()) and line == Lines(dropped).line():
            number += 1
    return number


def _long_line(file: TableFile, encoding: str) -> int:
    number = 1
    with suppress(LongLine), _decoded(file, encoding, "replace") as stream:
        for _ in Lines(stream):
            number += 1
    return number
