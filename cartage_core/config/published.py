"""The base of descriptor models, which are published and so keep the keys that they do not know."""

from __future__ import annotations

import datetime as dt
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, ModelWrapValidatorHandler, model_validator

from cartage_core.config.anonymize import refuse_stray_anonymize
from cartage_core.config.blocks import Block, map_scalars, plain
from cartage_core.config.model import Model, mistake
from cartage_core.errors import suggest

PRIVATE_PREFIX = "dpetl_"
"""Keys that start with it are instructions, and are never published."""


def jsonable(data: Any) -> Any:
    """`data` in JSON's types: YAML dates become ISO text."""
    return plain(map_scalars(data, lambda value, _: value.isoformat() if isinstance(value, dt.date) else value))


Json = Annotated[Any, BeforeValidator(jsonable)]


class Published(Model):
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
        refuse_stray_anonymize(unknown)
        known = [key for key in self._keys() if key.startswith(PRIVATE_PREFIX)]
        for key in unknown:
            if key.lower().startswith("dpetl"):
                raise mistake(f"'{key}' means nothing here", suggest(key, known) if known else "Move it.", key)
        return self

    @classmethod
    def _keys(cls) -> dict[str, str]:
        return {info.alias or name: name for name, info in cls.model_fields.items()}

    def descriptor(self) -> dict[str, Any]:
        """All keys, known or not, in their order, as new JSON-able data."""
        names = self._keys()
        return {
            key: _written(raw, getattr(self, names[key]) if key in names else None) for key, raw in self.block.items()
        }


def _written(raw: Any, parsed: Any) -> Any:
    """`raw`, except that what the model holds as text is text: an unquoted `name: 010` is written "010"."""
    if isinstance(parsed, Published):
        return parsed.descriptor()
    if isinstance(parsed, tuple) and raw is not None:
        return [_written(*pair) for pair in zip(raw if isinstance(raw, list | tuple) else [raw], parsed, strict=True)]
    return parsed if isinstance(parsed, str) and not isinstance(raw, dict) else jsonable(raw)
