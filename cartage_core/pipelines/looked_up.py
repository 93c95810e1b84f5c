"""The loads of other pipelines, as the `lookup` steps of one run see them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.sources import Source
from cartage_core.errors import CartageError
from cartage_core.ledger.keys import Key, LoadKeys, load_keys
from cartage_core.ledger.ledger import open_ledger
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.partitions import by_state
from cartage_core.state.checkpoint import load_checkpoint
from cartage_core.state.folder import StateFolder
from cartage_core.state.history import read_history


@dataclass
class _Load:
    """The keys of one route's load. Without a `folder`, those that a rehearsal has just made of the whole source."""

    keys: LoadKeys
    folder: StateFolder | None = None
    marks: Mapping[str, list[str]] | None = None
    source: Callable[[], Source] | None = None
    is_partition: bool = False

    @cached_property
    def has_unread_rows(self) -> bool:
        """Then any key may be among them."""
        if self.folder is None or self.source is None:
            return False
        with suppress(CartageError, OSError):  # this run may lack the secrets of that source
            if (source := self.source()).capabilities.rereads:
                is_absent = self.is_partition and not self.marks  # its file is still to come
                return is_absent or bool(source.unread(load_checkpoint(self.folder), self.marks or {}))
        runs = [run["kind"] for run in read_history(self.folder) if run["kind"] in ("run", "forget", "reset")]
        return runs[-1:] != ["run"]


def _created_in(partitions: list[_Load]) -> Mapping[Key, Mapping[str, str]]:
    if len(partitions) == 1:
        return partitions[0].keys.created
    return {key: created for load in partitions for key, created in load.keys.created.items()}


class LookedUp:
    """The loads that a run's lookups name. Each is read once, and only when a step asks."""

    def __init__(self, environment: Environment, own: str, source_of: Callable[[Pipeline, Route], Source]) -> None:
        self._environment, self._own, self._source_of = environment, own, source_of
        self._loads: dict[str, dict[str, list[_Load]]] = {}

    def created_keys(self, name: str) -> Mapping[Key, Mapping[str, str]]:
        loads = self._of(name)
        tables = list(filter(None, (_created_in(partitions) for partitions in loads.values())))
        if len(tables) > 1:
            raise CartageError(f"several destinations of '{name}' have keys", f"Name one of: {', '.join(loads)}.")
        return tables[0] if tables else {}

    def is_pending(self, name: str, key: Key) -> bool:
        """Whether a key that is not loaded may yet be. Nothing waits for its own pipeline, as that might never end."""
        if self._environment.project.graph.looked_up(name)[0].name == self._own:
            return False
        loads = (load for partitions in self._of(name).values() for load in partitions)
        return any(load.keys.is_pending(key) or load.has_unread_rows for load in loads)

    def _of(self, name: str) -> dict[str, list[_Load]]:
        if name not in self._loads:
            pipeline, routes = self._environment.project.graph.looked_up(name)
            self._loads[name] = {
                route.run_name: [self._read(pipeline, one) for one in self._partitions(pipeline, route)]
                for route in routes
            }
        return self._loads[name]

    def _partitions(self, pipeline: Pipeline, route: Route) -> list[Route]:
        """Of those that have not been run, the last stands for all."""
        if pipeline.partitions is None:
            return [route]
        ran, stretches = by_state(self._environment, pipeline.partitions, route)
        others, rehearsed = [one for some in stretches for one in some], self._environment.services.rehearsed or {}
        tried = [one for one in others if one.run_name in rehearsed]
        return [*ran, *tried, *[one for one in others if one.run_name not in rehearsed][-1:]]

    def _read(self, pipeline: Pipeline, route: Route) -> _Load:
        if rehearsed := (self._environment.services.rehearsed or {}).get(route.run_name):
            return _Load(rehearsed)
        folder = self._environment.state_folder(route.run_name)
        with open_ledger(folder) as ledger:
            unloaded = UnloadedRows(ledger)
            marks = {file: counts.mark for file, counts in unloaded.units.items() if counts.mark}
            source = partial(self._source_of, pipeline, route)
            return _Load(load_keys(ledger, unloaded), folder, marks, source, route.partition is not None)
