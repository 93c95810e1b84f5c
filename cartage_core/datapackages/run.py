"""One phase of one package: its options, its surroundings, and the secrets that it must not show."""

from __future__ import annotations

import logging
import re

from cartage_core.config.package.descriptor import Package
from cartage_core.config.secrets.references import References
from cartage_core.datapackages.options import Host, PackageOptions
from cartage_core.errors import CartageError

_SECRET_VARIABLES = re.compile(r"EMAIL_PWD|GH_TOKEN|GH_APP_PRIVATE_KEY|ANONYMIZE_SECRET_KEY|CARTAGE_SECRET__.+")


class PackageRun:
    """One phase of one package while it runs: its log, and its variables with their secrets masked."""

    def __init__(self, package: Package, options: PackageOptions, host: Host) -> None:
        self.package = package
        self.options = options
        self.host = host
        self.references = References(host.workdir, host.services.secret, host.environ)
        for name, value in host.environ.items():
            if _SECRET_VARIABLES.fullmatch(name):
                self.references.hide_literals(value, sensitive=True)
            elif name.lower().endswith("_proxy"):
                self.references.hide_literals(value if "://" in value else f"http://{value}")

    def log(self, message: str, level: int = logging.INFO) -> None:
        self.host.log(level, self.references.mask(message))

    def warn(self, message: str) -> None:
        self.log(message, logging.WARNING)

    def variable(self, name: str) -> str:
        """An environment variable, which may itself be a `${secret:...}`. Empty if it is not set."""
        return str(self.references.resolve(self.host.environ.get(name, "")))

    def require(self, *names: str) -> list[str]:
        values = [self.variable(name) for name in names]
        if missing := [name for name, value in zip(names, values, strict=True) if not value]:
            raise CartageError(
                f"not set: {', '.join(missing)}", "Set them in the environment or in .env.", code="unresolved_reference"
            )
        return values
