"""The settings of a `rest` connection, and the options of its sources. Most have the names that dlt gives them."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cartage_core.config.yaml.addresses import http_address
from cartage_core.config.yaml.model import Model, Names, Plain, Text, mistake
from cartage_core.sources.dlt.base import ResourceOptions
from cartage_core.sources.dlt.cursor import Cursor, cursor_or_none

_AUTH_KEYS = {  # those that a type needs, and those that it may have
    "bearer": (["token"], []),
    "api_key": (["api_key"], ["name", "location"]),
    "http_basic": (["username", "password"], []),
    "oauth2_client_credentials": (["access_token_url", "client_id", "client_secret"], ["access_token_request_data"]),
}


def _check_url(url: str) -> str:
    return http_address(url, example="https://api.example.com/v1", logon_as="'auth'")


_Url = Annotated[Text, AfterValidator(_check_url)]


class Auth(Model):
    """The logon to an API: a connection's `auth`."""

    type: Literal["bearer", "api_key", "http_basic", "oauth2_client_credentials"] = "bearer"
    token: Text | None = Field(None, description="For bearer.")
    api_key: Text | None = Field(None, description="For api_key.")
    name: Text | None = Field(None, description="The header or parameter that holds it. Default: Authorization.")
    location: Literal["header", "query"] | None = Field(None, description="Which of the two. Default: header.")
    username: Text | None = Field(None, description="For http_basic.")
    password: Text | None = Field(None, description="For http_basic.")
    access_token_url: _Url | None = Field(None, description="For oauth2_client_credentials.")
    client_id: Text | None = Field(None, description="For oauth2_client_credentials.")
    client_secret: Text | None = Field(None, description="For oauth2_client_credentials.")
    access_token_request_data: dict[str, Text] | None = Field(None, description="More form fields, such as scope.")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        needed, optional = _AUTH_KEYS[self.type]
        for key in sorted(self.model_fields_set - {"type", *needed, *optional}):
            raise mistake(f"'{self.type}' takes no '{key}'", "Remove it, or name another 'type'.", key)
        for key in needed:
            if getattr(self, key) is None:
                raise mistake(f"'{self.type}' needs '{key}'", f"Add '{key}'.")
        return self


class RestSettings(Model):
    """The keys of a connection of type `rest`."""

    url: _Url = Field(description="The address that an endpoint is added to.")
    auth: Auth | None = Field(None, description="The logon.")
    headers: dict[str, Text] = Field({}, description="Sent with every request.")
    paginator: Plain = Field(None, description="For sources that name none.")
    timeout: float = Field(60, gt=0, le=86400, description="Seconds to wait for an answer.")
    ca_file: Text | None = Field(None, description="The certificates to trust, as a PEM file.")

    @model_validator(mode="after")
    def _ends_with_its_path(self) -> Self:
        if "?" in self.url or "#" in self.url:
            raise mistake("'url' must end with its path", "Give parameters as the source's 'params'.", "url")
        return self


class RestCursor(Cursor):
    """A cursor that the API is told of."""

    start_param: Text | None = Field(None, description="The query parameter that takes the start.")
    end_param: Text | None = Field(None, description="The query parameter that takes end_value.")


class RestSourceOptions(ResourceOptions):
    """The keys of a pipeline's `source` block, for a connection of type `rest`."""

    endpoint: Text = Field(description="The rest of the path, after the connection's url.")
    method: Literal["GET", "POST"] = "GET"
    params: dict[str, Names] = Field({}, description="Query parameters. A list repeats one.")
    json_: Annotated[dict[str, Any] | None, *Plain.__metadata__] = Field(None, alias="json", description="The body.")
    data_selector: Text | None = Field(None, description="The JSON path of the records. Default: dlt looks for them.")
    paginator: Plain = Field(None, description="One of dlt's: its type, or a mapping with 'type' and its keys.")
    incremental: Annotated[RestCursor | None, cursor_or_none(RestCursor)] = Field(
        None, description="A field by which only new records, or those of a range, are read."
    )
