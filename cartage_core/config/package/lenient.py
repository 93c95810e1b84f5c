"""Keys that other tools wrote into a descriptor's instructions: which may be ignored, and the warnings about them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

from pydantic import ModelWrapValidatorHandler, PrivateAttr, model_validator

from cartage_core.config.package.anonymize import refuse_stray_anonymize
from cartage_core.config.yaml.blocks import Block, locate
from cartage_core.config.yaml.model import Model

_DECIDE_THE_DATA = (
    *("anonymize", "anon", "pseudonymize", "mask", "hash", "encrypt", "redact", "private"),
    *("dpetl", "resources", "schema", "dialect", "sheet"),
    *("filter", "where", "select", "include", "exclude", "drop", "remove", "skip", "ignore", "only", "disabled"),
    *("columns", "fields", "rename", "target", "join", "steps", "script", "command", "arguments", "args", "stdin"),
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Lenient(Model):
    """A model that sets aside the unknown keys that can be ignored safely. They are not in its `block`.

    An unknown key stays an error if it looks like one of the model's own, or like an order about the data.
    """

    never_ignored: ClassVar[tuple[str, ...]] = ()
    _ignored: list[str] = PrivateAttr(default_factory=list)

    @model_validator(mode="wrap")
    @classmethod
    def _set_aside(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        known = cls._keys()
        keys = [key for key in data if key not in known and cls._may_ignore(key)] if isinstance(data, Block) else []
        if not keys:
            return handler(data)
        refuse_stray_anonymize({key: data[key] for key in keys})
        model = handler(data.without(*keys))
        model._ignored = [f"{locate(data, key)}: '{key}' is not known here, and is ignored" for key in keys]
        return model

    @classmethod
    def _keys(cls) -> dict[str, str]:
        return {info.alias or name: name for name, info in cls.model_fields.items()}

    @classmethod
    def _may_ignore(cls, key: str) -> bool:
        return is_harmless(key, [*cls._keys(), *cls.never_ignored])


def is_harmless(key: str, names: Iterable[str]) -> bool:
    """Whether neither `key` nor a word of it resembles one of `names`, or an order about the data."""
    words = [word.lower() for word in _WORD.findall(key)]
    meant = [re.sub(r"[^a-z]", "", name.lower()) for name in (*names, *_DECIDE_THE_DATA)]
    stems = tuple(name for name in meant if len(name) > 3)
    return not any(
        word.startswith(stems) or difflib.get_close_matches(word, meant, cutoff=0.75)
        for word in ("".join(words), *words)
    )


def ignored_keys(value: object) -> Iterator[str]:
    """A warning for each key that was set aside, in a model or below it."""
    if isinstance(value, tuple):
        for item in value:
            yield from ignored_keys(item)
    elif isinstance(value, Lenient):
        yield from value._ignored
        yield from ignored_keys(tuple(vars(value).values()))
