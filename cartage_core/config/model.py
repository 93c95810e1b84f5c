"""The base of every model, and the types that their fields share."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ModelWrapValidatorHandler,
    PlainValidator,
    PrivateAttr,
    model_validator,
)
from pydantic_core import PydanticCustomError

from cartage_core.config.blocks import Block, locate, plain, spelling
from cartage_core.errors import Location


def mistake(problem: str, hint: str, *keys: Hashable) -> PydanticCustomError:
    """What a validator raises. `keys` lead from the value being validated to the line at fault."""
    return PydanticCustomError("mistake", "{problem}", {"problem": problem, "hint": hint, "keys": keys})


def _as_block(value: Any) -> Block:
    if value is not None and not isinstance(value, dict):
        raise mistake("expected a mapping here", "Write it as 'key: value' lines.")
    return value if isinstance(value, Block) else Block(value or {})


Text = Annotated[str, BeforeValidator(spelling)]
"""Text, where an unquoted scalar keeps its spelling: `010` stays `010`."""

ONE_OR_MANY = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

Names = Annotated[tuple[Text, ...], ONE_OR_MANY]
"""One name, or a list of them."""

Plain = Annotated[Any, BeforeValidator(plain)]
"""Any value, in built-in types."""

Raw = Annotated[Block, PlainValidator(_as_block, json_schema_input_type=dict[str, Any] | None)]
"""A mapping that is checked later, once its references are resolved."""


class Model(BaseModel):
    """Frozen, strict about unknown keys, and able to say where each of its keys stood."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=False)
    _block: Block = PrivateAttr(default_factory=Block)

    @model_validator(mode="wrap")
    @classmethod
    def _remember_block(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        model = handler(data)
        if isinstance(data, dict):
            model._block = _as_block(data)
        return model

    @property
    def block(self) -> Block:
        """The YAML that this model was made from."""
        return self._block

    def at(self, *path: Hashable) -> Location | None:
        return locate(self._block, *path)


def known_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise mistake(f"unknown encoding '{encoding}'", "For example: utf-8, cp1252, latin-1, utf-16.") from None
    return encoding


Encoding = Annotated[Text, AfterValidator(known_encoding)]
