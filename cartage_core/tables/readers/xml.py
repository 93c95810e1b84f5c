"""XML, streamed: an element for each record, whose attributes and child elements are its fields, as text."""

from __future__ import annotations

import io
import json
import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn
from xml.parsers import expat

from cartage_core.config.yaml.yaml_file import MAX_DEPTH
from cartage_core.errors import FatalRunError, suggest
from cartage_core.tables.detect.title_rows import folded
from cartage_core.tables.documents import markup_encoding
from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_grid
from cartage_core.tables.layout import InputTable, Layout, Row
from cartage_core.tables.limits import MAX_CELL, MAX_ELEMENTS, check_width
from cartage_core.tables.writers.xml import element_name

_BLOCK = 2**16
_MOST_NAMES = 100
_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*\?>")
_STANDALONE = '<?xml version="1.0" standalone="yes"?>'
"""Otherwise an entity that an external DTD might declare would be left out of a value in silence."""


def read_xml(file: TableFile, layout: Layout) -> InputTable:
    """The file is read twice, because any record may have a field that the others lack."""
    columns = _columns(file, layout)

    def rows() -> Generator[Row]:
        if columns:
            yield 1, columns
        line = 0
        for start, fields in _Records(file, layout):
            line = max(start, line + 1)  # a record is known by its line, and a whole file may be on one
            yield line, [_cell(fields.get(name, "")) for name in columns]

    return read_grid(lambda _: closing(rows()), file.name, replace(layout, header_rows=(1,), header_may_repeat=False))


def _columns(file: TableFile, layout: Layout) -> list[str]:
    records, count, has_plain_field = _Records(file, layout), 0, False
    names: dict[str, Any] = {}
    for line, fields in records:
        names |= fields
        check_width(len(names), file.at(line))
        count += 1
        has_plain_field = has_plain_field or any(isinstance(value, str) for value in fields.values())
    is_wrapper = (
        not has_plain_field if count > 1 else any("." in name or isinstance(names[name], list) for name in names)
    )
    is_wrapper = is_wrapper or (not count and records.has_text_outside)
    if layout.records and not count and (len(records.tags) > 1 or records.has_text_outside):
        problem = f"there is no element '{layout.records}'"
        raise file.error("needs_read_option", problem, suggest(layout.records, records.tags))
    if not layout.records and (is_wrapper or len(records.record_tags) > 1):
        hint = f"Set {layout.option('records')} to its name. The file has: {', '.join(list(records.tags)[:20])}."
        raise file.error("needs_read_option", "cannot tell which element is a record", hint)
    known = set(map(folded, names))
    return [*names, *(name for name in layout.expected if layout.in_package and folded(name) not in known)]


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@dataclass(slots=True)
class _Element:
    """An open element of a record. `parts` are its attributes and its closed children, by name."""

    name: str
    start: int  # how many pieces of the record's text come before it
    text: list[str] = field(default_factory=list)
    parts: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    has_children: bool = False
    is_interrupted: bool = False  # by a child in the middle of its text, as <b> is in a sentence

    def value(self) -> str | dict[str, Any]:
        """Its text, or else its fields, with its own text under the empty name."""
        text = "".join(self.text)
        if not self.parts:
            return text
        fields: dict[str, Any] = {"": text} if text.strip() or (text and not self.has_children) else {}
        for name, values in self.parts.items():
            found: dict[str, Any]
            if len(values) > 1:
                found = {name: [_with_text_named(value, name) for value in values]}
            elif isinstance(values[0], str):
                found = {name: values[0]}
            else:
                found = {f"{name}.{inner}" if inner else name: value for inner, value in values[0].items()}
            for key, value in found.items():
                fields[key] = [fields[key], value] if key in fields else value
        return fields


def _with_text_named(value: str | dict[str, Any], name: str) -> Any:
    if isinstance(value, str) or "" not in value:
        return value
    return {key or ("#text" if name in value else name): one for key, one in value.items()}


class _Records:
    """One pass over a file, which gives each record's first line and its fields."""

    def __init__(self, file: TableFile, layout: Layout) -> None:
        self.tags: dict[str, None] = {}  # the first names in the file, for messages
        self.record_tags: set[str] = set()
        self.has_text_outside = False  # as a server's <error> has
        self._texts: list[str] = []  # all those of the open record
        self._file, self._layout = file, layout
        self._wanted = layout.records and _local(layout.records)
        self._open: list[_Element] = []
        self._done: list[tuple[int, dict[str, Any]]] = []
        self._depth = self._line = self._elements = self._characters = 0
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._text, self._entity

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        try:
            for block in self._blocks():
                self._characters += len(block)
                self._parser.Parse(block, not block)
                if self._characters > MAX_CELL + _BLOCK:
                    raise self._over_limit(f"a record is longer than {MAX_CELL:,} characters")
                yield from self._done
                self._done.clear()
        except expat.ExpatError as error:
            problem, hint = f"not valid XML: {expat.ErrorString(error.code)}", "Correct it, or check 'format'."
            raise self._file.error("unreadable_file", problem, hint, error.lineno) from None

    def _blocks(self) -> Iterator[str]:
        with self._file.open() as stream:
            encoding = markup_encoding(stream.read(4096), self._layout)
        try:
            with self._file.open() as stream, io.TextIOWrapper(stream, encoding) as text:
                start = text.read(_BLOCK).removeprefix("\ufeff")
                declaration = found[0] if (found := _DECLARATION.match(start)) else ""
                yield _STANDALONE + "\n" * declaration.count("\n") + start.removeprefix(declaration)
                yield from iter(lambda: text.read(_BLOCK), "")
                yield ""
        except UnicodeError:
            raise self._file.error(
                "needs_read_option", f"the text is not valid {encoding}", "Set 'encoding'."
            ) from None

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name = _local(tag)
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._over_limit(f"elements are nested more than {MAX_DEPTH} levels deep")
        if len(self.tags) < _MOST_NAMES:
            self.tags[name] = None
        if not self._open:
            self._line, self._elements, self._characters = self._parser.CurrentLineNumber, 0, 0
            self._texts.clear()
            if not (name == self._wanted if self._wanted else self._depth == 2):
                return
            if len(self.record_tags) < 2:
                self.record_tags.add(name)
        elif attributes.get("name", name) != name and _is_renamed(name, attributes["name"]):
            name = attributes.pop("name")
        self._elements += 1 + len(attributes)
        if self._elements > MAX_ELEMENTS:
            raise self._over_limit(f"a record has more than {MAX_ELEMENTS:,} elements and attributes")
        self._open.append(element := _Element(name, len(self._texts)))
        for key, value in attributes.items():
            if key != "xmlns" and not key.startswith(("xmlns:", "xsi:", "xml:space")):
                element.parts[_local(key)].append(value)

    def _end(self, _tag: str) -> None:
        self._depth -= 1
        if not self._open:
            return
        element = self._open.pop()
        if element.is_interrupted:
            element.text = self._texts[element.start :]
        value = element.value()
        if self._open:
            self._open[-1].parts[element.name].append(value)
            self._open[-1].has_children = True
        elif isinstance(value, dict):
            self._done.append((self._line, _with_text_named(value, element.name)))
        elif value.strip():
            self._done.append((self._line, {element.name: value}))

    def _text(self, text: str) -> None:
        if not self._open:
            self.has_text_outside = self.has_text_outside or not text.isspace()
            return
        element = self._open[-1]
        if element.has_children and not element.is_interrupted and not text.isspace():
            element.is_interrupted = any(map(str.strip, element.text))
        element.text.append(text)
        self._texts.append(text)

    def _entity(self, *_declaration: Any) -> NoReturn:
        problem, hint = "the file declares an entity, and none is expanded", "Write its text in its place."
        raise self._file.error("unreadable_file", problem, hint, self._parser.CurrentLineNumber)

    def _over_limit(self, problem: str) -> FatalRunError:
        hint = f"Check that {self._layout.option('records')} names the element of one record."
        return self._file.error("over_limit", f"{problem}, the limit", hint, self._parser.CurrentLineNumber)


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def _is_renamed(tag: str, name: str) -> bool:
    """Whether the element is as our writer makes it for a field whose name XML does not allow."""
    return "_" in tag and len(tag) - len(name) in (0, 1) and element_name(name) == tag
