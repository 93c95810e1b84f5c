"""`cartage ledger move`: keep a ledger whose pipeline, system or place has changed."""

from __future__ import annotations

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.dlt_support.workdir import renamed_dlt_state
from cartage_core.errors import CartageError, DecisionNeeded, suggest
from cartage_core.ledger.entries import deleted
from cartage_core.ledger.ledger import Ledger, locked_ledger
from cartage_core.ledger.unloaded import OPEN_REJECTS
from cartage_core.pipelines.assembly import assemble, run_context
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.run.scope import ledger_facts
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import (
    ARCHIVE,
    STATE,
)
from cartage_core.state.folder import StateFolder
from cartage_core.state.history import HISTORY


def move_ledger(environment: Environment, pipeline: Pipeline, route: Route, former: str | None) -> int:
    """Make a ledger speak for the destination as it is now, taking it from a `former` run name if one is given."""
    parts = assemble(environment, pipeline, route, run_context(environment, pipeline, route, RunResult()), None)
    facts = ledger_facts(environment, pipeline, parts)
    with locked_ledger(environment.state_folder(route.run_name), "ledger move") as ledger:
        if former is not None:
            _take_over(environment, ledger, environment.state_folder(former))
        if len(ledger.facts.get("key") or facts["key"]) != len(facts["key"]):
            raise CartageError(
                "the ledger's key has another number of fields", "Put the key back, or forget the ledger."
            )
        if ledger.exists and not ledger.facts["key"]:  # a new key takes over in a run
            facts["key"] = []
        ledger.write(**facts)
        return ledger.count("loaded") + ledger.count("in_doubt")


def _take_over(environment: Environment, ledger: Ledger, former: StateFolder) -> None:
    """The old ledger is emptied last, so that a move that was cut short can be repeated."""
    known = environment.store.folders()
    if former.run_name == ledger.folder.run_name or (known and former.run_name not in known):
        raise CartageError(f"there is no other state under '{former.run_name}'", suggest(former.run_name, known))
    with locked_ledger(former, "ledger move") as old:
        if any(old.entry(entry["id"]) != entry for entry in ledger.entries()):
            hint = f"Forget one of the two first: 'cartage ledger forget {ledger.folder.run_name}'."
            raise DecisionNeeded(f"{ledger.folder.run_name} has a ledger of its own already", hint)
        ledger.write(**old.facts)
        ledger.write_many(old.entries())
        for name in (STATE, ARCHIVE, OPEN_REJECTS, HISTORY):
            if (data := former.store.get(former.key(name))) is not None:
                moved = renamed_dlt_state(data, former.run_name, ledger.folder.run_name) if name == ARCHIVE else data
                ledger.folder.store.put(ledger.folder.key(name), moved)
                former.store.delete(former.key(name))
        old.write_many(map(deleted, old.entries()))
