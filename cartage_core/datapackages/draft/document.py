"""The descriptor as a text that is added to. Comments, order, quotes and anchors stay as the steward left them."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError

from cartage_core.config.package.descriptor import load_package
from cartage_core.datapackages.draft.columns import Suggestion
from cartage_core.datapackages.draft.families import slug, unique
from cartage_core.errors import CartageError, Location
from cartage_core.storage.atomic import Replacement

_NEW = """\
# A draft by `dpetl init`. Read it before you publish: only you know which columns are personal.
# To publish a column in clear, delete its `anonymize` line. To leave it out, add `drop: true`.
name: {name}
resources: []
"""
_RECORD = "dpetl_draft"
_RECORD_COMMENT = "The paths and rules that were proposed. --update does not propose them again."


class DraftDescriptor:
    """A YAML descriptor that is being drafted. It need not exist yet."""

    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._text = path.read_bytes().decode("utf-8-sig") if path.exists() else _NEW.format(name=f"'{name}'")
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 2**16
        self._yaml.explicit_start = bool(re.search(r"^---\s*$", self._text, re.MULTILINE))
        if found := re.search(r"^resources:.*\n(?:\s*(?:#.*)?\n)*( *)(- +)", self._text, re.MULTILINE):
            self._yaml.indent(mapping=2, sequence=len(found[1] + found[2]), offset=len(found[1]))
        else:
            self._yaml.indent(mapping=2, sequence=4, offset=2)
        try:
            self._root = self._yaml.load(self._text.replace("\r\n", "\n"))
        except YAMLError:  # its message quotes the file
            problem = "this YAML cannot be rewritten without loss"
            raise CartageError(problem, "Add to it by hand.", location=Location(path.name)) from None
        self._unchanged = self._dumped()

    def add_resource(self, keys: dict[str, Any], comments: dict[str, str]) -> int:
        """Returns its position. It has no fields yet."""
        resource = CommentedMap({key: _inline(value) for key, value in keys.items()})
        resource["schema"] = CommentedMap(fields=CommentedSeq())
        for key, comment in comments.items():
            resource.yaml_add_eol_comment(comment, key, column=0)
        resources = self._root["resources"]
        if not resources:
            resources.fa.set_block_style()
        resources.append(resource)
        return len(resources) - 1

    def add_part(self, at: int, file: str) -> None:
        resource = self._root["resources"][at]
        key = "extrapaths" if resource.get("extrapaths") else "path"
        if isinstance(resource[key], list):
            resource[key].append(file)
        else:
            resource[key] = [resource[key], file]

    def allow_lacking_columns(self, at: int) -> None:
        resource = self._root["resources"][at]
        if isinstance(resource.get("dpetl_transform"), dict):
            resource["dpetl_transform"]["parts"] = "union"
        else:
            resource.insert(_position(resource, "schema"), "dpetl_transform", _inline({"parts": "union"}))

    def set_encoding(self, at: int, encoding: str) -> None:
        self._root["resources"][at]["encoding"] = encoding

    def dialect_without(self, at: int, keys: Collection[str]) -> dict[str, Any] | None:
        """None unless it is written in the resource and has them all. A header of several rows cannot be found."""
        dialect = self._root["resources"][at].get("dialect")
        if not isinstance(dialect, CommentedMap) or dialect.anchor.value or not set(keys) <= set(dialect):
            return None
        if "headerRows" in keys and len(dialect["headerRows"]) != 1:
            return None
        return {key: value for key, value in json.loads(json.dumps(dialect)).items() if key not in keys}

    def remove_from_dialect(self, at: int, keys: Collection[str]) -> None:
        for key in keys:
            del self._root["resources"][at]["dialect"][key]

    def has_own_fields(self, at: int) -> bool:
        """False if they are in another file, or shared with another resource through an anchor."""
        schemas = [resource.get("schema") for resource in self._root["resources"]]
        lists = [schema.get("fields") if isinstance(schema, dict) else None for schema in schemas]
        return lists[at] is not None and sum(1 for other in lists if other is lists[at]) == 1

    def is_kept_clear(self, at: int, position: int) -> bool:
        """Whether the field says `anonymize: false`."""
        if not self.has_own_fields(at):
            return False
        return self._root["resources"][at]["schema"]["fields"][position].get("anonymize") is False

    def add_field(self, at: int, suggestion: Suggestion, taken: Collection[str]) -> str:
        """Returns its target, which is none of `taken`."""
        fields = self._root["resources"][at]["schema"]["fields"]
        target = unique(slug(suggestion.label) or f"field{len(fields) + 1}", set(taken) - {suggestion.label})
        field = CommentedMap({"name": suggestion.label, "target": target, **suggestion.type})
        if suggestion.doubt:
            field.yaml_add_eol_comment(suggestion.doubt, "type", column=0)
        fields.append(field)
        if suggestion.personal:
            self.add_rule(at, len(fields) - 1, suggestion.personal)
        return target

    def add_rule(self, at: int, position: int, reason: str) -> None:
        """It stands below the first key, as a comment after the last one may belong to the next field."""
        fields = self._root["resources"][at]["schema"]["fields"]
        field = fields[position]
        field.insert(1, "anonymize", _inline({"method": "aes_siv"}))
        if not (field.fa.flow_style() or fields.fa.flow_style()):
            field.yaml_add_eol_comment(reason, "anonymize", column=0)

    def record(self, path: str, flagged: Sequence[str]) -> None:
        if _RECORD not in self._root:
            self._root[_RECORD] = CommentedMap()
            self._root.yaml_add_eol_comment(_RECORD_COMMENT, _RECORD, column=0)
        self._root[_RECORD].setdefault(path, _inline([])).extend(flagged)

    def save(self) -> bool:
        """Whether there was anything to write. What is written has been loaded once."""
        if (text := self._dumped()) == self._unchanged:
            return False
        replacement = Replacement(self._path)
        with replacement as stream:
            stream.write(text.replace("\n", "\r\n" if "\r\n" in self._text else "\n").encode())
            stream.flush()
            load_package(replacement.partial, self._path.parent)
        return True

    def _dumped(self) -> str:
        self._yaml.dump(self._root, text := io.StringIO())
        return text.getvalue()


def _inline(value: Any) -> Any:
    """Short collections stand on one line. A list of files does not."""
    if not isinstance(value, dict | list) or (value and isinstance(value, list) and isinstance(value[0], str)):
        return value
    collection = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    collection.fa.set_flow_style()
    return collection


def _position(mapping: CommentedMap, key: str) -> int:
    own = [name for name, _ in mapping.non_merged_items()]
    return own.index(key) if key in own else len(own)
