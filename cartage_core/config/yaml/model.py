"""The base of every model, the types that their fields share, and parsing with errors that name a line."""

from __future__ import annotations

import typing
import zoneinfo
from collections.abc import Hashable, Iterator
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ModelWrapValidatorHandler,
    PlainValidator,
    PrivateAttr,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from cartage_core.codes import ErrorCode
from cartage_core.config.yaml.blocks import Block, listed, locate, plain, spelling
from cartage_core.errors import CartageError, Collector, Location, suggest


def mistake(problem: str, hint: str, *keys: Hashable) -> PydanticCustomError:
    """What a validator raises. `keys` lead from the value being validated to the line at fault."""
    return PydanticCustomError("mistake", "{problem}", {"problem": problem, "hint": hint, "keys": keys})


def _as_block(value: Any) -> Block:
    if value is not None and not isinstance(value, dict):
        raise mistake("expected a mapping here", "Write it as 'key: value' lines.")
    return value if isinstance(value, Block) else Block(value or {})


Text = Annotated[str, BeforeValidator(spelling)]
"""Text, where an unquoted scalar keeps its spelling: `010` stays `010`."""

ONE_OR_MANY = BeforeValidator(listed)

Names = Annotated[tuple[Text, ...], ONE_OR_MANY]
"""One name, or a list of them."""

Plain = Annotated[Any, BeforeValidator(plain)]
"""Any value, in built-in types."""

Raw = Annotated[Block, PlainValidator(_as_block, json_schema_input_type=dict[str, Any] | None)]
"""A mapping that is checked later, once its references are resolved."""


class Model(BaseModel):
    """The base of all models: frozen, strict about unknown keys, and able to say where each of its keys stood."""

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


def _check_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise mistake(f"unknown time zone '{name}'", suggest(name, zoneinfo.available_timezones())) from None
    return name


TimeZone = Annotated[Text, AfterValidator(_check_zone)]


M = TypeVar("M", bound=BaseModel)
N = TypeVar("N", bound=BaseModel)


def parse(model: type[M], data: Any, what: str, location: Location | None = None) -> M:
    """Validate `data`, reporting every mistake. `what` completes "unknown option 'x' for ..."."""
    try:
        return model.model_validate(Block() if data is None else data)
    except ValidationError as invalid:
        found = _mistakes(model, invalid.errors(include_url=False), data, what, location)
    found.raise_any()
    raise AssertionError("pydantic reported no error")


def check_unresolved(model: type[BaseModel], data: Block, what: str) -> None:
    """Validate `data` before its references are resolved. A value that holds one cannot be judged yet; its key can."""
    details = []
    try:
        model.model_validate(data)
    except ValidationError as invalid:
        details = invalid.errors(include_url=False)
    known = [d for d in details if d["type"] in ("extra_forbidden", "missing") or "${" not in str(d["input"])]
    _mistakes(model, known, data, what, None).raise_any()


def _mistakes(
    model: type[BaseModel], details: list[ErrorDetails], data: Any, what: str, location: Location | None
) -> Collector:
    found = Collector()
    meant = {(*d["loc"][:-1], _hint_for_key(model, d)) for d in details if d["type"] == "extra_forbidden"}
    for detail in details:
        # A misspelt key is one mistake, not an unknown key and a missing one.
        *parents, name = detail["loc"] or ("",)
        if detail["type"] == "missing" and (*parents, suggest(name, [str(name)])) in meant:
            continue
        problem, hint = _explain(model, detail, what)
        where = locate(data, *detail["loc"], *detail.get("ctx", {}).get("keys", ()))
        code: ErrorCode = "unknown_option" if detail["type"] == "extra_forbidden" else "invalid_option"
        found.add(CartageError(problem, hint, location=where or location, code=code))
    return found


def parse_both(settings: type[M], config: Any, options: type[N], block: Any, kind: str, role: str) -> tuple[M, N]:
    """An adapter's connection settings and pipeline options, with the mistakes in both. `kind` is like "an s3"."""
    found = Collector()
    with found.attempt():
        first = parse(settings, config, f"{kind} connection")
    with found.attempt():
        second = parse(options, block, f"{kind} {role}")
    found.raise_any()
    return first, second


_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "dict": "a mapping",
    "model": "a mapping",
    "list": "a list",
    "tuple": "a list",
}


def _explain(model: type[BaseModel], detail: ErrorDetails, what: str) -> tuple[str, str]:
    """Values are left out, as they may be secret; a wrong choice is the exception."""
    kind, context = detail["type"], detail.get("ctx", {})
    names = [part for part in detail["loc"] if isinstance(part, str) and "[" not in part]
    key = f"'{names[-1]}'" if names else what
    where = f"under '{names[-2]}'" if len(names) > 1 else f"for {what}"
    if kind == "mistake":
        return context["problem"], context["hint"]
    if kind == "extra_forbidden":
        return f"unknown option {key} {where}", _hint_for_key(model, detail)
    if kind == "missing":
        return f"{key} is missing {where}", f"Add {key}."
    if kind == "literal_error":
        choices = [choice.strip("'") for choice in context["expected"].replace(" or ", ", ").split(", ")]
        return f"{key} cannot be '{spelling(detail['input'])}'", suggest(detail["input"], choices)
    if kind.endswith(("_type", "_parsing", "_from_float")) and (expected := _EXPECTED.get(kind.split("_")[0])):
        return f"{key} must be {expected}", "Check the value and its indentation."
    return f"{key} is not valid: {detail['msg'].removeprefix('Value error, ')}", "Change the value."


def _hint_for_key(model: type[BaseModel], detail: ErrorDetails) -> str:
    """Follow the path to the model that refused the key, and suggest among its fields."""
    models = [model]
    for part in detail["loc"][:-1]:
        fields = [info for one in models for name, info in one.model_fields.items() if part in (name, info.alias)]
        models = [inner for info in fields for inner in _models_in(info.annotation)] or models
    return suggest(detail["loc"][-1], [info.alias or name for one in models for name, info in one.model_fields.items()])


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
