"""What sources and destinations have in common."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cartage_core.contracts.context import RunContext, Services

if TYPE_CHECKING:
    from cartage_core.contracts.storage import Store


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What an adapter can do. Generic code asks this, and never the adapter's type or which methods it has."""

    holds_state: Literal["local", "shared"] | None = None  # whether `state_store` works, and who can reach it
    table_options: tuple[str, ...] = ()  # they name what is read or written; if none is given, a table fills the first


class Adapter:
    """A source or a destination. It is built from its connection's settings and the pipeline's options, which the
    two pydantic models describe, and touches nothing until it is used.
    """

    capabilities: Capabilities
    settings_model: Any = None
    options_model: Any = None
    sql_options: tuple[str, ...] = ()  # those that hold SQL, in whose quotes a reference stays text
    backslash_may_escape = False  # in that SQL, as it does in MySQL's
    context: RunContext | None = None

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None: ...

    def bind(self, context: RunContext) -> None:
        """Learn which run this is. It is called once, right after the constructor."""
        self.context = context

    def prepare(self, *, live: bool) -> None:
        """Check the options against what the system says of itself. Unless that must be `live`, a saved copy serves."""

    def caution(self, text: str) -> None:
        """Add a warning to the run's summary."""
        if self.context:
            self.context.caution(text)

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        """Describe what answered, or raise FatalRunError."""
        return "its references resolve; this type offers no further test"

    @classmethod
    def state_store(cls, config: Mapping[str, Any], prefix: str, root: Path, services: Services) -> Store:
        """With `holds_state`: where state goes when `state.<env>.connection` is of this type."""
        raise NotImplementedError
