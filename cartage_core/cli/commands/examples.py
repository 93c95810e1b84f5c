"""`cartage test`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cartage_core.cli.commands.session import Env, PartitionKeys, Table, complete_pipelines, project
from cartage_core.cli.output.printing import say
from cartage_core.errors import CartageError


def test(
    ctx: typer.Context,
    pipelines: Annotated[
        list[str] | None, typer.Argument(help="Default: all that have tests.", autocompletion=complete_pipelines)
    ] = None,
    env: Env = None,
    table: Table = None,
    partition: PartitionKeys = None,
) -> None:
    """Take the files of a pipeline's tests through its steps. Exits 1 if a result differs."""
    from cartage_core.pipelines.commands.examples import run_examples
    from cartage_core.pipelines.partitions import check_some_have_partitions

    found, hint = project(ctx), "Add tests: [{given: tests/in.csv, expect: tests/out.csv}] to a pipeline."
    if table is not None and not pipelines:
        raise CartageError("--table is for one pipeline", "Name the pipeline.")
    named = [found.pipeline(name, Path.cwd()).of_table(table) for name in pipelines or ()]
    for tables in named:
        if not any(one.tests for one in tables):
            name = tables[0].label if table else tables[0].name
            raise CartageError(f"{name} has no tests", hint, location=tables[0].at("name"))
    candidates = [one for tables in named for one in tables] or found.pipelines()
    if not (chosen := [one for one in candidates if one.tests]):
        raise CartageError("no pipeline has tests", hint)
    check_some_have_partitions(chosen, partition)
    passed = failed = 0
    for verdict in (verdict for pipeline in chosen for verdict in run_examples(found, pipeline, env, partition)):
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
