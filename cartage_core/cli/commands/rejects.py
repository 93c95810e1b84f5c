"""`cartage rejects`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cartage_core.cli.commands.session import Destination, Env, PartitionKeys, PipelineName, Table, opened
from cartage_core.cli.output.printing import say
from cartage_core.errors import CartageError

app = typer.Typer(help="Hand the open rejects to whoever can fix them.")


@app.command()
def export(
    ctx: typer.Context,
    pipeline: PipelineName,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .xlsx or .csv file.")] = Path("rejects.xlsx"),
    run: Annotated[
        str | None,
        typer.Option(help="The rejects of this run id, or of the 'last' run that had any; also a rehearsal."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
) -> None:
    """Write the open rejects as a sheet to fix and pass to `cartage retry --from`."""
    from cartage_core.pipelines.commands.rejects import export_rejects
    from cartage_core.pipelines.inputs import check_export

    with opened(ctx, pipeline, env, destination, table, partition) as (environment, model, routes):
        check_export(environment, model, output, "rejects")
        if output.exists() and not force:
            problem = f"{output} exists, and may hold someone's fixes"
            raise CartageError(problem, "Choose another name, or pass --force.")
        say(f"Wrote {export_rejects(environment, model, routes, output, run):,} rejects to {output}")


@app.command()
def dismiss(
    ctx: typer.Context,
    pipeline: PipelineName,
    ids: Annotated[list[str] | None, typer.Argument(help="Reject ids.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every open reject.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why they are not to be loaded. It is on the report.")] = None,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
) -> None:
    """Close open rejects that are not to be loaded."""
    from cartage_core.pipelines.commands.rejects import dismiss_rejects

    if bool(ids) == everything:
        raise CartageError("say which rejects to dismiss", "Give their ids, or --all.")
    with opened(ctx, pipeline, env, destination, table, partition) as (environment, _, routes):
        folders = [environment.state_folder(route.run_name) for route in routes]
        closed = [one for folder in folders for one in dismiss_rejects(folder, ids, reason)]
    say(f"Dismissed {len(closed):,} rejects.")
    if unknown := sorted(set(ids or ()) - set(closed)):
        raise CartageError(f"not open: {', '.join(unknown)}", "'cartage rejects export' lists the open ones.")
