"""The `schedule.<target>` and `orchestrators.<target>` blocks."""

from __future__ import annotations

from collections.abc import Mapping

from cartage_core.config.blocks import Block


def check_schedules(blocks: Mapping[str, Block]) -> None:
    """Raise for every mistake in the blocks of the built-in targets."""
