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
    table: str | None = None,
    partition: str | None = None,
    dry_run: bool = False,
    full_refresh: bool = False,
) -> list[RunResult]:
    """Run the pipeline `name` of the project at or above `path`, as `cartage run` does with the same flags.

    Returns a result for each table, partition and destination. Rejects are part of it, and stop no other run. An error
    in one table or partition is raised once the others have run.

    Raises:
        CartageError: The project is wrong.
        FatalRunError: The run could not go on. Its `result` has the counts so far.
    """
    # Every command imports the package that exports this function.
    from cartage_core.config.project.project import load_project
    from cartage_core.pipelines.partitions import is_one_load, to_run
    from cartage_core.pipelines.run.options import RunOptions
    from cartage_core.pipelines.run.preflight import check_before_running
    from cartage_core.pipelines.run.project import check_tasks, run_tasks
    from cartage_core.pipelines.run.runner import run_route

    project = load_project(path)
    pipeline = project.pipeline(name)
    tasks = to_run(project.graph.among(pipeline, pipeline.routes_to(destination, table)), partition, None)
    routes = [task.route for task in tasks]
    options = RunOptions(env=project.environment(env), dry_run=dry_run, full_refresh=full_refresh)
    if is_one_load(routes):
        if len(routes) > 1 or full_refresh:
            check_before_running(project, pipeline, routes, options)
        return [run_route(project, pipeline, route, options) for route in routes]
    check_tasks(project, tasks, options)
    turns = list(run_tasks(tasks, lambda of, route: run_route(project, of, route, options)))
    for turn in turns:
        if turn.error:
            raise turn.error
    return [turn.result for turn in turns]
