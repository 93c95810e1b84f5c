"""`cartage generate`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from cartage_core.cli.commands.session import start
from cartage_core.cli.output.printing import say


def generate(
    ctx: typer.Context,
    pipelines: Annotated[list[str] | None, typer.Argument(help="Pipelines or data packages. Default: all.")] = None,
    target: Annotated[str, typer.Option("--target", "-t", help="airflow, dagster, prefect, or a plugin.")] = "airflow",
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write here instead.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; exit 1 if a file is absent or stale.")] = False,
    show_context: Annotated[
        str | None, typer.Option(metavar="PIPELINE", help="Print the variables of its template as JSON.")
    ] = None,
) -> None:
    """Write Airflow DAGs, Dagster jobs or Prefect flows for what has a schedule block."""
    from cartage_core.codegen.generate import generate_files, stale, template_context, write_file
    from cartage_core.config.project.discovery import find_root
    from cartage_core.config.project.project import open_project

    project, cwd = open_project(find_root(start(ctx)) or start(ctx)), Path.cwd()
    out_dir = output.resolve() if output else None
    if show_context is not None:
        typer.echo(json.dumps(template_context(project, target, show_context, out_dir, cwd), indent=2, default=str))
        return
    files = generate_files(project, target, pipelines or (), out_dir, cwd)
    if not files:
        say(f"Nothing to generate. Add 'schedule.{target}' to a pipeline, or 'dpetl_schedule.{target}' to a package.")
    changed = stale(files)
    for path, text in files.items():
        if path in changed and not check:
            write_file(path, text)
        say(f"{'up to date' if path not in changed else 'stale' if check else 'wrote'}: {project.relative(path)}")
    if check and changed:
        say(f"Run 'cartage generate -t {target}' and commit the result.")
        raise typer.Exit(1)
