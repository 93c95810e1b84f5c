"""The dry run of a chain of pipelines.

A step that only rehearses materializes nothing, so Dagster skips the steps that depend on it. It rehearses them itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from cartage_core.config.project.dependencies import Task
from cartage_core.config.project.partitions import whole_name
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.context import Services
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.project import Turn, run_tasks
from cartage_core.pipelines.run.runner import run_route
from cartage_core.results import RunResult
from cartage_dagster.packages.file_transfer import download_sources
from cartage_dagster.pipelines.partitions import in_the_runs_partition
from cartage_dagster.steps import PipelineConfig, StepRuntime


def rehearse_dependents(
    runtime: StepRuntime,
    route: Route,
    result: RunResult,
    services: Services,
    options_of: Callable[[PipelineConfig], RunOptions],
) -> Iterator[tuple[Task, Turn]]:
    """After the route's own rehearsal, which gave `result` and left its keys in `services`."""
    project, this_step = runtime.project, whole_name(route.run_name)
    tasks = [task for task in project.graph.tasks() if runtime.has_step(task.route.run_name)]
    starts = _starts(tasks, runtime)
    own = [name for name, steps in starts.items() if steps[-1] == this_step and name != this_step]
    if not own:
        return

    def rehearse(pipeline: Pipeline, other: Route) -> RunResult:
        if other.run_name == this_step:
            return result
        config = PipelineConfig(**runtime.config_of(other.run_name))
        options = replace(options_of(config), dry_run=True, simulate=False)
        its_services = replace(services, connections=runtime.overrides_of(pipeline, other))
        download_sources(runtime, pipeline)
        other = in_the_runs_partition(runtime.context, pipeline, other)
        return run_route(project, pipeline, other, options, its_services)

    needed = [task for task in project.graph.tasks(own) if task.route.run_name in starts]
    for task, turn in zip(needed, run_tasks(needed, rehearse), strict=False):
        if task.route.run_name in own:
            yield task, turn


def _starts(tasks: list[Task], runtime: StepRuntime) -> dict[str, list[str]]:
    """For each route that is rehearsed, the steps that its rehearsal starts from, in order. The last one does it."""
    order = [task.route.run_name for task in tasks]
    starts: dict[str, list[str]] = {}
    for name, task in zip(order, tasks, strict=True):
        if before := {start for other in task.after for start in starts.get(other, ())}:
            starts[name] = sorted(before, key=order.index)
        elif runtime.config_of(name).get("dry_run"):
            starts[name] = [name]
    return starts
