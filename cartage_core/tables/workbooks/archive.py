"""The zip archive that an xlsx, xlsb or ods workbook is, and the XML in it."""

from __future__ import annotations

import os
import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, cast
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from isal import isal_zlib

from cartage_core.tables import limits
from cartage_core.tables.file import TableFile
from cartage_core.tables.workbooks.book import too_large


class Related(NamedTuple):
    """A part that another refers to. `role` is the end of the relationship's type, which Strict Open XML shares."""

    role: str
    part: str


class Archive:
    """The parts of a workbook. As in Excel, neither the case of a name matters nor the kind of its slashes."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries = {_key(entry.filename): entry for entry in archive.infolist()}

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._entries

    def open(self, part: str) -> IO[bytes]:
        entry = self._entries[_key(part)]
        stream: Any = self._archive.open(entry)
        if entry.compress_type == zipfile.ZIP_DEFLATED:  # three times as fast. zipfile still tests size and checksum
            stream._decompressor = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        return cast(IO[bytes], stream)

    def read(self, part: str) -> bytes:
        with self.open(part) as stream:
            return stream.read()

    def xml(self, part: str) -> Element:
        return ElementTree.fromstring(self.read(part))

    def related(self, part: str) -> dict[str, Related]:
        """By their ids, the parts that `part` refers to. The part "" is the archive itself."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self:
            return {}
        related = {}
        for link in self.xml(listing):
            target = posixpath.join(folder, link.attrib["Target"].replace("\\", "/"))
            related[link.attrib["Id"]] = Related(link.attrib["Type"].rpartition("/")[2], target)
        return related

    def part_for(self, role: str, of: str, usual: str) -> str | None:
        """The part that `of` refers to in this role, or else the one beside it with the usual name."""
        named = [related.part for related in self.related(of).values() if related.role == role]
        return next((part for part in (*named, posixpath.join(posixpath.dirname(of), usual)) if part in self), None)


def _key(part: str) -> str:
    return posixpath.normpath(unquote(part).replace("\\", "/").lstrip("/")).lower()


@contextmanager
def open_archive(file: TableFile) -> Iterator[Archive]:
    """The declared sizes can be trusted, as zipfile reads no further than they say."""
    with file.open_seekable(limits.MAX_WORKBOOK) as stream:
        packed = stream.seek(0, os.SEEK_END)
        limit = min(limits.MAX_WORKBOOK, max(limits.SMALL_WORKBOOK, packed * limits.MAX_WORKBOOK_RATIO))
        try:
            with zipfile.ZipFile(stream) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > limit:
                    raise too_large(file, limit, " for a file of its size")
                yield Archive(archive)
        except zipfile.BadZipFile as error:  # or else `file` would blame the compression in its name
            raise ValueError("not a workbook") from error


def local_name(name: str) -> str:
    """The name of an element or attribute, less its namespace."""
    return name.rpartition("}")[2]
