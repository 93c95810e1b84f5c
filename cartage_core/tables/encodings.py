"""What a text file's bytes tell of its encoding. Only the commands that draft or look guess; a run never does."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from cartage_core.tables.detect.content import format_by_content, with_compression
from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.formats import Format
from cartage_core.tables.layout import Layout
from cartage_core.tables.read import format_to_read

_BLOCK = 2**20
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949"]
_BEYOND_ASCII, _WHOLE_WORDS = re.compile(rb"[\x80-\xff]"), re.compile(rb"[\x80-\xff]{3,}")
"""Accented Latin letters stand alone or in pairs. Other scripts fill whole words."""


def guess_encoding(path: Path, name: str, format: str | None = None) -> str | None:
    """None if any will do. No library tells the Latin encodings apart reliably: Windows' western one is likeliest."""
    file = TableFile(path, name, split_name(name)[1])
    if not (text := _first_text_beyond_ascii(file, format_to_read(format or file.extension()))) or _is_utf8(text):
        return "utf-8" if text else None
    from charset_normalizer import from_bytes

    if b"\0" in text:
        best = from_bytes(text[: 2**12], cp_isolation=["utf_16", "utf_16_le", "utf_16_be"]).best()
    elif 2 * sum(map(len, _WHOLE_WORDS.findall(text))) > len(_BEYOND_ASCII.findall(text)):
        telling = b" ".join(cell for cell in re.split(rb"[\t\r\n,;]", text) if not cell.isascii())
        best = from_bytes(telling, cp_isolation=_OTHER_SCRIPTS, threshold=1).best()
    else:
        best = None
    if best is None:
        return "cp1252" if text.decode("cp1252", "ignore") == text.decode("cp1252", "replace") else "cp1250"
    return best.encoding.replace("_", "-")


def _first_text_beyond_ascii(file: TableFile, named: Format) -> bytes:
    """The first block of whole lines that tells anything of the encoding. Empty for ASCII, and for other formats."""
    unpacked = with_compression(file, named)
    if format_by_content(unpacked, named, Layout()).name not in ("csv", "sap_list"):
        return b""
    with unpacked.open() as stream:
        while block := stream.read(_BLOCK) + stream.readline(_BLOCK):
            if not block.isascii():
                return block
    return b""


def _is_utf8(text: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(text)
    except UnicodeDecodeError:
        return False
    return True


def encoding_of_part(file: TableFile, named: Format, declared: str) -> str:
    """Excel saves a corrected month as UTF-8, which most other encodings would read as wrong letters, with no error."""
    if codecs.lookup(declared).name.startswith("utf"):
        return declared
    text = _first_text_beyond_ascii(file, named)
    return "utf-8" if text and _is_utf8(text) else declared
