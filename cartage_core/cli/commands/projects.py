"""The commands about a whole project: `init`, `validate`, `status`, `schema`, `plugins` and `generate`."""

from __future__ import annotations

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cartage_core.cli.commands.session import AsJson, Env, PipelineNames, Table, project, start
from cartage_core.cli.output.printing import say, say_error, say_json, say_table
from cartage_core.errors import CartageError, Problems
from cartage_core.starter import FIRST_COMMANDS, Template, create_project


def init(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Where to create it.")] = Path(),
    template: Annotated[Template, typer.Option(help="The job that the project is a start for.")] = "demo",
) -> None:
    """Create a project that runs as it is."""
    from cartage_core.pipelines.commands.schema import write_schemas

    root = start(ctx) / folder
    created = create_project(root, template)
    write_schemas(root)
    say(f"Created a project in {root}. From there, try:\n")
    say("\n".join(f"  {command}" for command in FIRST_COMMANDS[template]))
    if (root / "README.md") in created:
        say("\nIts README.md says more.")


def validate(
    ctx: typer.Context, pipelines: PipelineNames = None, env: Env = None, table: Table = None, as_json: AsJson = False
) -> None:
    """Check YAML, connections, secrets, steps and mappings. Moves no data."""
    from cartage_core.pipelines.commands.validate import check_pipelines

    found = project(ctx)
    files = [found.pipeline_file(name, Path.cwd()) for name in pipelines] if pipelines else found.pipeline_files()
    verdicts = check_pipelines(found, files, env, table)
    if as_json:
        say_json([asdict(verdict) for verdict in verdicts], indent=2)
    elif not verdicts:
        say("There are no pipelines in pipelines/.")
    else:
        for verdict in verdicts:
            say(f"{verdict.pipeline}: {'ok' if verdict.ok else 'FAILED'}", "green" if verdict.ok else "red")
            for check in verdict.checks:
                if not check.ok:
                    say(textwrap.indent(check.detail, "  "))
            for warning in verdict.warnings:
                say(f"  warning: {warning}", "yellow")
    raise typer.Exit(0 if all(verdict.ok for verdict in verdicts) else 2)


def status(ctx: typer.Context, env: Env = None, as_json: AsJson = False) -> None:
    """Show each pipeline's account, what it waits for, and the next command to run."""
    from cartage_core.cli.output.status import show_status
    from cartage_core.pipelines.commands.status import project_status
    from cartage_core.pipelines.environment import open_environment

    with open_environment(project(ctx), env) as environment:
        statuses = project_status(environment)
    if as_json:
        for one in statuses:
            say_json(one.to_dict())
    else:
        show_status(environment.project.settings.project, environment.name, statuses)
    if errors := [one.error for one in statuses if one.error]:
        say_error(Problems(errors), debug=False)
        raise typer.Exit(max(error.exit_code for error in errors))


def schema(
    ctx: typer.Context,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: .schemas in the project.")] = None,
) -> None:
    """Write JSON Schemas, with which editors complete and check the YAML."""
    from cartage_core.config.project.discovery import find_root
    from cartage_core.pipelines.commands.schema import write_schemas

    for path in write_schemas(find_root(start(ctx)) or start(ctx), output):
        say(f"wrote {path}")


def plugins() -> None:
    """List the installed sources, destinations, engines and orchestrators."""
    from cartage_core import registry

    rows = []
    for kind in registry.KINDS:
        for name, point in sorted(registry.installed(kind).items()):
            try:
                registry.load(kind, name)
                status = "ok"
            except CartageError as error:
                status = str(error).replace("\n", ". ")
            rows.append([kind, name, f"{point.dist.name} {point.dist.version}" if point.dist else "", status])
    say_table(["kind", "name", "from", "status"], rows)


def generate(
    ctx: typer.Context,
    pipelines: Annotated[list[str] | None, typer.Argument(help="Pipelines or data packages. Default: all.")] = None,
    target: Annotated[str, typer.Option("--target", "-t", help="airflow, dagster, prefect, or a plugin.")] = "airflow",
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write here instead.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; exit 1 if a file is absent or stale.")] = False,
    graph: Annotated[bool, typer.Option("--graph", help="One file that runs all pipelines in their order.")] = False,
    table: Table = None,
    show_context: Annotated[
        str | None, typer.Option(metavar="PIPELINE", help="Print the variables of its template as JSON.")
    ] = None,
) -> None:
    """Write Airflow DAGs, Dagster jobs or Prefect flows for what has a schedule block."""
    from cartage_core.codegen.generate import generate_files, generate_graph, is_stale, template_context, write_file
    from cartage_core.config.project.discovery import find_root
    from cartage_core.config.project.project import open_project

    project, cwd = open_project(find_root(start(ctx)) or start(ctx)), Path.cwd()
    out_dir = output.resolve() if output else None
    if show_context is not None:
        say_json(template_context(project, target, show_context, out_dir, cwd), indent=2)
        return
    if table is not None and not (graph and pipelines):
        raise CartageError("a pipeline's own file runs all of its tables", "Pass --graph, and name the pipeline.")
    if graph:
        files = generate_graph(project, target, pipelines or (), out_dir, cwd, table)
    else:
        files = generate_files(project, target, pipelines or (), out_dir, cwd)
    if not files:
        say(f"Nothing to generate. Add 'schedule.{target}' to a pipeline, or 'dpetl_schedule.{target}' to a package.")
    changed = [path for path, text in files.items() if is_stale(path, text)]
    for path, text in files.items():
        if path in changed and not check:
            write_file(path, text)
        say(f"{'up to date' if path not in changed else 'stale' if check else 'wrote'}: {project.relative(path)}")
    if check and changed:
        say(f"Run 'cartage generate -t {target}{' --graph' if graph else ''}' and commit the result.")
        raise typer.Exit(1)
