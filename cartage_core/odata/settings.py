"""The settings of an `odata` connection, and the options that name a service."""

from __future__ import annotations

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from cartage_core.config.yaml.addresses import http_address
from cartage_core.config.yaml.model import Model, Text, mistake

SERVICE = re.compile(r"/?[\w;=-][\w;=.-]*(/[\w;=-][\w;=.-]*)*/?", re.ASCII)


def _check_url(url: str) -> str:
    return http_address(
        url, example="https://s4.example.com/sap/opu/odata/sap", logon_as="'user' and 'passwd', or 'oauth'"
    )


def _check_base(url: str) -> str:
    if "?" in url or "#" in url:
        raise mistake("'url' must end with its path, as the service is added to it", "Give sap-client as 'client'.")
    return url.rstrip("/")


def _check_service(service: str) -> str:
    if not SERVICE.fullmatch(service):
        raise mistake(f"'{service}' cannot be a service", "Give the rest of its path after 'url': API_PRODUCT_SRV.")
    return service.strip("/")


_Url = Annotated[Text, AfterValidator(_check_url)]
ServiceName = Annotated[Text, AfterValidator(_check_service)]


class OAuthSettings(Model):
    """A logon by OAuth 2.0 with client credentials."""

    token_url: _Url = Field(description="Where tokens are issued.")
    client_id: Text = Field(description="The OAuth client.")
    client_secret: Text = Field(description="Its secret, as a reference.")
    scope: Text | None = Field(None, description="The scopes to ask for, if the system wants them named.")


class ODataSettings(Model):
    """The keys of a connection of type `odata`: the system, and one logon or none."""

    url: Annotated[_Url, AfterValidator(_check_base)] = Field(description="The address that a service is added to.")
    client: Text | None = Field(None, description="The three-digit client.")
    lang: Text | None = Field(None, description="The logon language, such as EN. Some codes depend on it.")
    timeout: float = Field(120, gt=0, le=86400, description="Seconds to wait for an answer.")
    ca_file: Text | None = Field(None, description="The certificates to trust, as a PEM file.")
    user: Text | None = Field(None, description="The user, for a basic logon.")
    passwd: Text | None = Field(None, description="Its password, as a reference.")
    oauth: OAuthSettings | None = Field(None, description="A logon with OAuth client credentials.")
    cert: Text | None = Field(None, description="A client certificate, as a PEM file.")
    key: Text | None = Field(None, description="Its private key, as a PEM file, unless 'cert' holds it.")

    @model_validator(mode="after")
    def _check_logon(self) -> Self:
        for given, needed in [("user", "passwd"), ("passwd", "user"), ("key", "cert")]:
            if getattr(self, given) is not None and not getattr(self, needed):
                raise mistake(f"'{given}' needs '{needed}'", f"Give '{needed}' a value.", given)
        if len(logons := [name for name in ("user", "oauth", "cert") if getattr(self, name)]) > 1:
            raise mistake(f"'{logons[0]}' and '{logons[1]}' are two logons", "Keep one.", logons[1])
        if self.client is not None and not re.fullmatch("[0-9]{3}", self.client):
            raise mistake("'client' must be three digits", "For example: client: 100", "client")
        return self

    @property
    def origin(self) -> str:
        """The scheme, host and port."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"
