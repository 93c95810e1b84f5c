"""What a running step knows of its surroundings: the environment, the services, and the disk."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import dagster as dg

from cartage_dagster.deployment import ENV_TAG, run_env, spans_machines
from cartage_dagster.resources import services_of
from cartage_dagster.scope import Scope


class Surroundings:
    def __init__(self, scope: Scope, context: dg.AssetExecutionContext, connections: Iterable[str]) -> None:
        self._scope, self._context = scope, context
        self.project = scope.project
        self.services = services_of(scope, context.resources, connections)
        self.shared_disk = getattr(context.resources, scope.cartage_key).has_shared_disk(not spans_machines(context))

    @cached_property
    def env(self) -> str:
        return run_env(self._scope, self._context.run.tags.get(ENV_TAG))

    @property
    def state_is_lost(self) -> bool:
        """Whether what is written to the state store ends with this step."""
        from cartage_core.pipelines.commands.state import state_is_local

        return not self.shared_disk and state_is_local(self.project, self.env)

    @property
    def hands_files_over(self) -> bool:
        return not self.shared_disk and not self.state_is_lost
