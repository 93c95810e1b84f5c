"""The `cartage` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

import copy
import os
import signal
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from cartage_core.cli.commands import (
    connections,
    examples,
    first_look,
    ledger,
    projects,
    reconcile,
    rejects,
    runs,
    sap,
    state,
)
from cartage_core.cli.commands.session import CommandSession
from cartage_core.cli.output.printing import say, say_error
from cartage_core.cli.process import tune_process
from cartage_core.errors import CartageError
from cartage_core.version import __version__

app = typer.Typer(
    help="Data migrations, described in YAML.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_COMMANDS: list[Callable[..., None]] = [
    *(projects.init, first_look.profile, first_look.new, projects.validate, examples.test),
    *(runs.plan, runs.run, runs.retry),
    *(projects.status, reconcile.reconcile, runs.report, projects.generate, projects.schema, projects.plugins),
]
for command in _COMMANDS:
    app.command()(command)
for group in (connections, state, ledger, rejects, sap):
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2], no_args_is_help=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"cartage {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    ctx: typer.Context,
    project_dir: Annotated[Path, typer.Option("--project-dir", "-C", help="Look for the project here.")] = Path(),
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List the rejects one by one.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks, with secrets masked.")] = False,
    no_color: Annotated[bool, typer.Option("--no-color", help="Plain output.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    session = ctx.ensure_object(CommandSession)
    session.project_dir, session.verbose, session.debug = project_dir, verbose, debug
    if no_color or os.environ.get("NO_COLOR"):
        ctx.color = False


@cache
def _parser(first_word: str) -> Callable[..., object]:
    """Calling `app` would build every command each time, which takes longer than a small run does."""
    named = [one for one in app.registered_commands if one.callback and one.callback.__name__ == first_word]
    wanted = copy.copy(app)
    if named:
        wanted.registered_commands, wanted.registered_groups = named, []
    return typer.main.get_command(wanted)


def main(argv: list[str] | None = None) -> None:
    session = CommandSession()
    if argv is None:
        tune_process()
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop ends a run as tidily as Ctrl-C
    try:
        words = sys.argv[1:] if argv is None else argv
        _parser("".join(words[:1]))(argv, prog_name="cartage", obj=session)
    except Exception as unexpected:
        from cartage_core.config.secrets.masking import Masker

        error: CartageError = Masker().mask_error(unexpected)
        say_error(error, debug=session.debug)
        sys.exit(error.exit_code)
