"""The resources that assets and sensors use. They hold no secret, as Dagster stores their fields."""

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import dagster as dg
from pydantic import Field

from cartage_core.contracts.context import Services
from cartage_core.errors import CartageError, FatalRunError
from cartage_dagster.project_view import ProjectView

_NOT_FOR_A_CLIENT = ("profile_name", "max_attempts", "use_unsigned_session")


class CartageConnection(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A connection from connections.yaml. Its settings are read from there when a step starts."""

    settings: dict[str, Any] = Field(
        default={}, description="Laid over the YAML's settings. Write a secret as ${secret:KEY} or ${env:NAME}."
    )


class CartageResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """What Dagster lends to Cartage's runs: S3 clients, secrets, and knowledge of the machines."""

    secrets_prefix: str | None = Field(
        default=None,
        description="Look ${secret:KEY} up in AWS Secrets Manager as <prefix>KEY. Default: $CARTAGE_SECRETS_PREFIX.",
    )
    shared_disk: bool | None = Field(
        default=None,
        description="Whether all steps see one lasting disk. Default: $CARTAGE_SHARED_DISK, else detected.",
    )
    dry_run: bool = Field(default=False, description="Every step of the run is a dry run, whatever its own config.")
    # Typed loosely because importing dagster_aws takes a second, in every step's process.
    s3: dg.ResourceDependency[Any] = None  # type: ignore[assignment]
    secrets_manager: dg.ResourceDependency[Any] = None  # type: ignore[assignment]

    def has_shared_disk(self, otherwise: bool) -> bool:
        if self.shared_disk is not None:
            return self.shared_disk
        if (said := os.environ.get("CARTAGE_SHARED_DISK", "")) not in ("", "0", "1"):
            raise CartageError(f"CARTAGE_SHARED_DISK cannot be '{said}'", "Set it to 1 or 0.")
        return said == "1" if said else otherwise

    def s3_client(self, settings: Mapping[str, Any]) -> Any:
        """A connection's own settings win over those of the `s3` resource."""
        from dagster_aws.s3 import S3Resource

        given = {name: value for name, value in settings.items() if value is not None}
        merged = (self.s3.model_dump(exclude_none=True) if self.s3 else {}) | given
        if "config" not in merged:
            return S3Resource(**merged).get_client()
        import boto3

        # The state store sets its own timeouts and attempts, and an S3Resource takes no timeout.
        arguments = {name: value for name, value in merged.items() if name not in _NOT_FOR_A_CLIENT}
        return boto3.Session(profile_name=merged.get("profile_name")).client("s3", **arguments)

    def secret(self, key: str) -> str | None:
        prefix = os.environ.get("CARTAGE_SECRETS_PREFIX") if self.secrets_prefix is None else self.secrets_prefix
        if prefix is None and self.secrets_manager is None:
            return None
        from botocore.exceptions import BotoCoreError, ClientError

        name = f"{prefix or ''}{key}"
        try:
            value: str | None = self._secrets_client().get_secret_value(SecretId=name).get("SecretString")
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] == "ResourceNotFoundException":
                return None
            hint = "Check the region, and that the role may call secretsmanager:GetSecretValue."
            raise FatalRunError(f"cannot read '{name}' from AWS Secrets Manager: {error}", hint) from None
        return value

    def _secrets_client(self) -> Any:
        from dagster_aws.secretsmanager import SecretsManagerResource

        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            return (self.secrets_manager or SecretsManagerResource()).get_client()


def resource_keys(view: ProjectView, connections: Iterable[str]) -> set[str]:
    return {view.cartage_key, *map(view.connection_key, connections)}


def services_of(view: ProjectView, resources: Any, connections: Iterable[str]) -> Services:
    cartage: CartageResource = getattr(resources, view.cartage_key)
    overrides = overrides_of(view, resources, connections)
    return Services(s3_client=cartage.s3_client, secret=cache(cartage.secret), connections=overrides)


def overrides_of(view: ProjectView, resources: Any, connections: Iterable[str]) -> dict[str, Any]:
    """By connection, the settings that its resource lays over the YAML's."""
    overrides = {name: getattr(resources, view.connection_key(name)).settings for name in connections}
    return {name: _with_references(settings) for name, settings in overrides.items() if settings}


def _with_references(value: Any) -> Any:
    """Dagster leaves an EnvVar inside free-form settings as {"env": NAME}. As a reference, it is masked too."""
    if not isinstance(value, dict):
        return value
    if list(value) == ["env"]:
        return f"${{env:{value['env']}}}"
    return {key: _with_references(item) for key, item in value.items()}
