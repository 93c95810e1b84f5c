"""`cartage.yaml` and `connections.yaml`."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from cartage_core.config.blocks import Block
from cartage_core.config.model import Model, Raw, Text, mistake
from cartage_core.errors import suggest

_EMPTY_IF_BLANK = BeforeValidator(lambda value: {} if value is None else value)


class Defaults(Model):
    engine: Text = Field("python", description="The engine of pipelines that name none.")


class StateSettings(Model):
    path: Text | None = Field(None, description="A folder, relative to the project. Default: .cartage/state.")
    connection: Text | None = Field(None, description="A filesystem or s3 connection.")
    prefix: Text = Field("", description="A folder inside that connection.")
    lease_seconds: float = Field(60, ge=1, description="On S3: how long the lock of a killed run lasts.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.path is not None and self.connection is not None:
            raise mistake("state has either 'path' or 'connection'", "Remove one of them.")
        return self


class ProjectSettings(Model):
    project: Text = Field(description="The project's name.")
    environments: tuple[Text, ...] = Field(min_length=1, description="For example: [dev, prd].")
    default_env: Text = Field(description="The environment used without --env.")
    defaults: Annotated[Defaults, _EMPTY_IF_BLANK] = Field(default_factory=lambda: Defaults.model_validate({}))
    state: Annotated[dict[str, StateSettings], _EMPTY_IF_BLANK] = Field({}, description="Where state is kept, by env.")
    orchestrators: Raw = Field(default_factory=Block, description="Defaults for the pipelines' schedule blocks.")

    @model_validator(mode="after")
    def _known_environments(self) -> Self:
        for env, keys in [(self.default_env, ["default_env"]), *((env, ["state", env]) for env in self.state)]:
            if env not in self.environments:
                raise mistake(f"'{env}' is not listed in 'environments'", suggest(env, self.environments), *keys)
        return self


class Connection(Model):
    type: Text = Field(description="filesystem, s3, file, dlt, sap, or a plugin's type.")
    envs: dict[str, Raw] = Field(description="Settings by environment. Environments do not inherit.")


class ConnectionsFile(Model):
    connections: Annotated[dict[str, Connection], _EMPTY_IF_BLANK] = Field(default_factory=dict)
