"""One phase of one package: the flags and the context that its caller chose, and the secrets that it must not show."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cartage_core.config.package.descriptor import Package
from cartage_core.config.secrets.references import References
from cartage_core.contracts.context import Services
from cartage_core.errors import CartageError

_SECRET_VARIABLES = re.compile(
    r"EMAIL_(PWD|OAUTH_TOKEN|OAUTH_CLIENT_SECRET)|GH_TOKEN|GH_APP_PRIVATE_KEY|ANONYMIZE_SECRET_KEY|CARTAGE_SECRET__.+"
)


@dataclass(frozen=True)
class PackageOptions:
    """The flags of `dpetl`. Each phase reads those that concern it. `only` names the resources to work on."""

    no_validate: bool = False
    no_stop: bool = False
    validate_before: bool = False
    today_email: bool = False
    add_package_name: bool = False
    delay: int = 0
    dry_run: bool = False
    only: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.no_validate and self.validate_before:
            problem = "no_validate and validate_before exclude each other"
            raise CartageError(problem, "Choose one.", code="invalid_option")
        if self.delay < 0:
            raise CartageError("the delay cannot be negative", "Give a number of seconds.", code="invalid_option")


@dataclass(frozen=True)
class PhaseContext:
    """What the command or Dagster gives a phase to run with.

    `log` gets a level of `logging` and masked text.
    """

    workdir: Path
    environ: Mapping[str, str] = field(repr=False)
    services: Services = field(default_factory=Services)
    log: Callable[[int, str], None] = lambda level, message: None


class PackageRun:
    """One phase of one package while it runs: its log, and its variables with their secrets masked."""

    def __init__(self, package: Package, options: PackageOptions, context: PhaseContext) -> None:
        self.package = package
        self.options = options
        self.context = context
        self.references = References(context.workdir, context.services.secret, context.environ)
        self.variable = self.references.variable
        self.begin = context.services.begin
        for name, value in context.environ.items():
            if _SECRET_VARIABLES.fullmatch(name):
                self.references.hide_literals(value, sensitive=True)
            elif name.lower().endswith("_proxy"):
                self.references.hide_literals(value if "://" in value else f"http://{value}")

    def log(self, message: str, level: int = logging.INFO) -> None:
        self.context.log(level, self.references.mask(message))

    def warn(self, message: str) -> None:
        self.log(message, logging.WARNING)

    def require(self, *names: str) -> list[str]:
        values = [self.variable(name) for name in names]
        if missing := [name for name, value in zip(names, values, strict=True) if not value]:
            problem = f"not set: {', '.join(missing)}"
            raise CartageError(problem, "Set them in the environment or in .env.", code="unresolved_reference")
        return values
