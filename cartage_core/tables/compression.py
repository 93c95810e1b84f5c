"""The gz, bz2, xz and zip formats: their names, and bytes into them."""

from __future__ import annotations

import bz2
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from isal import igzip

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
