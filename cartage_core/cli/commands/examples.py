"""`cartage test`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cartage_core.cli.commands.session import Env, complete_pipelines, project
from cartage_core.cli.output.printing import say
from cartage_core.errors import CartageError


def test(
    ctx: typer.Context,
    pipelines: Annotated[
        list[str] | None, typer.Argument(help="Default: all that have tests.", autocompletion=complete_pipelines)
    ] = None,
    env: Env = None,
) -> None:
    """Take the files of a pipeline's tests through its steps. Exits 1 if a result differs."""
    from cartage_core.pipelines.commands.examples import run_examples

    found, hint = project(ctx), "Add tests: [{given: tests/in.csv, expect: tests/out.csv}] to a pipeline."
    named = [found.pipeline(name, Path.cwd()) for name in pipelines or ()]
    for untested in (one for one in named if not one.tests):
        raise CartageError(f"{untested.name} has no tests", hint, location=untested.at("name"))
    if not (chosen := named or [one for one in found.pipelines() if one.tests]):
        raise CartageError("no pipeline has tests", hint)
    passed = failed = 0
    for verdict in (verdict for pipeline in chosen for verdict in run_examples(found, pipeline, env)):
        if verdict.problems:
            failed += 1
            say(f"failed  {verdict.name}", "red")
            say("\n".join(f"  {problem}" for problem in verdict.problems))
        else:
            passed += 1
            say(f"ok      {verdict.name}", "green")
    say(f"{passed} passed, {failed} failed", bold=True)
    if failed:
        raise typer.Exit(1)
