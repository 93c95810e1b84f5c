"""Which partitions a command is about: those that it names, those that are due, or those that have been run."""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Callable, Sequence

from cartage_core.config.project.dependencies import Task
from cartage_core.config.project.partitions import Partition, Partitions
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.errors import CartageError
from cartage_core.pipelines.environment import Environment
from cartage_core.state.history import HISTORY


def to_run(tasks: Sequence[Task], named: str | None, at: dt.datetime | None) -> list[Task]:
    """Each partitioned task once for each of its partitions.

    One waits for the same partition of what it depends on, or where that is not being run, for all that are.
    """
    check_some_have_partitions([task.pipeline for task in tasks], named)
    if named and at:
        raise CartageError("--partition and --at both choose partitions", "Pass one of them.")
    routes: dict[str, dict[Partition | None, Route]] = {}
    found = []
    for task in tasks:
        partitions = _chosen(task.pipeline, task.pipeline.partitions, named, at) if task.pipeline.partitions else [None]
        routes[task.route.run_name] = {one: task.route.in_partition(one) for one in partitions}
        for partition, route in routes[task.route.run_name].items():
            before = (routes[name] for name in task.after)
            after = [one for each in before for one in ([each[partition]] if partition in each else each.values())]
            found.append(Task(task.pipeline, route, tuple(one.run_name for one in after)))
    return found


def _chosen(
    pipeline: Pipeline, partitions: Partitions, named: str | None, at: dt.datetime | None
) -> Sequence[Partition | None]:
    if named:
        return partitions.named(named)
    if at is None:
        hint = f"Pass --partition {partitions.example().key}, --partition FIRST..LAST, or '--at now' for what is due."
        raise CartageError(f"{pipeline.label} has partitions, and none was chosen", hint, location=partitions.at())
    if not (due := partitions.due(at)):
        hint = "Give a later time, or an earlier 'start'."
        problem = f"no partition of {pipeline.label} had ended by {at.isoformat(timespec='seconds')}"
        raise CartageError(problem, hint, location=partitions.at())
    return partitions.named(due[0].key) if partitions.period else due  # which refuses one that is still to come


def is_one_load(routes: Sequence[Route]) -> bool:
    """Whether they differ in their destination alone. Of several tables or partitions, none stops another."""
    return all(route.place == routes[0].place for route in routes)


def in_partitions(
    pipeline: Pipeline,
    routes: Sequence[Route],
    named: str | None,
    default: Callable[[Partitions], Sequence[Partition]] = Partitions.existing,
) -> list[Route]:
    """The routes in the `named` partitions, or else in all that exist."""
    check_some_have_partitions([pipeline.of(route) for route in routes], named)
    found: list[Route] = []
    for route in routes:
        if (partitions := pipeline.of(route).partitions) is None:
            found.append(route)
        else:
            found += map(route.in_partition, partitions.named(named) if named else default(partitions))
    return found


def as_examples(pipeline: Pipeline, routes: Sequence[Route], named: str | None = None) -> list[Route]:
    """For a command that only looks: the routes in the `named` partitions, or else in one that stands for all."""
    return in_partitions(pipeline, routes, named, lambda partitions: [partitions.example()])


def with_state(
    environment: Environment, pipeline: Pipeline, routes: Sequence[Route], named: str | None = None
) -> list[Route]:
    """For a command about what is stored: the routes in the `named` partitions, or else in all that have been run."""
    if named is not None:
        return in_partitions(pipeline, routes, named)
    found: list[Route] = []
    for route in routes:
        partitions = pipeline.of(route).partitions
        found += by_state(environment, partitions, route)[0] if partitions else [route]
    return found


def by_state(environment: Environment, partitions: Partitions, route: Route) -> tuple[list[Route], list[list[Route]]]:
    """The route in each partition that has been run, and in each stretch of neighbours that have not."""
    store = environment.store
    listed = set(store.folders()) if store.capabilities.lists_folders else None

    def has_run(one: Route) -> bool:
        key = environment.state_folder(one.run_name).key(HISTORY)
        return (listed is None or one.run_name in listed) and store.get(key) is not None

    routes = map(route.in_partition, partitions.existing())
    stretches = [(is_run, list(some)) for is_run, some in itertools.groupby(routes, has_run)]
    ran = [one for is_run, some in stretches if is_run for one in some]
    return ran, [some for is_run, some in stretches if not is_run]


def span(neighbours: Sequence[Route]) -> str:
    """Their partitions, as `--partition` takes them."""
    ends = (route.partition.key for route in (neighbours[0], neighbours[-1]) if route.partition)
    return "..".join(dict.fromkeys(ends))


def check_some_have_partitions(pipelines: Sequence[Pipeline], named: str | None) -> None:
    if named is not None and not any(pipeline.partitions for pipeline in pipelines):
        problem = f"{pipelines[0].label} has no partitions" if len(pipelines) == 1 else "none of these has partitions"
        raise CartageError(problem, "Leave --partition out.", code="unknown_name")
