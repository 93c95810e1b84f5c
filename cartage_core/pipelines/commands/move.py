"""`cartage ledger move`: keep a ledger whose pipeline, system or place has changed."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.dlt_support.workdir import renamed_dlt_state
from cartage_core.errors import CartageError, DecisionNeeded, suggest
from cartage_core.ledger.ledger import Ledger, locked_ledger, open_ledger
from cartage_core.ledger.log import LEDGER, is_part_of_the_log
from cartage_core.ledger.unloaded import OPEN_REJECTS
from cartage_core.pipelines.assembly import assemble, run_context
from cartage_core.pipelines.elsewhere import OtherFolder, is_same_folder, other_folders
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.run.scope import ledger_facts
from cartage_core.pipelines.run.sealing import SECRET
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import ARCHIVE, STATE
from cartage_core.state.folder import StateFolder
from cartage_core.state.history import HISTORY
from cartage_core.state.lock import HOLDER, locked
from cartage_core.state.reconciliation import RECONCILIATION
from cartage_core.state.totals import TOTALS
from cartage_core.storage.local import LocalStore


@dataclass(frozen=True)
class Former:
    """Where a ledger was. Whatever is None has not changed."""

    run_name: str | None = None
    env: str | None = None
    path: Path | None = None  # the folder of the state store


def move_ledger(environment: Environment, pipeline: Pipeline, route: Route, former: Former) -> int:
    """Make a ledger speak for the destination as it is now, taking it from its `former` place if it has one."""
    pipeline, environment = pipeline.of(route), environment.with_values(route.values)
    parts = assemble(environment, pipeline, route, run_context(environment, pipeline, route, RunResult()), None)
    facts, folder = ledger_facts(environment, pipeline, parts), environment.state_folder(route.run_name)
    other = None if former == Former() else _find(environment, folder, former)
    with locked_ledger(folder, "ledger move") as ledger, ExitStack() as held:
        old = ledger
        if other:
            check = held.enter_context(locked(other.folder, "ledger move"))
            old = held.enter_context(open_ledger(other.folder))
            if other.user and not other.is_about(old.facts, facts, pipeline, route):
                problem = f"the ledger of {other.folder.env} is about another system than {environment.name} goes to"
                raise DecisionNeeded(problem, "Its records would count as loaded here, so it stays where it is.")
        if len(old.facts.get("key") or facts["key"]) != len(facts["key"]):
            problem = "the ledger's key has another number of fields"
            raise CartageError(problem, "Put the key back, or forget the ledger.")
        if old.exists and not old.facts["key"]:  # a new key takes over in a run
            facts["key"] = []
        if other:
            _copy(old, ledger)
        ledger.write(**facts)
        if other:
            check()
            _remove(other.folder)
        return ledger.count("loaded") + ledger.count("in_doubt")


def _find(environment: Environment, own: StateFolder, former: Former) -> OtherFolder:
    wanted = replace(own, run_name=former.run_name or own.run_name, env=former.env or own.env)
    if former.path is None and former.env is None:
        known = own.store.folders()
        if wanted == own or (known and wanted.run_name not in known):
            raise CartageError(f"there is no other state under '{wanted.run_name}'", suggest(wanted.run_name, known))
        return OtherFolder(wanted, None)
    unreached: list[str] = []
    others = list(other_folders(environment, wanted.run_name, unreached.append))
    if former.path is None:
        found = [other for other in others if other.folder.env == wanted.env]
        found = [other for other in found if other.user] or found
    else:
        wanted = replace(wanted, store=LocalStore(environment.project.root / former.path))
        found = [other for other in others if is_same_folder(other.folder, wanted)]
        if not found and not is_same_folder(wanted, own) and wanted.store.keys(wanted.key("")):
            found = [OtherFolder(wanted, None)]
    if len(found) != 1:
        where = wanted.url("") if former.path else f"the environment '{wanted.env}'"
        problem = f"{wanted.run_name} has {'several ledgers' if found else 'no other ledger'} under {where}"
        places = [f"There is one in {other.folder.url('')}" for other in others]
        hint = "--from-path is the folder that 'state.<env>.path' named, and --from-env the environment's former name."
        raise CartageError(problem, "\n".join([hint, *places, *unreached]))
    return found[0]


def _copy(old: Ledger, ledger: Ledger) -> None:
    """Nothing is removed until all is copied, so that a move that was cut short can be repeated."""
    former, folder = old.folder, ledger.folder
    if any(old.entry(entry["id"]) != entry for entry in ledger.entries()):
        hint = f"Forget one of the two first: 'cartage ledger forget {folder.run_name} --env {folder.env}'."
        raise DecisionNeeded(f"{folder.run_name} has a ledger of its own already", hint)
    ledger.write(**old.facts)
    ledger.write_many(old.entries())
    for name in _files(former):
        if not is_part_of_the_log(name) and (data := former.store.get(former.key(name))) is not None:
            if name.rpartition("/")[2] == ARCHIVE:
                data = renamed_dlt_state(data, former.run_name, folder.run_name)
            folder.store.put(folder.key(name), data)


def _remove(former: StateFolder) -> None:
    """The ledger goes last: while it is there, no run takes the folder for an empty one."""
    for name in sorted(_files(former), key=lambda name: (is_part_of_the_log(name), name == LEDGER)):
        former.store.delete(former.key(name))


def _files(folder: StateFolder) -> list[str]:
    """All but the lock. Of a store that cannot list, those with a fixed name."""
    if not folder.store.capabilities.lists_folders:
        return [STATE, ARCHIVE, OPEN_REJECTS, HISTORY, TOTALS, RECONCILIATION, SECRET, LEDGER]
    names = (key.removeprefix(folder.key("")) for key in folder.store.keys(folder.key("")))
    return [name for name in names if name not in ("lock", HOLDER)]
