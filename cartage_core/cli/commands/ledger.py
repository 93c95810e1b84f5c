"""`cartage ledger`."""

from __future__ import annotations

import io
from enum import StrEnum
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from cartage_core.cli.commands.session import (
    AsJson,
    Confirm,
    Destination,
    Env,
    Everything,
    PartitionKeys,
    PipelineName,
    Table,
    check_one_or_all,
    named_environment,
    one_of,
    opened,
    project,
    selection,
)
from cartage_core.cli.output.printing import confirmed, say, say_json, say_table
from cartage_core.errors import CartageError

app = typer.Typer(help="Show and settle what has been posted.")

_LISTED = 50


class EntryStatus(StrEnum):
    """The statuses by which the list can be narrowed."""

    loaded = "loaded"
    in_doubt = "in_doubt"


@app.command("list")
def list_(
    ctx: typer.Context,
    pipeline: PipelineName,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
    status: Annotated[EntryStatus | None, typer.Option(help="Only entries with this status, and all of them.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count the entries and list them, those in doubt first. With --json, one line for each."""
    from cartage_core.ledger.ledger import open_ledger
    from cartage_core.pipelines.commands.ledger import ledger_lines

    with opened(ctx, pipeline, env, destination, table, partition) as (environment, _, routes):
        for route in routes:
            with open_ledger(environment.state_folder(route.run_name)) as ledger:
                states = [status] if status else [EntryStatus.in_doubt, EntryStatus.loaded]
                lines = (line for state in states for line in ledger_lines(ledger, state.value))
                if as_json:
                    for line in lines:
                        say_json({"destination": route.destination.key, **route.place, **line})
                    continue
                loaded, doubts = ledger.count("loaded"), ledger.count("in_doubt")
                say(f"{route.run_name} ({environment.name}): {loaded:,} loaded, {doubts:,} in doubt", bold=True)
                columns = ["id", "status", "key", "source", "created", "run"]
                if shown := list(islice(lines, None if status else doubts + _LISTED)):
                    say_table(columns, [[_cell(line[name]) for name in columns] for line in shown])
                if not status and loaded > _LISTED:
                    say(f"... and {loaded - _LISTED:,} more; pass --status loaded for all.")


@app.command()
def resolve(
    ctx: typer.Context,
    pipeline: PipelineName,
    entries: Annotated[list[str] | None, typer.Argument(help="Each an id, a key, or a file:line.")] = None,
    loaded: Annotated[
        bool | None, typer.Option("--loaded/--not-loaded", help="What you found in the target system.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every entry in doubt.")] = False,
    created: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="The key that it was given.")] = None,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
) -> None:
    """Settle records in doubt. Those that are not loaded are sent by the next run."""
    from cartage_core.pipelines.commands.ledger import resolve_doubts

    if loaded is None or bool(entries) == everything:
        hint = "Give ids or --all, and --loaded or --not-loaded."
        raise CartageError("say which entries, and what became of them", hint)
    if created and (len(entries or ()) != 1 or not loaded or not all("=" in pair for pair in created)):
        hint = "For example: <id> --loaded --created SALESDOCUMENT=4711"
        raise CartageError("--created is for one loaded entry", hint)
    keys = dict(pair.split("=", 1) for pair in created or ())
    with opened(ctx, pipeline, env, destination, table, partition) as (environment, _, routes):
        folder = environment.state_folder(one_of(routes).run_name)
        settled = resolve_doubts(folder, entries, loaded=loaded, created=keys)
    say(f"Settled {len(settled):,} as {'loaded' if loaded else 'not loaded; the next run that reads them sends them'}.")
    if not loaded and any("source" not in entry for entry in settled):
        say("If a cursor has advanced past them, have the source deliver them again.", "yellow")


@app.command()
def release(
    ctx: typer.Context,
    pipeline: PipelineName,
    entries: Annotated[list[str], typer.Argument(help="Each a key, an id, or a file:line.")],
    reason: Annotated[str, typer.Option(help="Why, such as the number of the reversal. It is on the report.")],
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
) -> None:
    """Make loaded records loadable again, after they were reversed in the target system."""
    from cartage_core.pipelines.commands.ledger import release_documents

    if not reason.strip():
        raise CartageError("the reason is empty", "Say why, for whoever signs the report.")
    with opened(ctx, pipeline, env, destination, table, partition) as (environment, _, routes):
        count = release_documents(environment.state_folder(one_of(routes).run_name), entries, reason)
    say(f"Released {count:,}; the next run that reads them sends them.")


@app.command()
def export(
    ctx: typer.Context,
    pipeline: PipelineName,
    output: Annotated[Path | None, typer.Option("--output", "-o", help=".csv or .xlsx. Default: print CSV.")] = None,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
) -> None:
    """Write the table of old keys and the keys that the target created."""
    from cartage_core.ledger.ledger import open_ledger
    from cartage_core.pipelines.commands.ledger import key_table
    from cartage_core.pipelines.inputs import check_export
    from cartage_core.pipelines.sheets import KEY_COLUMNS, write_rows, write_sheet

    with (
        opened(ctx, pipeline, env, destination, table, partition) as (environment, model, routes),
        open_ledger(environment.state_folder(one_of(routes).run_name)) as ledger,
    ):
        rows, last = partial(key_table, ledger), KEY_COLUMNS
        if output:
            check_export(environment, model, output, "keys")
            say(f"Wrote {write_sheet(output, rows, last):,} rows to {output}")
        else:
            write_rows(text := io.BytesIO(), rows, last)
            say(text.getvalue().decode().replace("\r\n", "\n").removesuffix("\n"))


@app.command()
def move(
    ctx: typer.Context,
    pipeline: PipelineName,
    former: Annotated[str | None, typer.Option("--from", help="The former run name, after a rename.")] = None,
    from_env: Annotated[str | None, typer.Option(help="The environment that has it, also a former one.")] = None,
    from_path: Annotated[Path | None, typer.Option(help="The former state folder, relative to the project.")] = None,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
) -> None:
    """Keep a ledger after its pipeline or environment was renamed, its state moved, or its system got a new address."""
    from cartage_core.pipelines.commands.move import Former, move_ledger

    with opened(ctx, pipeline, env, destination, table, partition) as (environment, model, routes):
        route = one_of(routes)
        count = move_ledger(environment, model, route, Former(former, from_env, from_path))
    say(f"The ledger's {count:,} entries now count for {route.run_name} in {environment.name}, as it is set up now.")


@app.command()
def forget(
    ctx: typer.Context,
    pipeline: Annotated[str | None, typer.Argument(help="A pipeline, or a run name that none has any more.")] = None,
    everything: Everything = False,
    env: Env = None,
    destination: Destination = None,
    table: Table = None,
    partition: PartitionKeys = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    confirm: Confirm = None,
) -> None:
    """Archive the ledger and clear the state, as when a test system starts afresh."""
    from cartage_core.pipelines.commands.ledger import all_to_forget, forget_ledger, is_former_name
    from cartage_core.pipelines.environment import open_environment
    from cartage_core.pipelines.partitions import with_state

    check_one_or_all(pipeline, everything, destination=destination, table=table, partition=partition)
    with open_environment(project(ctx), env) as environment:
        if pipeline is None:
            names = all_to_forget(environment)
        elif is_former_name(environment, pipeline):
            names = [pipeline]
        else:
            _, model, routes = selection(ctx, pipeline, destination, table)
            names = [route.run_name for route in with_state(environment, model, [one_of(routes)], partition)]
    listed = ", ".join(names)
    is_named = named_environment(environment.project, environment.name, confirm, f"forgetting {listed}")
    question = f"Forget all that {listed} {'have' if names[1:] else 'has'} posted in {environment.name}?"
    if not names or not (yes or is_named or confirmed(f"{question} It would be sent again.")):
        say("Nothing was changed." if names else f"Nothing has run in {environment.name}.")
        return
    with environment.references.guard():
        for name in names:
            count, archive = forget_ledger(environment.state_folder(name))
            whose = f" of {name}" if everything or names[1:] else ""
            say(f"Forgot {count:,} entries{whose}. They are archived as {archive}")


def _cell(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={text}" for name, text in value.items())
    return ",".join(value) if isinstance(value, list) else str(value or "")
