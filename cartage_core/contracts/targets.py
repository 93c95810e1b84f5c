"""What a destination says of the fields that a mapping can fill. `cartage new` drafts a mapping from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["text", "number", "date", "time"]


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetField:
    """One field of a BAPI, or one property of an entity."""

    path: str  # as a mapping writes it
    name: str
    part: str  # the parameter or navigation that it is in; empty at the top
    kind: Kind
    misfit: Callable[[Any], str | None]  # which limit a value breaks, if any
    labels: tuple[str, ...] = ()
    table_fields: tuple[str, ...] = ()  # where SAP stores it, as in MARA-MATNR
    reminds_of: tuple[str, ...] = ()  # names that may mean it, and are good for a suggestion only
    is_of_item: bool = False  # several rows of a file may make one document, each with its own value
    is_row_key: bool = False  # it tells apart the rows of one object, as a plant or a language does


@dataclass(frozen=True)
class Need:
    """Fields of which one must be filled. `value` is the constant to give the first, where only one makes sense."""

    one_of: tuple[TargetField, ...]
    part: str | None = None  # only if a field of this part is filled
    value: str | None = None
    note: str = ""


@dataclass(frozen=True)
class Target:
    """A BAPI or an entity set.

    Each of `identities` is a set of names that identify a document together: paths of fields, or table fields.
    """

    name: str
    fields: list[TargetField]
    needs: list[Need]
    identities: list[tuple[str, ...]]
