"""The commands that begin with a file: `profile` and `new`."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from cartage_core.cli.commands.session import (
    AsJson,
    Env,
    PartitionKeys,
    Table,
    complete_connections,
    project,
    selection,
    start,
)
from cartage_core.cli.output.printing import say, say_json
from cartage_core.errors import CartageError

Sheet = Annotated[str | None, typer.Option(help="The worksheet: its name, or its number from 1.")]
HeaderRow = Annotated[int | None, typer.Option(min=0, help="The row with the column names, from 1. 0 is for none.")]
Encoding = Annotated[str | None, typer.Option(help="The encoding of a text file, such as cp1252.")]
Delimiter = Annotated[str | None, typer.Option(help="The csv separator: one character, or 'tab'.")]
Read = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Any other read option of a source.")]


def profile(
    ctx: typer.Context,
    subject: Annotated[str, typer.Argument(metavar="FILE_OR_PIPELINE", help="A table file, or a pipeline.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Draw it in this HTML page.")] = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    read: Read = None,
    env: Env = None,
    table: Table = None,
    partition: PartitionKeys = None,
    as_json: AsJson = False,
) -> None:
    """Show what is in each column of a file or a pipeline's source, and what would not fit the pipeline's target."""
    from cartage_core.cli.output.profile import show_profile
    from cartage_core.cli.output.progress import progress
    from cartage_core.config.project.discovery import find_root
    from cartage_core.contracts.context import Services
    from cartage_core.pipelines.commands.profile import write_profiles
    from cartage_core.pipelines.profile.file import profile_file

    if output and output.suffix.lower() not in (".html", ".htm"):
        raise CartageError(f"{output} is no name for a page", "End it in .html. For JSON, pass --json.")
    options, file = _read_options(sheet, header_row, encoding, delimiter, read), _located(ctx, Path(subject))
    is_pipeline_file = file.suffix in (".yaml", ".yml") and "format" not in options
    if find_root(start(ctx)) and (is_pipeline_file or not (file.is_file() or file.suffix)):
        if options:
            raise CartageError("a pipeline is read as its 'source' says", "Leave the read options out.")
        profiles = _of_pipeline(ctx, subject, env, table, partition, output)
    else:
        if env or table or partition:
            raise CartageError("--env, --table and --partition are for a pipeline", "Leave them out for a file.")
        if output and output.exists() and file.exists() and output.samefile(file):
            raise CartageError(f"{output} is the file to be read", "Give the page another name.", code="output_clash")
        with progress(file.name) as on_progress:
            profiles = [profile_file(file, options, Services(on_progress=on_progress))]
    if output:
        write_profiles(profiles, output)
        say(f"Wrote {output}", err=as_json)
    if as_json:
        say_json(profiles if len(profiles) > 1 else profiles[0], indent=2)
    elif not output:
        for one in profiles:
            show_profile(one)


def _of_pipeline(
    ctx: typer.Context, name: str, env: str | None, table: str | None, partition: str | None, output: Path | None
) -> list[dict[str, Any]]:
    from cartage_core.cli.output.progress import progress
    from cartage_core.contracts.context import Services
    from cartage_core.pipelines.environment import open_environment
    from cartage_core.pipelines.inputs import check_export
    from cartage_core.pipelines.partitions import as_examples
    from cartage_core.pipelines.profile.pipeline import profile_pipeline

    found, model, routes = selection(ctx, name, table=table)
    if output:
        with open_environment(found, env) as environment:
            check_export(environment, model, output, "report")
    routes = sorted(as_examples(model, routes, partition), key=lambda route: list(route.place.values()))
    with progress(model.name) as on_progress:
        places = [list(some) for _, some in groupby(routes, lambda route: route.place)]
        return [profile_pipeline(found, model, some, env, Services(on_progress=on_progress)) for some in places]


def new(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(help="The name of the pipeline, and of its file.")],
    file: Annotated[Path, typer.Option("--from", metavar="FILE", help="The table file to load.")],
    connection: Annotated[
        str, typer.Option("--to", metavar="CONNECTION", help="Where to load it.", autocompletion=complete_connections)
    ],
    bapi: Annotated[str | None, typer.Option(help="For a sap connection: the function to call.")] = None,
    service: Annotated[str | None, typer.Option(help="For an odata connection: the service.")] = None,
    entity: Annotated[str | None, typer.Option(help="For an odata connection: the entity set.")] = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    read: Read = None,
    env: Env = None,
) -> None:
    """Draft pipelines/NAME.yaml for a file: its source, a schema, a key and a mapping."""
    from cartage_core.pipelines.draft.new import draft_pipeline

    options = _read_options(sheet, header_row, encoding, delimiter, read)
    target = {key: value for key, value in {"bapi": bapi, "service": service, "entity": entity}.items() if value}
    draft = draft_pipeline(project(ctx), name, _located(ctx, file), options, connection, target, env)
    say(f"Wrote {draft.file}." + (f" It maps {draft.mapped} of {draft.columns} columns." if target else ""))
    for line, task in draft.tasks:
        say(f"  line {line}: {task}", "yellow")
    first = "Settle each TODO in the file, and then try" if draft.tasks else "Try"
    say(f"{first}:\n\n  cartage validate {name}\n  cartage profile {name}\n  cartage run {name}")


def _located(ctx: typer.Context, file: Path) -> Path:
    """A path counts from the working directory, or else from that of -C."""
    return file if file.is_file() else start(ctx) / file


def _read_options(
    sheet: str | None, header_row: int | None, encoding: str | None, delimiter: str | None, more: list[str] | None
) -> dict[str, Any]:
    """A value of --read is text, unless it is a number, or a list or a mapping in YAML's brackets."""
    from cartage_core.config.yaml.blocks import plain
    from cartage_core.config.yaml.yaml_file import parse_yaml

    flags = {"sheet": sheet and _number_or_text(sheet), "header_row": header_row, "encoding": encoding}
    options = {key: value for key, value in (flags | {"delimiter": delimiter}).items() if value is not None}
    for pair in more or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise CartageError(f"--read takes KEY=VALUE, not '{pair}'", "For example: --read first_row=3")
        is_yaml = text.startswith(("[", "{"))
        options[key] = plain(parse_yaml(text.encode(), "--read")) if is_yaml else _number_or_text(text)
    return options


def _number_or_text(text: str) -> int | str:
    """A sheet may be called 01."""
    return int(text) if text.isdecimal() and str(int(text)) == text else text
