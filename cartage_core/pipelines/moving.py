"""Keep a ledger when its pipeline is renamed, or its destination changes."""

from __future__ import annotations

from cartage_core.config.pipeline import Pipeline, Target
from cartage_core.errors import CartageError, DecisionNeeded, suggest
from cartage_core.pipelines.assembly import assemble, run_context
from cartage_core.pipelines.scope import ledger_facts
from cartage_core.pipelines.site import Site
from cartage_core.pipelines.upkeep import writable_ledger
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import ARCHIVE, STATE
from cartage_core.state.dlt_archive import renamed_dlt_state
from cartage_core.state.history import HISTORY
from cartage_core.state.ledger import Ledger
from cartage_core.state.place import Place
from cartage_core.state.rejects import OPEN_REJECTS


def is_former_name(site: Site, name: str) -> bool:
    in_use = {one for p in site.project.readable_pipelines() for one in (p.name, p.path.stem)}
    return name not in in_use and name in site.store.folders()


def move_ledger(site: Site, pipeline: Pipeline, target: Target, former: str | None) -> int:
    """Make a ledger speak for the destination as it is now, taking it from a `former` run name if one is given."""
    parts = assemble(site, pipeline, target, run_context(site, pipeline, target, RunResult()), None)
    facts = ledger_facts(site, pipeline, parts)
    with writable_ledger(site.place(target.run_name), "ledger move") as ledger:
        if former is not None:
            _take_over(site, ledger, site.place(former))
        if len(ledger.facts.get("key") or facts["key"]) != len(facts["key"]):
            raise CartageError(
                "the ledger's key has another number of fields", "Put the key back, or forget the ledger."
            )
        ledger.write(**(facts | {"key": ledger.facts.get("key", facts["key"]) and facts["key"]}))
        return ledger.records("loaded") + ledger.records("in_doubt")


def _take_over(site: Site, ledger: Ledger, former: Place) -> None:
    """The old ledger is emptied last, so that a move that was cut short can be repeated."""
    known = site.store.folders()
    if former.run_name == ledger.place.run_name or (known and former.run_name not in known):
        raise CartageError(f"there is no other state under '{former.run_name}'", suggest(former.run_name, known))
    with writable_ledger(former, "ledger move") as old:
        if any(old.entry(entry["id"]) != entry for entry in ledger.entries()):
            hint = f"Forget one of the two first: 'cartage ledger forget {ledger.place.run_name}'."
            raise DecisionNeeded(f"{ledger.place.run_name} has a ledger of its own already", hint)
        ledger.write(**old.facts)
        ledger.write_many(old.entries())
        for name in (STATE, ARCHIVE, OPEN_REJECTS, HISTORY):
            if (data := former.store.get(former.key(name))) is not None:
                moved = renamed_dlt_state(data, former.run_name, ledger.place.run_name) if name == ARCHIVE else data
                ledger.place.store.put(ledger.place.key(name), moved)
                former.store.delete(former.key(name))
        old.write_many({"id": entry["id"], "state": "gone"} for entry in old.entries())
