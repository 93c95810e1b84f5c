"""The arguments and options that several commands take, with their shell completion."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from cartage_core.errors import CartageError


def _completer(names: str) -> Any:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        from cartage_core.config.project.project import load_project

        try:
            found = load_project(ctx.find_root().params.get("project_dir") or ".")
        except CartageError:
            return []
        choices = {
            "pipelines": [path.stem for path in found.pipeline_files()],
            "environments": found.settings.environments,
            "connections": found.connections,
        }
        return [name for name in choices[names] if name.startswith(incomplete)]

    return complete


complete_pipelines = _completer("pipelines")
complete_connections = _completer("connections")


PipelineName = Annotated[
    str, typer.Argument(help="A pipeline's file, file name or name.", autocompletion=complete_pipelines)
]
Env = Annotated[
    str | None,
    typer.Option(
        "--env", "-e", help="The environment. Default: default_env.", autocompletion=_completer("environments")
    ),
]
Destination = Annotated[str | None, typer.Option("--destination", help="Only this one of several destinations.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
