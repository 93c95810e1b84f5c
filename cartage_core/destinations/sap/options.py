"""The settings of a `sap` connection, and the options of a `sap` destination."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cartage_core.config.blocks import Block
from cartage_core.config.model import Model, Names, Plain, Raw, Text, mistake
from cartage_core.config.pipeline import LedgerOptions
from cartage_core.destinations.sap.fieldtypes import EXITS

_LOCKS = ("M3 021", "M3 022", "M3 023", "M3 024", "M3 897", "MC 601", "ME 006", "R1 084", "R1 086", "SO 198", "V1 042")
_OURS = {"transport", "url", "timeout", "rfc_options"}


def _check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise mistake("'url' is not an HTTP address", "For example: http://localhost:8765")
    return url


class SapSettings(Model):
    transport: Literal["mock", "rfc"] = Field(description="mock: the simulator. rfc: a real system.")
    url: Annotated[Text, AfterValidator(_check_url)] | None = Field(
        None, description="A running mock. Without it, the mock runs in this process and starts empty."
    )
    timeout: float = Field(10, gt=0, le=86400, description="Seconds to wait for an answer from the mock at 'url'.")
    client: Text | None = Field(None, description="The three-digit client.")
    user: Text | None = Field(None, description="The RFC user.")
    passwd: Text | None = Field(None, description="Its password, as a reference.")
    lang: Text | None = Field(None, description="The logon language, such as EN.")
    ashost: Text | None = Field(None, description="The application server.")
    sysnr: Text | None = Field(None, description="Its two-digit instance number.")
    mshost: Text | None = Field(None, description="The message server, for load balancing.")
    msserv: Text | None = Field(None, description="Its port or service name.")
    group: Text | None = Field(None, description="The logon group.")
    sysid: Text | None = Field(None, description="The system id. If given, the ledger knows the system by it.")
    dest: Text | None = Field(None, description="An entry of sapnwrfc.ini (PyRFC only).")
    saprouter: Text | None = Field(None, description="A SAProuter string.")
    gwhost: Text | None = Field(None, description="The gateway's host.")
    gwserv: Text | None = Field(None, description="The gateway's service (PyRFC only).")
    snc_mode: Text | None = Field(None, description="1 turns SNC on (PyRFC only).")
    snc_lib: Text | None = Field(None, description="The path of the SNC library.")
    snc_myname: Text | None = Field(None, description="The caller's SNC name.")
    snc_partnername: Text | None = Field(None, description="The system's SNC name.")
    snc_qop: int | None = Field(None, description="The SNC quality of protection.")
    trace: Text | None = Field(None, description="The SDK's trace level (PyRFC only).")
    rfc_options: dict[str, Plain] = Field({}, description="More connection parameters, passed on as they are.")

    @model_validator(mode="after")
    def _check_logon(self) -> Self:
        if self.transport == "mock":
            return self
        if self.url:
            raise mistake("'url' belongs to 'transport: mock'", "Remove it, or change the transport.", "url")
        if not (self.dest or self.mshost or (self.ashost and self.sysnr) or "wshost" in self.rfc_options):
            raise mistake("the connection names no system", "Give 'ashost' and 'sysnr', or 'mshost', or 'dest'.")
        if not (re.fullmatch("[0-9]{3}", self.client) if self.client else self.dest):
            raise mistake("'client' must be three digits", "For example: client: 100", "client")
        return self

    @property
    def logon(self) -> dict[str, Any]:
        """What the RFC library is given."""
        named = {name: value for name in type(self).model_fields if (value := getattr(self, name))}
        return {name: value for name, value in named.items() if name not in _OURS} | self.rfc_options

    @property
    def system(self) -> str:
        """Mocks count as one system, wherever they run."""
        if self.transport == "mock":
            return "mock"
        server = self.ashost and f"{self.ashost}/{self.sysnr}"
        return str(self.sysid or self.dest or self.mshost or server or self.rfc_options["wshost"])


def _exits(value: Any) -> Any:
    return (EXITS if value else ()) if isinstance(value, bool) else value


def _check_message(message: str) -> str:
    if not re.fullmatch(r"\S+ [0-9]{3}", message):
        raise mistake(f"'{message}' is not a message's class and number", "For example: V1 042")
    return message


_Exits = tuple[Literal["ALPHA", "MATN1"], ...]


class SapOptions(LedgerOptions):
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
