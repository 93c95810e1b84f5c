"""Read a YAML 1.2 file into blocks that know their lines.

Values are built straight from the parser's events, so that limits apply before any memory is spent.
Mapping keys are always text. Error messages never quote the file, which may hold secrets.
"""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from cartage_core.codes import ErrorCode
from cartage_core.config.yaml.blocks import Block, Items, SpeltDatetime, SpeltFloat, SpeltInt, listed
from cartage_core.errors import CartageError, Location

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
"""Counted with aliases expanded."""

_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_FORMS: list[tuple[re.Pattern[str], Callable[[str], Any]]] = [
    (re.compile(r"[-+]?[0-9]+"), int),
    (re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+"), lambda text: int(text, 0)),
    (re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"), float),
    (re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"), lambda text: float(text.replace(".", ""))),
    (re.compile(r"\d{4}-\d\d-\d\d"), dt.date.fromisoformat),
    (re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)?"), dt.datetime.fromisoformat),
]
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq")}


class InvalidYaml(CartageError):
    """A YAML or JSON file that cannot be read."""

    code: ErrorCode = "invalid_yaml"


def read_yaml(path: Path, name: str | None = None, *, as_text: bool = False) -> Any:
    """The one document in `path`, or None if it is empty. Errors call the file `name`.

    With `as_text`, every scalar but null stays text.
    """
    name = name or str(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidYaml(f"cannot read it: {error.strerror}", "Check the path.", location=Location(name)) from None
    return parse_yaml(content, name, as_text=as_text)


def parse_yaml(content: bytes, name: str, *, as_text: bool = False) -> Any:
    if len(content) > MAX_BYTES:
        problem = f"the file is larger than {MAX_BYTES >> 20} MiB, the limit for YAML"
        raise InvalidYaml(problem, "Keep data in data files.", location=Location(name))
    try:
        return _Builder(content, name, as_text).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, name, content) from None
    except yaml.reader.ReaderError as error:
        location = Location(name, content.count(b"\n", 0, error.position) + 1)
        raise InvalidYaml(f"not readable as text: {error.reason}", "Save it as UTF-8.", location=location) from None


def _syntax_error(error: yaml.MarkedYAMLError, name: str, content: bytes) -> CartageError:
    unclosed = "quoted scalar" in (error.context or "") or "simple key" in (error.context or "")
    mark = error.context_mark if unclosed else error.problem_mark
    problem = " ".join(filter(None, [error.problem, error.context]))
    hint = "Check the indentation (spaces, not tabs), and put quotes around values that hold : # [ ] { } or *."
    if (pasted := content.find("\N{NO-BREAK SPACE}".encode())) >= 0:
        line = content.count(b"\n", 0, pasted) + 1
        hint = f"Line {line} has a no-break space (U+00A0), as text pasted from a web page does. {hint}"
    return InvalidYaml(f"invalid YAML: {problem}", hint, location=Location(name, mark.line + 1 if mark else None))


class _Builder:
    def __init__(self, content: bytes, name: str, as_text: bool) -> None:
        self._events = yaml.parse(content, yaml.CSafeLoader)
        self._name = name
        self._as_text = as_text
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # the value, how many values it holds, how deep it is
        self._count = 0
        self._deepest = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), 0)
                if found is not None and value is not None:
                    raise self._error(event, "a second YAML document starts here", "Keep one document in a file.")
                found = found if value is None else value
        return found

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(
                    event, "this alias has no anchor before it", "Put quotes around text starting with *."
                )
            value, count, height = self._anchors[event.anchor]
            self._spend(event, count, depth + height)
            return value
        if event.tag and event.tag not in _CORE_TAGS:
            raise self._error(event, "YAML tags are not supported", "Put quotes around text starting with !.")
        count_before, deepest_before, self._deepest = self._count, self._deepest, 0
        self._spend(event, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        else:
            value = self._mapping(event, depth) if isinstance(event, yaml.MappingStartEvent) else self._list(depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._count - count_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _spend(self, event: Any, count: int, depth: int) -> None:
        self._count += count
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} levels deep", "Flatten the structure.")
        if self._count > MAX_VALUES:
            raise self._error(event, f"more than {MAX_VALUES:,} values, with aliases expanded", "Use fewer aliases.")

    def _scalar(self, event: Any) -> Any:
        if event.style or event.tag == "tag:yaml.org,2002:str":
            return event.value
        value = _typed(event.value)
        return event.value if self._as_text and value is not None else value

    def _list(self, depth: int) -> Items:
        items = Items()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.lines[len(items)] = self._at(event)
            items.append(self._value(event, depth + 1))
        return items

    def _mapping(self, start: Any, depth: int) -> Block:
        block, own = Block(), set[str]()
        block.location = self._at(start)
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be plain text", "Put quotes around values that hold { } or [ ].")
            key, value = event.value, self._value(next(self._events), depth + 1)
            if key == "<<" and not event.style:
                self._merge(block, value, event)
            elif key in own:
                named = "key" if self._as_text else f"key '{key}'"
                raise self._error(event, f"duplicate {named}", f"It is also on line {block.lines[key].line}; keep one.")
            else:
                own.add(key)
                block[key], block.lines[key] = value, self._at(event)
        return block

    def _merge(self, block: Block, value: Any, event: Any) -> None:
        for other in listed(value):
            if not isinstance(other, Block):
                raise self._error(event, "'<<' merges mappings only", "Point it at an anchored mapping.")
            for key in [key for key in other if key not in block]:
                block[key], block.lines[key] = other[key], other.lines[key]

    def _at(self, event: Any) -> Location:
        return Location(self._name, event.start_mark.line + 1)

    def _error(self, event: Any, problem: str, hint: str) -> CartageError:
        return InvalidYaml(problem, hint, location=self._at(event))


def _typed(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    convert = next((convert for form, convert in _FORMS if form.fullmatch(text)), None)
    try:
        value = convert(text) if convert else text
    except ValueError:  # shaped like a date but not one, or too long for an integer
        return text
    if str(value) == text:
        return value
    spelt: Any
    if isinstance(value, dt.datetime):
        spelt = SpeltDatetime.fromisoformat(text)
    else:
        spelt = SpeltInt(value) if isinstance(value, int) else SpeltFloat(value)
    spelt.text, spelt.value = text, value
    return spelt
