"""Where else a route's ledger may lie: under another environment, or in the folder that state had before."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.storage import Store
from cartage_core.errors import CartageError
from cartage_core.ledger.entries import Facts
from cartage_core.ledger.log import LEDGER
from cartage_core.pipelines.assembly import posting_terms, run_context
from cartage_core.pipelines.environment import DEFAULT_STATE, Environment
from cartage_core.results import RunResult
from cartage_core.state.folder import StateFolder
from cartage_core.state.hashing import digest
from cartage_core.storage.local import LocalStore


@dataclass(frozen=True)
class OtherFolder:
    """A state folder with a ledger, which is not the route's own."""

    folder: StateFolder
    user: Environment | None  # the environment that keeps its state there now

    def is_about(self, theirs: Facts, ours: Facts, pipeline: Pipeline, route: Route) -> bool:
        """Whether its ledger, with the facts `theirs`, is about our system. Where that cannot be told, it may be."""
        if theirs.get("scope_hash") != ours["scope_hash"]:
            return False
        address = theirs.get("address")
        if address is None and self.user:  # an earlier release did not record it
            with suppress(CartageError):
                terms = posting_terms(self.user, route, run_context(self.user, pipeline, route, RunResult()))
                address = digest(terms.address if terms else None)
        return address in (None, ours.get("address"))


def other_folders(environment: Environment, run_name: str, caution: Callable[[str], None]) -> Iterator[OtherFolder]:
    """In the stores of all environments, and in the default one. An environment need not be listed any more."""
    project, own = environment.project, environment.state_folder(run_name)
    stores: dict[str, Store] = {own.store.url(""): own.store}
    users: dict[str, Environment] = {}
    for name in (name for name in project.settings.environments if name != environment.name):
        other = environment.beside(name)
        try:
            with other.references.guard():
                stores.setdefault(other.store.url(""), other.store)
                users[other.state_folder(run_name).url("")] = other
        except CartageError as error:
            caution(f"the state of {name} was not searched for an earlier ledger: {error.message}")
    default = LocalStore(project.root / DEFAULT_STATE)
    stores.setdefault(default.url(""), default)
    for store in stores.values():
        try:
            with environment.references.guard():
                found = [replace(own, store=store, env=env) for env in _with_a_ledger(environment, store, run_name)]
        except CartageError as error:
            caution(f"a state store was not searched for an earlier ledger: {error.message}")
            continue
        yield from (OtherFolder(one, users.get(one.url(""))) for one in found if not is_same_folder(one, own))


def is_same_folder(one: StateFolder, other: StateFolder) -> bool:
    if one.store.capabilities.local and other.store.capabilities.local:
        return one.store.path(one.key("")).resolve() == other.store.path(other.key("")).resolve()
    return one.url("") == other.url("")


def _with_a_ledger(environment: Environment, store: Store, run_name: str) -> list[str]:
    """The names of those environments."""
    if store.capabilities.lists_folders:
        paths = (key.split("/") for key in store.keys(f"{run_name}/"))
        return [path[1] for path in paths if path[2:] == [LEDGER]]
    listed = environment.project.settings.environments
    return [env for env in listed if store.get(StateFolder(store, run_name, env).key(LEDGER)) is not None]
