"""What the `cartage` commands share: the project and pipeline that they are about, and the parameters naming them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cartage_core.cli.output.printing import say
from cartage_core.config.project.discovery import ENV_VARIABLE
from cartage_core.errors import CartageError
from cartage_core.interrupts import hear_interrupts

if TYPE_CHECKING:
    from cartage_core.config.project.dependencies import Task
    from cartage_core.config.project.pipeline import Pipeline, Route
    from cartage_core.config.project.project import Project
    from cartage_core.pipelines.environment import Environment

_NAMES_LISTED = 20


@dataclass
class CommandSession:
    """The options that come before the command's name, and what the command has warned of."""

    project_dir: Path = Path()
    verbose: bool = False
    debug: bool = False
    warned: list[str] = field(default_factory=list)  # shown during a run, so its summary leaves them out
    has_named_env: bool = False


def start(ctx: typer.Context) -> Path:
    """Where the search for the project begins."""
    return ctx.ensure_object(CommandSession).project_dir


def project(ctx: typer.Context) -> Project:
    from cartage_core.config.project.project import load_project

    found = load_project(start(ctx))
    if "env" in ctx.params:
        _name_environment(ctx.ensure_object(CommandSession), found, ctx.params["env"])
    return found


def _name_environment(session: CommandSession, found: Project, asked: str | None) -> None:
    """Dagster takes its environment from the variable, so whoever has set it may think that the command does too."""
    variable, taken = os.environ.get(ENV_VARIABLE), asked or found.settings.default_env
    if variable and variable != taken and not session.has_named_env:
        session.has_named_env = True
        why = "as --env says" if asked else f"the default_env; for the other, pass --env {variable}"
        say(f"note: the command ignores {ENV_VARIABLE}={variable}. It takes '{taken}', {why}.", "yellow", err=True)


def selection(
    ctx: typer.Context, name: str, destination: str | None = None, table: str | None = None
) -> tuple[Project, Pipeline, list[Route]]:
    """A pipeline, with the routes of all its tables and destinations, or of those that were named."""
    found = project(ctx)
    pipeline = found.pipeline(name, Path.cwd())
    return found, pipeline, pipeline.routes_to(destination, table)


@contextmanager
def opened(
    ctx: typer.Context,
    name: str,
    env: str | None,
    destination: str | None = None,
    table: str | None = None,
    partition: str | None = None,
) -> Iterator[tuple[Environment, Pipeline, list[Route]]]:
    """A `selection`, inside the open environment. Unless some are named, it has the partitions that have been run."""
    from cartage_core.pipelines.environment import open_environment
    from cartage_core.pipelines.partitions import with_state

    found, pipeline, routes = selection(ctx, name, destination, table)
    with open_environment(found, env) as environment:
        yield environment, pipeline, with_state(environment, pipeline, routes, partition)


def chain(
    ctx: typer.Context, name: str | None = None, destination: str | None = None, table: str | None = None
) -> tuple[Project, list[Task]]:
    """A pipeline and all that it depends on; without a name, the whole project."""
    if name is None:
        found = project(ctx)
        return found, found.graph.tasks()
    found, _, routes = selection(ctx, name, destination, table)
    return found, found.graph.tasks([route.run_name for route in routes])


def check_one_or_all(name: str | None, everything: bool, **of_one: str | None) -> None:
    """`of_one` are the flags that choose a part of one pipeline."""
    if (name is not None) == everything:
        raise CartageError("name a pipeline, or pass --all", "Give exactly one of them.")
    for flag, value in of_one.items():
        if everything and value:
            raise CartageError(f"--{flag} is for one pipeline", "Name the pipeline in place of --all.")


def named_environment(found: Project, env: str, confirm: str | None, deed: str) -> str | None:
    """The environment's name as the person gave it. A protected one is asked for, whatever else was confirmed."""
    if confirm is None and env in found.settings.protected:
        hear_interrupts()
        try:
            confirm = typer.prompt(f"'{env}' is protected. Type its name to go on with {deed}", err=True)
        except typer.Abort:
            say(err=True)
    found.check_confirmed(env, confirm, deed)
    return confirm


def one_of(routes: list[Route]) -> Route:
    if not routes:
        raise CartageError("no partition of this pipeline has been run", "Pass --partition.")
    for kind in ("table", "partition", "destination"):
        names = dict.fromkeys(route.place.get(kind, route.destination.key) for route in routes)
        if len(names) > 1 and (kind == "destination" or kind in routes[0].place):
            listed = ", ".join([*list(names)[:_NAMES_LISTED], *(["..."] if len(names) > _NAMES_LISTED else [])])
            raise CartageError(f"this pipeline has several {kind}s", f"Pass --{kind} with one of: {listed}.")
    return routes[0]


def _completer(names: Callable[[Project], Iterable[str]]) -> Any:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        from cartage_core.config.project.project import load_project

        try:
            found = load_project(ctx.find_root().params.get("project_dir") or ".")
        except CartageError:
            return []
        return [name for name in names(found) if name.startswith(incomplete)]

    return complete


complete_pipelines = _completer(lambda found: [path.stem for path in found.pipeline_files()])
complete_connections = _completer(lambda found: found.connections)
complete_envs = _completer(lambda found: found.settings.environments)

PipelineName = Annotated[
    str, typer.Argument(help="A pipeline's file, file name or name.", autocompletion=complete_pipelines)
]
PipelineOrAll = Annotated[
    str | None, typer.Argument(help="A pipeline's file, file name or name.", autocompletion=complete_pipelines)
]
Everything = Annotated[bool, typer.Option("--all", help="Every pipeline of the project.")]
Confirm = Annotated[str | None, typer.Option(metavar="ENV", help="The name of a protected environment.")]
PipelineNames = Annotated[list[str] | None, typer.Argument(help="Default: all.", autocompletion=complete_pipelines)]
Env = Annotated[
    str | None, typer.Option("--env", "-e", help="The environment. Default: default_env.", autocompletion=complete_envs)
]
Destination = Annotated[str | None, typer.Option("--destination", help="Only this one of several destinations.")]
Table = Annotated[str | None, typer.Option("--table", help="Only this one of the pipeline's tables.")]
PartitionKeys = Annotated[
    str | None, typer.Option("--partition", metavar="KEY", help="Only this partition, or those of FIRST..LAST.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
