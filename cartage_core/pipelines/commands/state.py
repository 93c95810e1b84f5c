"""`cartage state`: showing how far a route has read, and forgetting it."""

from __future__ import annotations

from typing import Any

from cartage_core.config.project.pipeline import Route
from cartage_core.config.project.project import Project
from cartage_core.dlt_support.workdir import cursors, dlt_folder
from cartage_core.ledger.ledger import locked_ledger, open_ledger
from cartage_core.pipelines.assembly import new_run_id
from cartage_core.pipelines.environment import open_environment
from cartage_core.pipelines.standing import open_unloaded
from cartage_core.state.checkpoint import clear_checkpoint, load_checkpoint
from cartage_core.state.folder import StateFolder
from cartage_core.state.history import record_action


def resend_warning(folder: StateFolder) -> str | None:
    with open_ledger(folder) as ledger:
        return ledger.resend_warning()


def reset_state(folder: StateFolder) -> str | None:
    """Forget how far the source was read, and archive the ledger. Returns what that means for the next run."""
    with locked_ledger(folder, "state reset") as ledger:
        warning = ledger.resend_warning()
        unloaded = open_unloaded(ledger)
        unloaded.start_over()
        clear_checkpoint(folder)
        unloaded.save()
        record_action(folder, new_run_id(), "reset")
        if warning or ledger.facts.get("retired"):
            where = ledger.archive(new_run_id())
            ledger.claim()
            warning = warning and f"{warning}; the ledger is archived as {where}"
        return warning


def show_state(project: Project, route: Route, env: str | None) -> dict[str, Any]:
    with open_environment(project, env) as environment:
        folder = environment.state_folder(route.run_name)
        shown = {"state": load_checkpoint(folder), "dlt_archive": False}
        with dlt_folder(folder) as workdir:
            if any(workdir.iterdir()):
                shown |= {"dlt_archive": True, "cursors": cursors(workdir, route.run_name)}
        return dict(environment.references.mask(shown))
