"""The commands about the runs of a pipeline: `plan`, `run`, `retry` and `report`."""

from __future__ import annotations

import datetime as dt
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cartage_core.cli.commands.session import (
    AsJson,
    CommandSession,
    Confirm,
    Destination,
    Env,
    Everything,
    PartitionKeys,
    PipelineName,
    PipelineOrAll,
    Table,
    chain,
    check_one_or_all,
    named_environment,
    opened,
    selection,
)
from cartage_core.cli.output.printing import say, say_error, say_json
from cartage_core.errors import CartageError, FatalRunError, ResendUnconfirmed
from cartage_core.interrupts import hear_interrupts

if TYPE_CHECKING:
    from cartage_core.config.project.dependencies import Task
    from cartage_core.config.project.pipeline import Pipeline, Route
    from cartage_core.contracts.context import Services
    from cartage_core.pipelines.run.options import RunOptions
    from cartage_core.results import RunResult

Engine = Annotated[str | None, typer.Option(help="python or dlt. Default: the pipeline's.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check every record and write the rejects; send nothing.")]
Simulate = Annotated[bool, typer.Option("--simulate", help="A dry run that also calls SAP's test run.")]
ShowValues = Annotated[
    bool, typer.Option("--show-values", help="Print the text of a step's exception, though the pipeline anonymizes.")
]


def plan(
    ctx: typer.Context,
    pipeline: PipelineName,
    env: Env = None,
    engine: Engine = None,
    table: Table = None,
    partition: PartitionKeys = None,
    count: Annotated[int, typer.Option("-n", min=0, help="How many records to show.")] = 3,
    show_values: ShowValues = False,
    as_json: AsJson = False,
) -> None:
    """Show the files that a run would read, and its first records before and after the steps."""
    from cartage_core.cli.output.plan import show_plan
    from cartage_core.pipelines.commands.plan import plan_route
    from cartage_core.pipelines.partitions import as_examples

    found, model, routes = selection(ctx, pipeline, table=table)
    routes = as_examples(model, routes, partition)
    plans = [plan_route(found, model, route, env, engine, count, _services(show_values)) for route in routes]
    if as_json:
        say_json(plans if len(plans) > 1 else plans[0], indent=2)
    else:
        for one in plans:
            show_plan(one, color=ctx.color is not False and sys.stdout.isatty(), count=count)


def run(
    ctx: typer.Context,
    pipeline: PipelineOrAll = None,
    everything: Everything = False,
    upstream: Annotated[bool, typer.Option("--upstream", help="First run all that the pipeline depends on.")] = False,
    env: Env = None,
    engine: Engine = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="The partitions that are due at this ISO time, or 'now'.")
    ] = None,
    advance_state: Annotated[bool, typer.Option("--advance-state", help="Save state despite rejects.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Post only so many documents that are not loaded.")] = None,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Start from empty state.")] = False,
    replace_tables: Annotated[
        bool, typer.Option("--replace", help="A full refresh that replaces the dlt tables that runs append to.")
    ] = False,
    resend: Annotated[bool, typer.Option("--resend", help="With --full-refresh: create documents again.")] = False,
    confirm: Confirm = None,
    tolerate: Annotated[bool, typer.Option("--tolerate", help="Exit 0 if on_rejects tolerates the rejects.")] = False,
    same_load: Annotated[bool, typer.Option("--same-load", help="A file that repeats loaded rows is a fix.")] = False,
    new_load: Annotated[bool, typer.Option("--new-load", help="A file that repeats loaded rows is new.")] = False,
    dry_run: DryRun = False,
    simulate: Simulate = False,
    show_values: ShowValues = False,
    as_json: AsJson = False,
) -> None:
    """Run a pipeline, or all. Exits 1 after rejects or doubts, 2 for a mistake in the project, 3 if it fails."""
    from cartage_core.pipelines.partitions import is_one_load, to_run
    from cartage_core.pipelines.run.options import RunOptions
    from cartage_core.pipelines.run.preflight import check_before_running
    from cartage_core.pipelines.run.project import check_tasks, in_a_chain
    from cartage_core.pipelines.run.runner import run_route

    check_one_or_all(pipeline, everything, destination=destination, table=table)
    if pipeline is None or upstream:
        found, tasks = chain(ctx, pipeline, destination, table)
    else:
        found, model, routes = selection(ctx, pipeline, destination, table)
        tasks = found.graph.among(model, routes)
    tasks = to_run(tasks, partition, None if at is None else _time(at))
    routes = [task.route for task in tasks]
    is_chain = pipeline is None or upstream or not is_one_load(routes)
    options = RunOptions(
        env=found.environment(env),
        engine=engine,
        full_refresh=full_refresh,
        replace=replace_tables,
        advance_state=advance_state,
        limit=limit,
        dry_run=dry_run,
        simulate=simulate,
        resend=resend,
        same_load=same_load,
        new_load=new_load,
    )
    try:
        if is_chain:
            check_tasks(found, tasks, options)
        elif len(routes) > 1 or options.full_refresh:
            check_before_running(found, model, routes, options)
    except ResendUnconfirmed as question:
        hear_interrupts()
        if not (sys.stdin.isatty() and typer.confirm(f"{question.message}. Go on?", err=True)):
            raise
        options = replace(options, resend=True)
    if confirm is not None or ((options.resend or options.replace) and options.mode == "post"):
        deed = "replacing tables" if options.replace else "sending documents again"
        named = named_environment(found, found.environment(env), confirm, deed)
        options = replace(options, confirm=named)

    def one(of: Pipeline, route: Route, services: Services) -> RunResult:
        return run_route(found, of, route, in_a_chain(found, route, options) if is_chain else options, services)

    if is_chain:
        _in_turn(ctx, tasks, one, options, replace(_services(show_values), rehearsed={}), as_json, tolerate)
    else:
        _each(ctx, routes, partial(one, model), options, _services(show_values), as_json, tolerate)


def _time(text: str) -> dt.datetime:
    """Without an offset it is in UTC."""
    try:
        time = dt.datetime.now(dt.UTC) if text == "now" else dt.datetime.fromisoformat(text)
    except ValueError:
        raise CartageError(f"--at cannot be '{text}'", "Write now, 2026-01-31, or 2026-01-31T03:00+01:00.") from None
    return time if time.tzinfo else time.replace(tzinfo=dt.UTC)


def retry(
    ctx: typer.Context,
    pipeline: PipelineName,
    fixes: Annotated[Path | None, typer.Option("--from", help="A fixed sheet from 'rejects export'.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a CSV sheet. Default: UTF-8.")] = None,
    same_load: Annotated[bool, typer.Option("--same-load", help="A key spelt differently is the loaded one.")] = False,
    new_load: Annotated[bool, typer.Option("--new-load", help="Also send rows that a later run has loaded.")] = False,
    env: Env = None,
    engine: Engine = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
    dry_run: DryRun = False,
    simulate: Simulate = False,
    show_values: ShowValues = False,
    as_json: AsJson = False,
) -> None:
    """Send the open rejects through the steps again, and close those that load."""
    from cartage_core.config.project.dependencies import Task
    from cartage_core.pipelines.commands.rejects import has_open_rejects
    from cartage_core.pipelines.partitions import is_one_load, with_state
    from cartage_core.pipelines.run.options import RunOptions
    from cartage_core.pipelines.run.retry import Retry
    from cartage_core.pipelines.run.runner import run_route
    from cartage_core.pipelines.sheets import read_fixes

    with opened(ctx, pipeline, env, destination, table, partition) as (environment, model, routes):
        all_sheets = any(one.source.children for one in model.expanded)
        sheets = read_fixes(fixes, encoding, all_sheets=all_sheets) if fixes else {}
        known = {None, *(route.label for route in with_state(environment, model, model.routes))} if fixes else set()
        if unknown := sheets.keys() - known:
            raise CartageError(f"{fixes} is for the destination '{unknown.pop()}'", f"Is it a sheet of {model.name}?")
        if not is_one_load(routes) and fixes and None not in sheets:
            routes = [route for route in routes if route.label in sheets]
        elif not is_one_load(routes):
            routes = [route for route in routes if has_open_rejects(environment, route)]
    if not routes:
        say("There is no reject to retry.", err=as_json)
        return
    found = environment.project
    options = RunOptions(
        env=found.environment(env),
        engine=engine,
        dry_run=dry_run,
        simulate=simulate,
        same_load=same_load,
        new_load=new_load,
    )

    def one(of: Pipeline, route: Route, services: Services) -> RunResult:
        sheet = sheets.get(None, {}) | sheets.get(route.label, {}) if fixes else None
        return run_route(found, of, route, options, services, Retry(sheet, fixes))

    if is_one_load(routes):
        _each(ctx, routes, partial(one, model), options, _services(show_values), as_json)
    else:
        _in_turn(ctx, [Task(model, route) for route in routes], one, options, _services(show_values), as_json, False)


def _services(show_values: bool) -> Services:
    from cartage_core.contracts.context import Services

    return Services(show_withheld=partial(say, err=True) if show_values else None)


def _each(
    ctx: typer.Context,
    routes: list[Route],
    one: Callable[[Route, Services], RunResult],
    options: RunOptions,
    services: Services,
    as_json: bool,
    tolerate: bool = False,
) -> None:
    """Rejects do not stop later destinations; a fatal error does."""
    from cartage_core.cli.output.progress import progress

    code = 0
    for route in routes:
        try:
            with progress(route.run_name) as on_progress:
                result = one(route, replace(services, on_progress=on_progress, on_warning=partial(_warn, ctx)))
        except FatalRunError as error:
            if error.result is not None:
                _show(ctx, error.result, options, as_json)
            raise
        _show(ctx, result, options, as_json)
        code = max(code, _exit_code(result, tolerate))
    raise typer.Exit(code)


def _in_turn(
    ctx: typer.Context,
    tasks: list[Task],
    one: Callable[[Pipeline, Route, Services], RunResult],
    options: RunOptions,
    services: Services,
    as_json: bool,
    tolerate: bool,
) -> None:
    """Several pipelines. The exit code is the highest of theirs."""
    from cartage_core.cli.output.progress import progress
    from cartage_core.cli.output.run import show_overview
    from cartage_core.pipelines.run.project import run_tasks

    def with_progress(pipeline: Pipeline, route: Route) -> RunResult:
        with progress(route.run_name) as on_progress:
            return one(pipeline, route, replace(services, on_progress=on_progress, on_warning=partial(_warn, ctx)))

    code, results = 0, {}
    for task, (result, error) in zip(tasks, run_tasks(tasks, with_progress), strict=False):
        _show(ctx, result, options, as_json)
        if error:
            say_error(error, debug=ctx.ensure_object(CommandSession).debug)
        if not as_json:
            say()
        code = max(code, error.exit_code if error else _exit_code(result, tolerate))
        results[task.route.run_name] = result
    if not as_json:
        show_overview(results, options)
    raise typer.Exit(code)


def _warn(ctx: typer.Context, text: str) -> None:
    ctx.ensure_object(CommandSession).warned.append(text)
    say(f"warning: {text}", "yellow", err=True)


def _show(ctx: typer.Context, result: RunResult, options: RunOptions, as_json: bool) -> None:
    from cartage_core.cli.output.run import show_result

    if as_json:
        say_json(result.to_dict())
    session = ctx.ensure_object(CommandSession)
    result = replace(result, cautions=[text for text in result.cautions if text not in session.warned])
    show_result(result, options, session.verbose, only_warnings=as_json)


def _exit_code(result: RunResult, tolerate: bool) -> int:
    return int(bool(result.held_back or (result.holds_back if tolerate else result.needs_attention)))


def report(
    ctx: typer.Context,
    pipeline: PipelineOrAll = None,
    everything: Everything = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: <name>-<env>-report.html.")] = None,
    env: Env = None,
    table: Table = None,
    partition: PartitionKeys = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page to sign off a load or the whole project: accounts, decisions, files, and what is open."""
    from cartage_core.config.project.names import identifier
    from cartage_core.pipelines.commands.report import gather_project_report, gather_report, write_report
    from cartage_core.pipelines.environment import open_environment
    from cartage_core.pipelines.inputs import check_export
    from cartage_core.pipelines.partitions import in_partitions

    check_one_or_all(pipeline, everything, table=table, partition=partition)
    if pipeline is None:
        found, tasks = chain(ctx)
        name = identifier(found.settings.project)
        models = list({task.pipeline.label: task.pipeline for task in tasks}.values())
    else:
        found, model, routes = selection(ctx, pipeline, table=table)
        routes = routes if partition is None else in_partitions(model, routes, partition)
        name, models = model.name, [model]
    writes_page = output is not None or not as_json
    with open_environment(found, env) as environment:
        path = output or Path(f"{name}-{environment.name}-report.html")
        if writes_page:
            for one in models:
                check_export(environment, one, path, "report")
        facts = gather_project_report(environment, models) if everything else gather_report(environment, model, routes)
    if as_json:
        say_json(facts, indent=2)
    if writes_page:
        write_report(facts, path)
        say(f"Wrote {path}", err=as_json)
