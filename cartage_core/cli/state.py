"""`cartage state`."""

from __future__ import annotations

from typing import Annotated

import typer

from cartage_core.cli.parameters import Destination, Env, PipelineName
from cartage_core.cli.printing import confirmed, say, say_json
from cartage_core.cli.session import selection

app = typer.Typer(help="Show or reset how far a pipeline has read its source.")


@app.command()
def show(ctx: typer.Context, pipeline: PipelineName, env: Env = None) -> None:
    """Print the loaded files and the cursors, as JSON."""
    from cartage_core.pipelines.inspect import show_state

    found, _, targets = selection(ctx, pipeline)
    states = {target.run_name: show_state(found, target, env) for target in targets}
    say_json(states if len(states) > 1 else states[targets[0].run_name], indent=2)


@app.command()
def reset(
    ctx: typer.Context,
    pipeline: PipelineName,
    env: Env = None,
    destination: Destination = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", "--resend", help="Do not ask.")] = False,
) -> None:
    """Forget what was loaded, so that the next run sends everything. The ledger is archived."""
    from cartage_core.pipelines.site import open_site
    from cartage_core.pipelines.upkeep import resend_warning, reset_state

    found, model, targets = selection(ctx, pipeline, destination)
    with open_site(found, env) as site:
        places = [site.place(target.run_name) for target in targets]
        warnings = [] if yes else [resend_warning(place) for place in places]
    for warning in filter(None, warnings):
        say(warning, "yellow")
    if not yes and not confirmed(f"Reset the state of {model.name} in {site.env}?"):
        say("Nothing was changed.")
        return
    with site.references.guard():
        for place in places:
            say(". ".join(filter(None, [f"Reset {place.run_name} in {site.env}", reset_state(place)])))
