"""The options of a `sap` destination."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cartage_core.config.project.pipeline import LedgerOptions
from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import Names, Raw, Text, mistake
from cartage_core.sap.values import EXITS

_LOCKS = ("M3 021", "M3 022", "M3 023", "M3 024", "M3 897", "MC 601", "ME 006", "R1 084", "R1 086", "SO 198", "V1 042")


def _exits(value: Any) -> Any:
    return (EXITS if value else ()) if isinstance(value, bool) else value


def _check_message(message: str) -> str:
    if not re.fullmatch(r"\S+ [0-9]{3}", message):
        raise mistake(f"'{message}' is not a message's class and number", "For example: V1 042")
    return message


_Exits = tuple[Literal["ALPHA", "MATN1"], ...]


class SapOptions(LedgerOptions):
    """The keys of a pipeline's `destination` block, for a connection of type `sap`."""

    bapi: Text = Field(description="The function to call.")
    mapping: dict[str, Names] = Field(min_length=1, description="Record field: a target, or a list of targets.")
    constants: Raw = Field(default_factory=Block, description="Target: a fixed value.")
    leading_zeros: Annotated[_Exits, BeforeValidator(_exits, json_schema_input_type=bool | _Exits)] = Field(
        ("ALPHA", "MATN1"), description="Pad all-digit values of these conversions: true, false or a list."
    )
    clear_with: Text | None = Field(None, description="A cell with this text clears its field in SAP.")
    distinct: Names = Field((), description="Tables in which identical rows of one document collapse.")
    commit: Literal["per_record", "per_batch", "none"] = Field("per_record", description="When to commit.")
    on_batch_error: Literal["reject", "isolate"] = Field(
        "reject", description="With per_batch: reject the whole batch, or post it again without its bad records."
    )
    sessions: int = Field(1, ge=1, le=64, description="How many connections post at once.")
    lock_messages: tuple[Annotated[Text, AfterValidator(_check_message)], ...] = Field(
        _LOCKS, description="Messages, as class and number, that mean a lock."
    )
    lock_retries: int = Field(5, ge=0, le=100, description="How often a locked call is tried again.")
    lock_wait: float = Field(0.5, ge=0, le=60, description="Seconds before the first retry. It doubles, up to 60.")
