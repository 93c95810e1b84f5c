"""`cartage connections`."""

from __future__ import annotations

import json
from typing import Annotated

import typer

from cartage_core.cli.commands.session import Env, complete_connections, project, start
from cartage_core.cli.output.printing import say, say_table

app = typer.Typer(help="List and test connections.")


@app.command("list")
def list_(
    ctx: typer.Context, env: Annotated[str | None, typer.Option("--env", "-e", help="Default: all.")] = None
) -> None:
    """List the connections. References are not resolved, and typed passwords are masked."""
    from cartage_core.config.project.project import load_project
    from cartage_core.pipelines.connections import list_connections, shown

    rows = [
        [name, kind, where, ", ".join(f"{key}={_text(value)}" for key, value in shown(settings).items())]
        for name, kind, where, settings in list_connections(project(ctx) if env else load_project(start(ctx)), env)
    ]
    say_table(["name", "type", "env", "settings"], rows)


@app.command()
def test(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(help="A connection.", autocompletion=complete_connections)],
    env: Env = None,
) -> None:
    """Reach a connection. Exits 3 if nothing answers."""
    from cartage_core.pipelines.connections import probe_connection

    say(f"{name}: ok, {probe_connection(project(ctx), name, env)}", "green")


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
