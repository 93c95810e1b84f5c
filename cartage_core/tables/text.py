"""A file's text, handed out in whole lines."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from cartage_core.errors import FatalRunError
from cartage_core.tables.file import TableFile
from cartage_core.tables.limits import MAX_CELL, too_long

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


def check_start(text: str, file: TableFile, encoding: str) -> None:
    """Some wrong encodings decode without an error, and show only in the first characters."""
    if text.startswith(("ï»¿", "ď»ż", "п»ї")):
        problem = f"the file starts with a UTF-8 byte-order mark, but is read as {encoding}"
        raise file.error("needs_read_option", problem, "Set 'encoding' to utf-8.", 1)
    if "\0" in text[:4]:
        raise _wrong_encoding(file, encoding, 1)


def _wrong_encoding(file: TableFile, encoding: str, line: int) -> FatalRunError:
    return file.error("needs_read_option", f"the text is not valid {encoding}", _ENCODING_HINT, line)


@contextmanager
def _decoded(file: TableFile, encoding: str, errors: str) -> Iterator[io.TextIOWrapper]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    with file.open() as stream, io.TextIOWrapper(stream, codec, errors, newline="") as text:
        yield text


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
    numbers = count(1)
    with suppress(LongLine), _decoded(file, encoding, "replace") as stream:
        for _ in Lines(stream):
            next(numbers)
    return next(numbers)
