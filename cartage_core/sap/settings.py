"""The settings of a `sap` connection."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cartage_core.config.yaml.addresses import http_address
from cartage_core.config.yaml.model import Model, Plain, Text, mistake

_OURS = {"transport", "url", "timeout", "rfc_options"}


def _check_url(url: str) -> str:
    return http_address(url, example="http://localhost:8765")


class SapSettings(Model):
    """The keys of a connection of type `sap`: the transport, the system and the logon."""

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
