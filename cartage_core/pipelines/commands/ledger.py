"""`cartage ledger`: what a person does to a ledger between runs. Whatever writes takes the lock."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from cartage_core.errors import CartageError, DecisionNeeded, suggest
from cartage_core.ledger.entries import Entry, State, as_loaded, as_not_loaded
from cartage_core.ledger.ledger import Ledger, locked_ledger
from cartage_core.ledger.log import LEDGER
from cartage_core.ledger.releases import release
from cartage_core.ledger.unloaded import OPEN_REJECTS
from cartage_core.pipelines.assembly import new_run_id
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.partitions import with_state
from cartage_core.pipelines.standing import open_unloaded
from cartage_core.records import file_of
from cartage_core.state.checkpoint import (
    STATE,
    clear_checkpoint,
    forget_file,
    inherited_files,
    load_checkpoint,
    save_checkpoint,
)
from cartage_core.state.folder import StateFolder
from cartage_core.state.history import HISTORY, record_action


def ledger_lines(ledger: Ledger, state: State) -> Iterator[dict[str, Any]]:
    """One for each document or row. A created key in doubt is provisional: the one to look for in the system."""
    for entry in ledger.posted(state):
        details = {name: entry.get(name) for name in ("key", "source", "created", "run")}
        yield {"id": entry["id"], "status": entry["state"], **details}


def key_table(ledger: Ledger) -> Iterator[dict[str, str]]:
    """The key fields and the created keys of each confirmed document."""
    for entry in ledger.posted("loaded", "closed"):
        key = dict(zip(ledger.facts["key"], entry.get("key", ()), strict=False))
        yield key | entry.get("created", {}) | {"_source": entry.get("source", ""), "_run": entry.get("run", "")}


def resolve_doubts(
    folder: StateFolder, ids: Collection[str] | None, *, loaded: bool, created: Mapping[str, str]
) -> list[Entry]:
    """Settle entries in doubt, given by id or by key; None stands for all."""
    with locked_ledger(folder, "ledger resolve") as ledger:
        doubts = list(ledger.entries("in_doubt"))
        chosen = [e for e in doubts if "of" not in e and (ids is None or not _names(e).isdisjoint(ids))]
        if unknown := sorted(set(ids or ()).difference(*map(_names, chosen))):
            raise CartageError(f"not in doubt: {', '.join(unknown)}", "'cartage ledger list' shows the entries.")
        for entry in chosen:
            _check_created(entry, created)
        if chosen and not loaded:
            _read_again(folder, chosen)
        owners = {entry["id"] for entry in chosen}
        parts = [entry for entry in doubts if entry.get("of") in owners]
        keyed: list[Entry] = [
            {**entry, "created": {**entry.get("created", {}), **created}} if created else entry for entry in chosen
        ]
        if chosen:
            settled = as_loaded if loaded else as_not_loaded
            ledger.write([one for entry in [*keyed, *parts] for one in settled(entry)])
            record_action(folder, new_run_id(), "resolve", None, (), **{"ok" if loaded else "not_sent": len(chosen)})
        return chosen


def release_documents(folder: StateFolder, names: Collection[str], reason: str) -> int:
    """Make loaded documents, given by id or by key, loadable again. Returns how many they are."""
    with locked_ledger(folder, "ledger release") as ledger:
        chosen = [entry for entry in ledger.posted("loaded") if not _names(entry).isdisjoint(names)]
        if unknown := sorted(set(names).difference(*map(_names, chosen))):
            raise CartageError(f"not loaded: {', '.join(unknown)}", "'cartage ledger list' shows the entries.")
        run_id = new_run_id()
        _read_again(folder, chosen)
        rows = release(ledger, open_unloaded(ledger), chosen, run_id)
        record_action(folder, run_id, "release", reason, [*map(_as_it_was, chosen)], not_sent=rows)
        return len(chosen)


def _as_it_was(entry: Entry) -> str:
    numbers = " ".join(f"{name} {number}" for name, number in entry.get("created", {}).items())
    name = ", ".join(entry.get("key", ())) or entry.get("source", entry["id"])
    return f"{name} (was {numbers})" if numbers else name


def _check_created(entry: Entry, created: Mapping[str, str]) -> None:
    """Under a misspelt name, the real number would stand beside the provisional one."""
    known = entry.get("created", {})
    for name in created.keys() - known.keys():
        if get_close_matches(name.upper(), map(str.upper, known.keys() - created.keys()), cutoff=0.8):
            raise CartageError(f"what was created has no key '{name}'", suggest(name, known))


def _names(entry: Entry) -> set[str]:
    return {entry["id"], ",".join(entry.get("key", ())), entry.get("source", "")} - {""}


def _read_again(folder: StateFolder, entries: list[Entry]) -> None:
    """State may have advanced past their files, and then no run would come by them."""
    if state := load_checkpoint(folder):
        for file in {file for entry in entries for file in _files_of(entry, state)}:
            forget_file(state, file)
        save_checkpoint(folder, state)


def _files_of(entry: Entry, state: dict[str, Any]) -> set[str]:
    """Those that may hold its rows. A run that read only some of them would post a part of the document."""
    files = {entry.get("file") or file_of(entry.get("source")), *entry.get("files", ())}
    remembered = set(state.get("files", {}))
    is_known = "files" in entry and files <= remembered  # not so in an older entry, or after a file was renamed
    if entry.get("split") and not is_known:
        files |= remembered - inherited_files(state)  # the ledger does not know the rows that Cartage 0.5 loaded
    return files


def forget_ledger(folder: StateFolder) -> tuple[int, str]:
    """Start from nothing, as for another system. Returns the number of entries, and where they are archived."""
    with locked_ledger(folder, "ledger forget") as ledger:
        _check_settled(ledger)
        clear_checkpoint(folder)
        folder.store.delete(folder.key(OPEN_REJECTS))
        record_action(folder, new_run_id(), "forget")
        count, where = ledger.count("loaded"), ledger.archive(new_run_id())
        ledger.claim()
        return count, where


def all_to_forget(environment: Environment) -> list[str]:
    """The run names that have any state, those that depend on others first. Raises unless all can be forgotten."""
    project, names = environment.project, []
    if environment.name in project.settings.protected:
        problem = f"'{environment.name}' is protected, so its ledgers cannot all be forgotten at once"
        hint = "Name one pipeline at a time."
        raise CartageError(problem, hint, location=project.settings.at("protected"), code="protected")
    tasks = reversed(project.graph.tasks())
    for route in (route for task in tasks for route in with_state(environment, task.pipeline, [task.route])):
        folder = environment.state_folder(route.run_name)
        if any(folder.store.get(folder.key(name)) is not None for name in (HISTORY, STATE, LEDGER)):
            with locked_ledger(folder, "ledger forget") as ledger:
                _check_settled(ledger)
            names.append(folder.run_name)
    return names


def _check_settled(ledger: Ledger) -> None:
    if doubts := ledger.count("in_doubt"):
        hint = "Settle them first with 'cartage ledger resolve'."
        raise DecisionNeeded(f"{doubts:,} records of {ledger.folder.run_name} are in doubt", hint)


def is_former_name(environment: Environment, name: str) -> bool:
    in_use = {one for p in environment.project.readable_pipelines() for one in (p.name, p.path.stem)}
    return name not in in_use and name in environment.store.folders()
