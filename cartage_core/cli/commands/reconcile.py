"""`cartage reconcile`."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import typer

from cartage_core.cli.commands.session import (
    AsJson,
    CommandSession,
    Destination,
    Env,
    Everything,
    PartitionKeys,
    PipelineOrAll,
    Table,
    chain,
    check_one_or_all,
    one_of,
    selection,
)
from cartage_core.cli.output.printing import say, say_error, say_json
from cartage_core.errors import CartageError


def reconcile(
    ctx: typer.Context,
    pipeline: PipelineOrAll = None,
    everything: Everything = False,
    offline: Annotated[bool, typer.Option("--offline", help="Read nothing back: loaded is unchecked.")] = False,
    accept: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Accept this difference as it stands.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why it is accepted. It is on the report.")] = None,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
    as_json: AsJson = False,
) -> None:
    """Set the whole source against the ledger and the system. Sends nothing, and exits 1 if anything differs."""
    from cartage_core.cli.output.progress import progress
    from cartage_core.cli.output.reconcile import show_reconciliation
    from cartage_core.contracts.context import Services
    from cartage_core.pipelines.partitions import in_partitions
    from cartage_core.pipelines.reconcile.reconciler import ReconcileOptions, reconcile_route

    check_one_or_all(pipeline, everything, destination=destination, table=table, partition=partition)
    if pipeline is None:
        if accept:
            raise CartageError("--accept is for one pipeline", "Name the pipeline in place of --all.")
        project, tasks = chain(ctx)
        wanted = [(task.pipeline, [task.route]) for task in tasks]
    else:
        project, model, routes = selection(ctx, pipeline, destination, table)
        wanted = [(model, routes)]
    chosen = [(model, route) for model, routes in wanted for route in in_partitions(model, routes, partition)]
    if accept:
        one_of([route for _, route in chosen])
    options = ReconcileOptions(env=project.environment(env), offline=offline, accept=tuple(accept or ()), reason=reason)
    code, services = 0, Services()
    for model, route in chosen:
        named = {"pipeline": model.name, "destination": route.destination.key, **route.place}
        try:
            with progress(route.run_name) as on_progress:
                found = reconcile_route(project, model, route, options, replace(services, on_progress=on_progress))
        except CartageError as error:  # the other destinations are still worth knowing of
            say_error(error, debug=ctx.ensure_object(CommandSession).debug)
            if as_json:
                say_json(named | {"agrees": False, "fatal": error.message, "fatal_code": error.problems[0].code})
            code = max(code, error.exit_code)
            continue
        if as_json:
            say_json(named | found.to_dict())
        else:
            show_reconciliation(f"{model.name} -> {route.label} ({options.env})", found)
        for remark in found.remarks:
            say(f"warning: {remark}", "yellow", err=True)
        code = max(code, int(not found.agrees))
    raise typer.Exit(code)
