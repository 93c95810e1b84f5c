"""`cartage state`."""

from __future__ import annotations

from typing import Annotated

import typer

from cartage_core.cli.commands.session import (
    Confirm,
    Destination,
    Env,
    PartitionKeys,
    PipelineName,
    Table,
    named_environment,
    opened,
)
from cartage_core.cli.output.printing import confirmed, say, say_json

app = typer.Typer(help="Show or reset how far a pipeline has read its source.")


@app.command()
def show(
    ctx: typer.Context, pipeline: PipelineName, env: Env = None, table: Table = None, partition: PartitionKeys = None
) -> None:
    """Print the loaded files and the cursors, as JSON."""
    from cartage_core.pipelines.commands.state import show_state

    with opened(ctx, pipeline, env, None, table, partition) as (environment, _, routes):
        states = {route.run_name: show_state(environment.project, route, env) for route in routes}
    is_one = len(routes) == 1 and (partition or not routes[0].partition)
    say_json(states[routes[0].run_name] if is_one else states, indent=2)


@app.command()
def reset(
    ctx: typer.Context,
    pipeline: PipelineName,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", "--resend", help="Do not ask.")] = False,
    confirm: Confirm = None,
) -> None:
    """Forget what was loaded, so that the next run sends everything. The ledger is archived."""
    from cartage_core.pipelines.commands.state import resend_warning, reset_state

    with opened(ctx, pipeline, env, destination, table, partition) as (environment, model, routes):
        folders = [environment.state_folder(route.run_name) for route in routes]
        warnings = [] if yes else [resend_warning(folder) for folder in folders]
    for warning in filter(None, warnings):
        say(warning, "yellow")
    is_named = named_environment(environment.project, environment.name, confirm, f"resetting {model.name}")
    if not (yes or is_named or confirmed(f"Reset the state of {model.name} in {environment.name}?")):
        say("Nothing was changed.")
        return
    with environment.references.guard():
        for folder in folders:
            say(". ".join(filter(None, [f"Reset {folder.run_name} in {environment.name}", reset_state(folder)])))
