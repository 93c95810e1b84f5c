"""Descriptors are published: they keep the keys that we do not know, and lose those that may hold credentials."""

from __future__ import annotations

import datetime as dt
import difflib
import math
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, ModelWrapValidatorHandler, model_validator

from cartage_core.config.package.anonymize import refuse_stray_anonymize
from cartage_core.config.package.lenient import Lenient, is_harmless
from cartage_core.config.yaml.blocks import Block, map_scalars, plain
from cartage_core.config.yaml.model import mistake
from cartage_core.errors import suggest

REQUEST_KEYS = ("headers", "params", "auth", "cookies")
_LOGIN = re.compile(r"(?<=://)[^/]*@")


def remove_credentials(package: dict[str, Any]) -> None:
    for source in sources_of(package):
        for key in _request_keys(source):
            del source[key]
        if isinstance(path := source.get("path"), str):
            source["path"] = _LOGIN.sub("", path.partition("?")[0] if "method" in source else path)


def _request_keys(source: dict[str, Any]) -> list[str]:
    """In a request, any mapping counts: it may be a body, or `headers` misspelt."""
    is_request = "method" in source
    return [key for key, value in source.items() if key in REQUEST_KEYS or (is_request and isinstance(value, dict))]


def sources_of(package: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Those of the package and of its resources."""
    for holder in (package, *package["resources"]):
        sources = holder.get("sources")
        yield from (one for one in (sources if isinstance(sources, list) else [sources]) if isinstance(one, dict))


def requests_and_commands(package: dict[str, Any]) -> list[Any]:
    requests = [source[key] for source in sources_of(package) for key in _request_keys(source)]
    return requests + [resource.get("dpetl_extract") for resource in package["resources"]]


def anchor_keys(unknown: Mapping[str, Any], private: list[Any]) -> list[str]:
    """The `unknown` keys that lend a value to something `private`. A YAML alias is the very object it names."""
    lent = set(map(id, _texts(private)))
    return [key for key in sorted(unknown.keys() - {"sources"}) if lent.intersection(map(id, _texts(unknown[key])))]


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        for item in items:
            yield from _texts(item)
    elif isinstance(data, str) and len(data) > 1:  # Python keeps one object for each shorter text
        yield data


PRIVATE_PREFIX = "dpetl_"
"""Keys that start with it are instructions, and are never published."""


def jsonable(data: Any) -> Any:
    """`data` in JSON's types: YAML dates become ISO text, and `.inf` and `.nan` are spelt as in a table."""
    return plain(map_scalars(data, lambda value, _: _json_scalar(value)))


def _json_scalar(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"
    return value.isoformat() if isinstance(value, dt.date) else value


Json = Annotated[Any, BeforeValidator(jsonable)]


class Published(Lenient):
    """A part of a descriptor. Descriptors are published documents, so it keeps the keys that it does not know."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="wrap")
    @classmethod
    def _one_spelling(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(data, dict):
            data = cls._normalized(data.without() if isinstance(data, Block) else Block(data))
        return handler(data)

    @classmethod
    def _normalized(cls, block: Block) -> Block:
        """Where the standard has two spellings, turn a copy of the block into the one that the model knows."""
        return block

    @model_validator(mode="after")
    def _no_instruction_overlooked(self) -> Self:
        unknown = self.model_extra or {}
        lending = self._anchor_keys()
        refuse_stray_anonymize({key: value for key, value in unknown.items() if key not in lending})
        known = [key for key in self._keys() if key.startswith(PRIVATE_PREFIX)]
        for key in unknown:
            if key.lower().startswith("dpetl") or difflib.get_close_matches(key.lower(), known, cutoff=0.88):
                raise mistake(f"'{key}' means nothing here", suggest(key, known) if known else "Move it.", key)
        return self

    def _private(self) -> list[Any]:
        """Values within it that are not published."""
        return []

    def _anchor_keys(self) -> list[str]:
        return anchor_keys(self.model_extra, self._private()) if self.model_extra else []

    @classmethod
    def _may_ignore(cls, key: str) -> bool:
        """Unknown keys are published, so only a `dpetl_` key that names no phase is set aside."""
        phases = ("extract", "transform", "load", "publish", "schedule")
        return key.startswith(PRIVATE_PREFIX) and is_harmless(key.removeprefix(PRIVATE_PREFIX), phases)

    def descriptor(self) -> dict[str, Any]:
        """All keys that have a value, known or not, in their order, as new JSON-able data.

        A key that lends something private through a YAML anchor is left out, as it would publish a copy.
        """
        names = self._keys()
        return {
            key: _written(raw, getattr(self, names[key]) if key in names else None)
            for key, raw in self.block.without(*self._anchor_keys()).items()
            if raw is not None
        }


def _written(raw: Any, parsed: Any) -> Any:
    """`raw`, except that what the model holds as text is text: an unquoted `name: 010` is written "010"."""
    if isinstance(parsed, Published):
        return parsed.descriptor()
    if isinstance(parsed, tuple) and raw is not None:
        return [_written(*pair) for pair in zip(raw if isinstance(raw, list | tuple) else [raw], parsed, strict=True)]
    return parsed if isinstance(parsed, str) and not isinstance(raw, dict) else jsonable(raw)
