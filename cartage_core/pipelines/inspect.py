"""Questions about a pipeline that move no data and take no lock."""

from __future__ import annotations

from typing import Any

from cartage_core.config.pipeline import Pipeline, Target
from cartage_core.config.project import Project
from cartage_core.contracts.adapters import ListsFiles, TracksFiles
from cartage_core.contracts.context import Services
from cartage_core.pipelines.assembly import build_source, run_context
from cartage_core.pipelines.site import open_site
from cartage_core.pipelines.workdir import dlt_folder
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import load_checkpoint
from cartage_core.state.ledger import open_ledger
from cartage_core.state.rejects import still_open


def pending_files(
    project: Project, pipeline: Pipeline, target: Target, env: str | None, services: Services | None = None
) -> list[tuple[str, str]]:
    """The files that a run would read, each with a mark that changes with its content."""
    with open_site(project, env, services) as site:
        source = build_source(site, pipeline, run_context(site, pipeline, target, RunResult()))
        state = load_checkpoint(site.place(target.run_name))
        if isinstance(source, TracksFiles):
            return source.pending(state)
        files = source.plan_files(state) if isinstance(source, ListsFiles) else ()
        return [(str(name), "") for name, process in files if process]


def standing(
    project: Project, pipeline: Pipeline, target: Target, env: str | None, services: Services | None = None
) -> tuple[int, int]:
    """How many rejects are open, and how many records are in doubt."""
    with open_site(project, env, services) as site, open_ledger(site.place(target.run_name)) as ledger:
        return sum(1 for _ in still_open(ledger)), ledger.records("in_doubt")


def show_state(project: Project, target: Target, env: str | None) -> dict[str, Any]:
    with open_site(project, env) as site:
        place = site.place(target.run_name)
        shown = {"state": load_checkpoint(place), "dlt_archive": False}
        with dlt_folder(site, place, holds_lock=False) as folder:
            if any(folder.iterdir()):
                from cartage_core.engines.dlt_cursors import cursors

                shown |= {"dlt_archive": True, "cursors": cursors(folder, target.run_name)}
        return dict(site.references.mask(shown))


def needs_state(project: Project, pipeline: Pipeline, target: Target) -> bool:
    """Whether a run would send something twice if the last one's state were lost."""
    options, kind = target.destination.options, project.connection(target.destination.connection).type
    how = options.get("write_disposition") or "append"
    appends = kind == "dlt" and (how.get("disposition", "append") if isinstance(how, dict) else how) == "append"
    return pipeline.source.incremental or appends or bool(options.get("ledger", kind == "sap"))


def state_is_local(project: Project, env: str) -> bool:
    connection = project.state_settings(env).connection
    return connection is None or project.connection(connection).type == "filesystem"
