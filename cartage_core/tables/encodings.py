"""A guess at a text file's encoding, for the commands that draft or look. A run never guesses."""

from __future__ import annotations

import re
from pathlib import Path

from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.parts import first_text_beyond_ascii, is_utf8
from cartage_core.tables.read import format_to_read

_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949"]
_BEYOND_ASCII, _WHOLE_WORDS = re.compile(rb"[\x80-\xff]"), re.compile(rb"[\x80-\xff]{3,}")
"""Accented Latin letters stand alone or in pairs. Other scripts fill whole words."""


def guess_encoding(path: Path, name: str, format: str | None = None) -> str | None:
    """None if any will do. No library tells the Latin encodings apart reliably: Windows' western one is likeliest."""
    file = TableFile(path, name, split_name(name)[1])
    if not (text := first_text_beyond_ascii(file, format_to_read(format or file.extension()))) or is_utf8(text):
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
