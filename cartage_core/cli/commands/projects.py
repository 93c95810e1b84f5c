"""`init`, `validate`, `schema` and `plugins`."""

from __future__ import annotations

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cartage_core.cli.commands.parameters import AsJson, Env, complete_pipelines
from cartage_core.cli.commands.session import project, start
from cartage_core.cli.output.printing import say, say_json, say_table

if TYPE_CHECKING:
    from cartage_core.pipelines.commands.validate import Verdict


def init(ctx: typer.Context, folder: Annotated[Path, typer.Argument(help="Where to create it.")] = Path()) -> None:
    """Create a demo project."""
    from cartage_core.pipelines.commands.schema import write_schemas
    from cartage_core.starter import create_project

    root = start(ctx) / folder
    create_project(root)
    write_schemas(root)
    say(f"Created a project in {root}. From there, try:\n")
    say("  cartage validate\n  cartage plan materials\n  cartage run materials\n  dagster dev")


def validate(
    ctx: typer.Context,
    pipelines: Annotated[
        list[str] | None, typer.Argument(help="Default: all.", autocompletion=complete_pipelines)
    ] = None,
    env: Env = None,
    as_json: AsJson = False,
) -> None:
    """Check YAML, connections, secrets, steps and mappings. Moves no data."""
    from cartage_core.pipelines.commands.validate import check_pipelines

    found = project(ctx)
    files = [found.pipeline_file(name, Path.cwd()) for name in pipelines] if pipelines else found.pipeline_files()
    verdicts = check_pipelines(found, files, env)
    if as_json:
        say_json([asdict(verdict) for verdict in verdicts], indent=2)
    else:
        _show(verdicts)
    raise typer.Exit(0 if all(verdict.ok for verdict in verdicts) else 2)


def _show(verdicts: list[Verdict]) -> None:
    if not verdicts:
        say("There are no pipelines in pipelines/.")
    for verdict in verdicts:
        say(f"{verdict.pipeline}: {'ok' if verdict.ok else 'FAILED'}", "green" if verdict.ok else "red")
        for check in verdict.checks:
            if not check.ok:
                say(textwrap.indent(check.detail, "  "))
        for warning in verdict.warnings:
            say(f"  warning: {warning}", "yellow")


def schema(
    ctx: typer.Context,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: .schemas in the project.")] = None,
) -> None:
    """Write JSON Schemas, with which editors complete and check the YAML."""
    from cartage_core.config.project.discovery import find_root
    from cartage_core.pipelines.commands.schema import write_schemas

    for path in write_schemas(find_root(start(ctx)) or start(ctx), output):
        say(f"wrote {path}")


def plugins() -> None:
    """List the installed sources, destinations, engines and orchestrators."""
    from cartage_core import registry
    from cartage_core.errors import CartageError

    rows = []
    for kind in registry.KINDS:
        for name, point in sorted(registry.installed(kind).items()):
            try:
                registry.load(kind, name)
                status = "ok"
            except CartageError as error:
                status = str(error).replace("\n", ". ")
            rows.append([kind, name, f"{point.dist.name} {point.dist.version}" if point.dist else "", status])
    say_table(["kind", "name", "from", "status"], rows)
