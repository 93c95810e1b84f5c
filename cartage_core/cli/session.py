"""What every `cartage` command shares: the global options, the project, and printing."""

from __future__ import annotations

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cartage_core.errors import CartageError, suggest

if TYPE_CHECKING:
    from cartage_core.config.pipeline import Pipeline, Target
    from cartage_core.config.project import Project

# Records hold text from anywhere, and a terminal would obey its escape sequences.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass
class Session:
    project_dir: Path = Path()
    verbose: bool = False
    debug: bool = False


def start(ctx: typer.Context) -> Path:
    """Where the search for the project begins."""
    return ctx.ensure_object(Session).project_dir


def project(ctx: typer.Context) -> Project:
    from cartage_core.config.project import load_project

    return load_project(start(ctx))


def selection(ctx: typer.Context, name: str, destination: str | None = None) -> tuple[Project, Pipeline, list[Target]]:
    """A pipeline, with all its destinations or the one that was named."""
    found = project(ctx)
    pipeline = found.pipeline(name, Path.cwd())
    targets = [target for target in pipeline.targets if destination in (None, target.destination.key)]
    if not targets:
        known = [target.destination.key for target in pipeline.targets]
        raise CartageError(f"{pipeline.name} has no destination '{destination}'", suggest(destination, known))
    return found, pipeline, targets


def one_of(targets: list[Target]) -> Target:
    if len(targets) > 1:
        names = ", ".join(target.destination.key for target in targets)
        raise CartageError("this pipeline has several destinations", f"Pass --destination with one of: {names}.")
    return targets[0]


def say(text: str = "", color: str | None = None, *, err: bool = False, bold: bool = False) -> None:
    shown = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    try:
        typer.secho(shown, fg=color, bold=bold or None, err=err)
    except BrokenPipeError:  # as after `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def confirmed(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:
        raise CartageError("there was no answer, so nothing was changed", "Pass --yes to go on unasked.") from None


def say_json(value: Any, indent: int | None = None) -> None:
    say(json.dumps(value, indent=indent, default=str).replace("\x7f", "\\u007f"))


def say_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(len(row[column]) for row in [header, *rows]) for column in range(len(header))]
    for row in [header, *rows]:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip(), bold=row is header)


def _completer(names: str) -> Any:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        from cartage_core.config.project import load_project

        try:
            found = load_project(ctx.find_root().params.get("project_dir") or ".")
        except CartageError:
            return []
        choices = {
            "pipelines": [path.stem for path in found.pipeline_files()],
            "environments": found.settings.environments,
            "connections": found.connections,
        }
        return [name for name in choices[names] if name.startswith(incomplete)]

    return complete


complete_pipelines = _completer("pipelines")
complete_connections = _completer("connections")

PipelineName = Annotated[
    str, typer.Argument(help="A pipeline's file, file name or name.", autocompletion=complete_pipelines)
]
Env = Annotated[
    str | None,
    typer.Option(
        "--env", "-e", help="The environment. Default: default_env.", autocompletion=_completer("environments")
    ),
]
Destination = Annotated[str | None, typer.Option("--destination", help="Only this one of several destinations.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
