"""What the caller of a phase decides: the flags, and the surroundings to run in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from cartage_core.contracts.context import Services
from cartage_core.errors import CartageError, Location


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
            raise CartageError(
                "no_validate and validate_before exclude each other", "Choose one.", code="invalid_option"
            )
        if self.delay < 0:
            raise CartageError("the delay cannot be negative", "Give a number of seconds.", code="invalid_option")


@dataclass(frozen=True)
class Host:
    """What the command or Dagster gives a phase to run with.

    `log` gets a level of `logging` and masked text; `progress` a file's path, its bytes so far and their total.
    """

    workdir: Path
    environ: Mapping[str, str] = field(repr=False)
    services: Services = field(default_factory=Services)
    log: Callable[[int, str], None] = lambda level, message: None
    progress: Callable[[str, int, int | None], None] = lambda path, done, total: None


def with_dotenv(workdir: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """`environ`, laid over the nearest `.env` in `workdir` or above it."""
    folder = workdir.absolute()
    path = next((one / ".env" for one in (folder, *folder.parents) if (one / ".env").is_file()), None)
    try:
        values = dotenv_values(path, encoding="utf-8-sig") if path else {}
    except (OSError, UnicodeDecodeError):
        raise CartageError("cannot read it", "Save it as readable UTF-8.", location=Location(str(path))) from None
    return {**{name: value for name, value in values.items() if value is not None}, **environ}
