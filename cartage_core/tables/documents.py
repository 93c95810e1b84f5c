"""What the readers of documents share: a limit on what is read whole, and the encoding that markup declares."""

from __future__ import annotations

import codecs
import re
from contextlib import suppress

from cartage_core.tables.file import TableFile
from cartage_core.tables.layout import Layout
from cartage_core.tables.limits import MAX_DOCUMENT

_DECLARATION = re.compile(rb"""<(?:\?xml|meta)\s[^>]*?(?:encoding|charset)\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)


def check_size(file: TableFile, hint: str) -> None:
    if is_larger(file, MAX_DOCUMENT):
        raise file.error("over_limit", f"the document is larger than {MAX_DOCUMENT >> 20} MiB, the limit", hint)


def is_larger(file: TableFile, limit: int) -> bool:
    """When decompressed. It only counts, so that a refusal takes no memory."""
    size = 0
    with file.open() as stream:
        while block := stream.read(2**20):
            if (size := size + len(block)) > limit:
                return True
    return False


def markup_encoding(start: bytes, layout: Layout, declared: str | None = None) -> str:
    """An `encoding` other than the default, or else what the document's first bytes say."""
    if codecs.lookup(layout.encoding).name != "utf-8":
        return layout.encoding
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if not declared and (found := _DECLARATION.search(start[:4096])):
        declared = found[1].decode()
    with suppress(LookupError, ValueError):
        # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
        if declared and not start.startswith(codecs.BOM_UTF8) and "<a>".encode(declared) == b"<a>":
            return codecs.lookup(declared).name
    return "utf-8"
