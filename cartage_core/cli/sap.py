"""`cartage sap`: the mock, and reading from a connected system."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(help="Run the SAP mock, and read from a connected system.", no_args_is_help=True)


def _chance(of: str) -> Any:
    return typer.Option(min=0, max=1, metavar="P", help=f"The probability that {of}.")


@app.command()
def mock(
    ctx: typer.Context,
    port: Annotated[int, typer.Option("--port", "-p", min=0, max=65535, help="0 takes a free port.")] = 8765,
    latency_ms: Annotated[float, typer.Option(min=0, max=3_600_000, help="How long each call takes.")] = 0,
    drop_before: Annotated[float, _chance("the connection drops before a call, commit or rollback runs")] = 0,
    drop_after: Annotated[float, _chance("it drops after a call or rollback has run")] = 0,
    lose_commit_reply: Annotated[float, _chance("it drops after a commit has run")] = 0,
    fail_commit: Annotated[float, _chance("a commit answers with an error")] = 0,
    lock: Annotated[float, _chance("a call finds its object locked")] = 0,
    seed: Annotated[int | None, typer.Option(help="Makes the faults repeatable.")] = None,
) -> None:
    """Serve a simulated SAP system on 127.0.0.1. Inside a project it also knows the functions in sap/."""
    from cartage_core.config.project import find_root
    from cartage_core.destinations.sap.description import described_functions, load_description
    from cartage_core.destinations.sap.mock.faults import Faults
    from cartage_core.destinations.sap.mock.server import MockServer

    root = find_root(Path())
    bapis = [load_description(function, root) for function in described_functions(root)]
    faults = Faults(latency_ms, drop_before, drop_after, lose_commit_reply, fail_commit, lock, seed)
    with MockServer(port, bapis, faults) as server, suppress(KeyboardInterrupt):
        typer.echo(f"The SAP mock listens on {server.url}")
        server.serve_forever()
