"""Run several pipelines of a project, each after those that it depends on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cartage_core.config.project.dependencies import Task
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.errors import CartageError, FatalRunError, ResendUnconfirmed
from cartage_core.pipelines.assembly import may_post, result_of
from cartage_core.pipelines.connections import destination_capabilities
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.preflight import check_before_running
from cartage_core.results import RunResult

_ALONE = "Run that pipeline, table or partition alone with the flag"


class Turn(NamedTuple):
    """What came of one task: a run, perhaps ended by an `error`, or nothing because it was held back."""

    result: RunResult
    error: CartageError | None = None


def run_tasks(tasks: Sequence[Task], run: Callable[[Pipeline, Route], RunResult]) -> Iterator[Turn]:
    """A turn for each task. What goes wrong in one holds back only those that depend on it; an interrupt ends all."""
    holding: dict[str, list[str]] = {}  # by run name: why what depends on it cannot run
    for task in tasks:
        name = task.route.run_name
        result = result_of(task.pipeline, task.route)
        if reasons := list(dict.fromkeys(reason for other in task.after for reason in holding.get(other, ()))):
            holding[name] = result.held_back = reasons
            yield Turn(result)
            continue
        try:
            turn = Turn(run(task.pipeline, task.route))
        except CartageError as error:
            result = (error.result if isinstance(error, FatalRunError) else None) or result
            result.fatal, result.fatal_code = result.fatal or error.message, result.fatal_code or error.problems[0].code
            turn = Turn(result, error)
        yield turn
        if turn.result.fatal_code == "interrupted":
            return
        if reason := turn.result.holds_back:
            holding[name] = [f"{name}: {reason}"]


def in_a_chain(project: Project, route: Route, options: RunOptions) -> RunOptions:
    """Of several pipelines, a `limit` holds for those that post. The others run whole."""
    if options.limit is None or may_post(destination_capabilities(project, route), route):
        return options
    return replace(options, limit=None)


def check_tasks(project: Project, tasks: Sequence[Task], options: RunOptions) -> None:
    """Raise, before the first task runs, the questions about the options that any of them would raise."""
    if options.same_load or options.new_load:
        problem = "--same-load and --new-load answer the question of one pipeline"
        raise CartageError(problem, f"{_ALONE}, and then all of them without it.")
    if options.replace:
        raise CartageError("--replace empties the tables of one pipeline", f"{_ALONE}.")
    if not options.full_refresh:
        return
    at_stake = []
    for task in tasks:
        try:
            check_before_running(project, task.pipeline, [task.route], options)
        except ResendUnconfirmed as question:
            at_stake.append(question.message)
        except CartageError:  # its own turn reports it, unless an earlier task writes the file that it lacks now
            continue
    if at_stake:
        raise ResendUnconfirmed("; ".join(at_stake))
