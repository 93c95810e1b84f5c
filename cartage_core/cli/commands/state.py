"""`cartage state`."""

from __future__ import annotations

from typing import Annotated

import typer

from cartage_core.cli.commands.session import (
    Confirm,
    Destination,
    Env,
    PipelineName,
    named_environment,
    opened,
    selection,
)
from cartage_core.cli.output.printing import confirmed, say, say_json

app = typer.Typer(help="Show or reset how far a pipeline has read its source.")


@app.command()
def show(ctx: typer.Context, pipeline: PipelineName, env: Env = None) -> None:
    """Print the loaded files and the cursors, as JSON."""
    from cartage_core.pipelines.commands.state import show_state

    found, _, routes = selection(ctx, pipeline)
    states = {route.run_name: show_state(found, route, env) for route in routes}
    say_json(states if len(states) > 1 else states[routes[0].run_name], indent=2)


@app.command()
def reset(
    ctx: typer.Context,
    pipeline: PipelineName,
    env: Env = None,
    destination: Destination = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", "--resend", help="Do not ask.")] = False,
    confirm: Confirm = None,
) -> None:
    """Forget what was loaded, so that the next run sends everything. The ledger is archived."""
    from cartage_core.pipelines.commands.state import resend_warning, reset_state

    with opened(ctx, pipeline, env, destination) as (environment, model, routes):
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
