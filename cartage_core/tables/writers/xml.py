"""XML: an element for each record, and one inside it for each field."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from cartage_core.records import Record
from cartage_core.tables.write import Data, Refusals, Unwritable, Writer, encode_each

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CARRIAGE_RETURN = {"\r": "&#13;"}
"""A parser would turn a bare one into a line feed."""


def element_name(key: str) -> str:
    """`key` with `_` for each character that no name may hold, and in front of one that no name may start with."""
    name = "".join(character if _is_name(f"_{character}") else "_" for character in key)
    return name if _is_name(name) else f"_{name}"


def _is_name(name: str) -> bool:
    """expat decides, as it keeps to the narrowest of the editions of XML."""
    found: list[str] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: found.append(tag)
    try:
        parser.Parse(f"<{name}/>", True)
    except (expat.ExpatError, UnicodeError):
        return False
    return found == [name] and ":" not in name


class XmlWriter(Writer):
    """The writer of XML."""

    def start(self) -> None:
        self._root = element_name(self.options.root)
        self.stream.write(f'<?xml version="1.0" encoding="utf-8"?>\n<{self._root}>\n'.encode())

    def end(self) -> None:
        self.stream.write(f"</{self._root}>\n".encode())

    def _write(self, data: Data) -> Refusals:
        elements, refused = encode_each(data, self._record)
        self.stream.write("".join(elements).encode())
        return refused

    def _record(self, record: Record) -> str:
        text = _element(self.options.record, record, "  ")
        if _FORBIDDEN.search(text):
            field = next(key for key, value in record.items() if _FORBIDDEN.search(_element(str(key), value, "")))
            raise Unwritable(f"{field!r} holds a control character, which XML cannot hold")
        return text


@lru_cache(maxsize=4096)
def _tags(key: str) -> tuple[str, str]:
    """What opens an element, and its name. A key that had to change by more than a leading `_` is kept in `name`."""
    name = element_name(key)
    return name if name in (key, f"_{key}") else f"{name} name={quoteattr(key)}", name


def _element(key: str, value: Any, indent: str) -> str:
    opening, name = _tags(key)
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else (("item", item) for item in value)
        inner = "".join(_element(str(field), item, f"{indent}  ") for field, item in items)
        content = inner and f"\n{inner}{indent}"
    else:
        content = "" if value is None else escape(str(value), _CARRIAGE_RETURN)
    return f"{indent}<{opening}>{content}</{name}>\n" if content else f"{indent}<{opening} />\n"
