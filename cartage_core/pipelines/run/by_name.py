"""Running a pipeline from a program of the user's."""

from __future__ import annotations

from pathlib import Path

from cartage_core.results import RunResult


def run_pipeline(
    path: str | Path,
    name: str,
    *,
    env: str | None = None,
    destination: str | None = None,
    dry_run: bool = False,
    full_refresh: bool = False,
) -> list[RunResult]:
    """Run the pipeline `name` of the project at or above `path`, as `cartage run` does with the same flags.

    Returns a result for each destination. Rejects are part of it, and do not stop later destinations.

    Raises:
        CartageError: The project is wrong.
        FatalRunError: The run could not go on. Its `result` has the counts so far.
    """
    # Every command imports the package that exports this function.
    from cartage_core.config.project.project import load_project
    from cartage_core.pipelines.run.options import RunOptions
    from cartage_core.pipelines.run.preflight import check_before_running
    from cartage_core.pipelines.run.runner import run_route

    project = load_project(path)
    pipeline = project.pipeline(name)
    routes = pipeline.routes_to(destination)
    options = RunOptions(env=project.environment(env), dry_run=dry_run, full_refresh=full_refresh)
    if len(routes) > 1 or full_refresh:
        check_before_running(project, pipeline, routes, options)
    return [run_route(project, pipeline, route, options) for route in routes]
