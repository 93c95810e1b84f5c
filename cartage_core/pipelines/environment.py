"""One environment of a project: its references and its state store."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cartage_core import registry
from cartage_core.config.project.project import Project
from cartage_core.config.project.user_code import project_imports
from cartage_core.config.secrets.references import References
from cartage_core.config.secrets.variables import read_variables
from cartage_core.config.yaml.blocks import Block
from cartage_core.contracts.adapters import Adapter
from cartage_core.contracts.context import Services
from cartage_core.contracts.storage import Store
from cartage_core.errors import CartageError, located
from cartage_core.plugins import load_adapter
from cartage_core.state.folder import StateFolder
from cartage_core.storage.local import LocalStore

LOCAL_FOLDER = ".cartage"
DEFAULT_STATE = f"{LOCAL_FOLDER}/state"


@dataclass
class Environment:
    """One environment of a project, such as `dev`: its resolved connections and its state store."""

    project: Project
    name: str
    services: Services
    references: References
    _whole: Environment | None = None  # the same without a run's own values

    def with_values(self, values: Mapping[str, str]) -> Environment:
        """As one route sees it: `values`, such as `{"var:table": "T001"}`, are laid over its `vars`."""
        whole = self._whole or self
        return replace(whole, references=whole.references.with_values(values), _whole=whole) if values else whole

    def connection(self, name: str) -> Block:
        """Its settings, with what the host lays over them, resolved."""
        block = self.project.connection_settings(name, self.name)
        resolved: Block = self.references.resolve(block.holding({**block, **self.services.connections.get(name, {})}))
        self.references.hide_literals(resolved)
        return resolved

    @cached_property
    def variables(self) -> References:
        """Like `references`, but it sees `.env` too. References in a pipeline's YAML do not."""
        root = self.project.root
        return References(root, self.services.secret, read_variables(root), self.references.values)

    def variable(self, name: str) -> str:
        return self.variables.variable(name)

    def beside(self, name: str) -> Environment:
        """An environment of the project, to look at from this one.

        The host's connections are not for it, and what it resolves is not masked in this one's records.
        """
        services = replace(self.services, connections={}, secret=None)
        return Environment(
            self.project, name, services, References(self.project.root, values=self.project.values(name))
        )

    def state_folder(self, run_name: str) -> StateFolder:
        return StateFolder(self.store, run_name, self.name, self.project.state_settings(self.name).lease_seconds)

    def rejects_folder(self, run_name: str) -> Path:
        return self.project.root / LOCAL_FOLDER / "rejects" / run_name

    @cached_property
    def store(self) -> Store:
        if self._whole:  # all tables and partitions have one store, in which they find each other
            return self._whole.store
        settings, root = self.project.state_settings(self.name), self.project.root
        if settings.connection is None:
            return LocalStore(root / (settings.path or DEFAULT_STATE))
        with located(settings.at("connection")):
            holder, config = self._holder(settings.connection), self.connection(settings.connection)
            store = holder.state_store(config, settings.prefix, root, self.services)
        store.fit_to_lease(settings.lease_seconds)
        return store

    def _holder(self, connection: str) -> type[Adapter]:
        name = self.project.connection(connection).type
        for kind in ("source", "destination"):
            if name in registry.installed(kind) and (adapter := load_adapter(kind, name)).capabilities.holds_state:
                return adapter
        raise CartageError(f"a connection of type '{name}' cannot hold state", "Name a filesystem or s3 connection.")


@contextmanager
def open_environment(
    project: Project, env: str | None, services: Services | None = None, values: Mapping[str, str] | None = None
) -> Iterator[Environment]:
    """Inside, the project's modules can be imported, and no error gets out with a secret in it.

    `values` are those of the route that it is opened for.
    """
    services, name = services or Services(), project.environment(env)
    references = References(project.root, services.secret, values=project.values(name))
    with references.guard(), project_imports(project.root):
        yield Environment(project, name, services, references).with_values(values or {})
