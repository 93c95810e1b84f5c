"""`cartage report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cartage_core.cli.commands.parameters import AsJson, Env, PipelineName
from cartage_core.cli.commands.session import selection
from cartage_core.cli.output.printing import say, say_json


def report(
    ctx: typer.Context,
    pipeline: PipelineName,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: <name>-<env>-report.html.")] = None,
    env: Env = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page to sign off a load: runs, counts, causes, open rejects and records in doubt."""
    from cartage_core.pipelines.commands.report import gather_report, write_report
    from cartage_core.pipelines.environment import open_environment

    found, model, _ = selection(ctx, pipeline)
    with open_environment(found, env) as environment:
        facts = gather_report(environment, model)
    if as_json:
        say_json(facts, indent=2)
    if output or not as_json:
        write_report(facts, path := output or Path(f"{model.name}-{environment.name}-report.html"))
        say(f"Wrote {path}", err=as_json)
