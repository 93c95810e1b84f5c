"""`plan`, `run` and `retry`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cartage_core.cli.parameters import AsJson, Destination, Env, PipelineName
from cartage_core.cli.printing import say_json
from cartage_core.cli.session import Session, selection
from cartage_core.errors import CartageError, FatalRunError, ResendUnconfirmed
from cartage_core.interrupts import hear_interrupts

if TYPE_CHECKING:
    from cartage_core.config.pipeline import Target
    from cartage_core.contracts.context import Services
    from cartage_core.pipelines.options import RunOptions
    from cartage_core.results import RunResult

Engine = Annotated[str | None, typer.Option(help="python or dlt. Default: the pipeline's.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check every record and write the rejects; send nothing.")]
Simulate = Annotated[bool, typer.Option("--simulate", help="A dry run that also calls SAP's test run.")]


def plan(
    ctx: typer.Context,
    pipeline: PipelineName,
    env: Env = None,
    engine: Engine = None,
    count: Annotated[int, typer.Option("-n", min=0, help="How many records to show.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Show the files that a run would read, and its first records before and after the steps."""
    from cartage_core.cli.plan_output import show_plan
    from cartage_core.pipelines.plan import plan_target

    found, model, targets = selection(ctx, pipeline)
    plans = [plan_target(found, model, target, env, engine, count) for target in targets]
    if as_json:
        say_json(plans if len(plans) > 1 else plans[0], indent=2)
    for one in [] if as_json else plans:
        show_plan(one, color=ctx.color is not False and sys.stdout.isatty(), count=count)


def run(
    ctx: typer.Context,
    pipeline: PipelineName,
    env: Env = None,
    engine: Engine = None,
    destination: Destination = None,
    advance_state: Annotated[bool, typer.Option("--advance-state", help="Save state despite rejects.")] = False,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Start from empty state.")] = False,
    resend: Annotated[bool, typer.Option("--resend", help="With --full-refresh: create documents again.")] = False,
    same_load: Annotated[bool, typer.Option("--same-load", help="A file that repeats loaded rows is a fix.")] = False,
    new_load: Annotated[bool, typer.Option("--new-load", help="A file that repeats loaded rows is new.")] = False,
    dry_run: DryRun = False,
    simulate: Simulate = False,
    as_json: AsJson = False,
) -> None:
    """Run a pipeline. Exits 1 after rejects or with records in doubt, 2 for a mistake in the project, 3 if it fails."""
    from cartage_core.pipelines.options import RunOptions
    from cartage_core.pipelines.preflight import check_before_running
    from cartage_core.pipelines.run import run_target

    found, model, targets = selection(ctx, pipeline, destination)
    options = RunOptions(
        env=found.environment(env),
        engine=engine,
        full_refresh=full_refresh,
        advance_state=advance_state,
        dry_run=dry_run,
        simulate=simulate,
        resend=resend,
        same_load=same_load,
        new_load=new_load,
    )
    try:
        if len(targets) > 1 or full_refresh:
            check_before_running(found, model, targets, options)
    except ResendUnconfirmed as question:
        hear_interrupts()
        if not (sys.stdin.isatty() and typer.confirm(f"{question.message}. Go on?", err=True)):
            raise
        options = replace(options, resend=True)
    _each(ctx, targets, lambda target, services: run_target(found, model, target, options, services), options, as_json)


def retry(
    ctx: typer.Context,
    pipeline: PipelineName,
    fixes: Annotated[Path | None, typer.Option("--from", help="A fixed sheet from 'rejects export'.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a CSV sheet. Default: UTF-8.")] = None,
    new_load: Annotated[bool, typer.Option("--new-load", help="Also send rows that a later run has loaded.")] = False,
    env: Env = None,
    engine: Engine = None,
    destination: Destination = None,
    dry_run: DryRun = False,
    simulate: Simulate = False,
    as_json: AsJson = False,
) -> None:
    """Send the open rejects through the steps again, and close those that load."""
    from cartage_core.pipelines.fixes import read_fixes
    from cartage_core.pipelines.options import RunOptions
    from cartage_core.pipelines.retry import retry_target

    found, model, targets = selection(ctx, pipeline, destination)
    options = RunOptions(
        env=found.environment(env), engine=engine, dry_run=dry_run, simulate=simulate, new_load=new_load
    )
    sheets = read_fixes(fixes, encoding) if fixes else {}
    if unknown := sheets.keys() - {None, *(target.destination.key for target in model.targets)}:
        raise CartageError(f"{fixes} is for the destination '{unknown.pop()}'", f"Is it a sheet of {model.name}?")

    def one(target: Target, services: Services) -> RunResult:
        sheet = sheets.get(None, {}) | sheets.get(target.destination.key, {}) if fixes else None
        return retry_target(found, model, target, options, sheet, services)

    _each(ctx, targets, one, options, as_json)


def _each(
    ctx: typer.Context,
    targets: list[Target],
    one: Callable[[Target, Services], RunResult],
    options: RunOptions,
    as_json: bool,
) -> None:
    """Rejects do not stop later destinations; a fatal error does."""
    from cartage_core.cli.run_output import progress, show_result
    from cartage_core.contracts.context import Services

    def show(result: RunResult) -> None:
        if as_json:
            say_json(result.to_dict())
        show_result(result, options, ctx.ensure_object(Session).verbose, only_warnings=as_json)

    needs_attention = False
    for target in targets:
        try:
            with progress(target.run_name) as on_progress:
                result = one(target, Services(on_progress=on_progress))
        except FatalRunError as error:
            if error.result is not None:
                show(error.result)
            raise
        show(result)
        needs_attention |= result.needs_attention
    raise typer.Exit(int(needs_attention))
