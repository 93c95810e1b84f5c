"""`cartage sap`: the mock, and reading from a connected system."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cartage_core.cli.commands.session import Env, complete_connections, project, start
from cartage_core.cli.output.printing import say
from cartage_core.errors import CartageError, suggest

if TYPE_CHECKING:
    from cartage_core.config.project.project import Project
    from cartage_core.sap.transports.connect import Connector

app = typer.Typer(help="Run the SAP mock, and read from a connected system.", no_args_is_help=True)

Connection = Annotated[
    str | None,
    typer.Option("--connection", "-c", help="Default: the only one that fits.", autocompletion=complete_connections),
]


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
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no line for each call.")] = False,
) -> None:
    """Serve a simulated SAP system on 127.0.0.1. Inside a project it also knows the functions and tables in sap/."""
    from cartage_core.config.project.discovery import find_root
    from cartage_core.sap.description import load_descriptions
    from cartage_core.sap.mock.server import Faults, MockServer

    bapis = load_descriptions(root := find_root(start(ctx)))
    faults = Faults(latency_ms, drop_before, drop_after, lose_commit_reply, fail_commit, lock, seed)
    with MockServer(port, bapis, faults, None if quiet else say, root) as server, suppress(KeyboardInterrupt):
        say(f"The SAP mock listens on {server.url}")
        server.serve_forever()


@app.command()
def describe(
    ctx: typer.Context,
    bapi: Annotated[str, typer.Argument(metavar="NAME", help="A BAPI or other function, or an OData service.")],
    connection: Connection = None,
    env: Env = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the project's file.")] = False,
) -> None:
    """Read a function's interface from the connected system into sap/<BAPI>.yaml, or a service's into an .edmx."""
    from cartage_core.sap.describe import describe_function

    found = project(ctx)
    connection = _connection_name(found, connection, ("sap", "odata"))
    if found.connection(connection).type == "odata":
        _describe_service(found, bapi, connection, env, force)
        return
    with _system(found, connection, env) as (connect, mask):
        name, notes = describe_function(connect, bapi.upper(), found.root, replace=force)
        for line in [f"Wrote {name}", *notes]:
            say(mask(line))


def _describe_service(found: Project, service: str, connection: str, env: str | None, force: bool) -> None:
    from cartage_core.config.yaml.model import parse
    from cartage_core.odata.service import describe_service
    from cartage_core.odata.settings import ODataSettings
    from cartage_core.pipelines.environment import open_environment

    with open_environment(found, env) as environment:
        settings = parse(ODataSettings, environment.connection(connection), "an odata connection")
        name, notes = describe_service(settings, service, found.root, replace=force)
        for line in [f"Wrote {name}", *notes]:
            say(environment.references.mask(line))


@app.command()
def check(
    ctx: typer.Context,
    bapis: Annotated[list[str] | None, typer.Argument(help="Default: every function that has a description.")] = None,
    connection: Connection = None,
    env: Env = None,
) -> None:
    """Test the transport and the descriptions against the connected system. It only reads."""
    from cartage_core.sap.description import load_descriptions
    from cartage_core.sap.system_check import check_system

    found, failed = project(ctx), False
    descriptions = load_descriptions(found.root, [bapi.upper() for bapi in bapis or ()])
    with _system(found, connection, env) as (connect, mask):
        for subject, problems in check_system(connect, descriptions):
            say(mask(f"{'FAILED' if problems else 'ok':6}  {subject}"), "red" if problems else None)
            for problem in problems:
                say(mask(f"        {problem}"))
                failed = True
    raise typer.Exit(1 if failed else 0)


@contextmanager
def _system(found: Project, name: str | None, env: str | None) -> Iterator[tuple[Connector, Callable[[str], str]]]:
    """What opens sessions, and what masks the connection's secrets."""
    from cartage_core.config.yaml.model import parse
    from cartage_core.pipelines.environment import open_environment
    from cartage_core.sap.description import load_descriptions
    from cartage_core.sap.settings import SapSettings
    from cartage_core.sap.transports.connect import Connector

    with open_environment(found, env) as environment:
        settings = parse(SapSettings, environment.connection(_connection_name(found, name)), "a sap connection")
        yield Connector(settings, load_descriptions(found.root)), environment.references.mask


def _connection_name(found: Project, name: str | None, types: tuple[str, ...] = ("sap",)) -> str:
    names = [one for one, connection in found.connections.items() if connection.type in types]
    kind = " or ".join(types)
    if name is None and len(names) != 1:
        hint = f"Pass --connection with one of: {', '.join(names)}." if names else "Add one to connections.yaml."
        raise CartageError(f"this project has {len(names) or 'no'} connections of type {kind}", hint)
    if name is not None and name not in names:
        raise CartageError(f"there is no connection '{name}' of type {kind}", suggest(name, names), code="unknown_name")
    return name or names[0]
