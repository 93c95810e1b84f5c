"""What `make demo-cutover` runs: the cutover template is loaded into mock-sap, reconciled and reported."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from mocksap import Config, make_server

from cartage_core.cli import cartage
from cartage_core.cli.output.printing import say
from cartage_core.config.project.project import CONNECTIONS_FILE
from cartage_core.starter import create_project

_TEMPLATES_ADDRESS = "127.0.0.1:8000"
_REPORT = "report.html"


def main() -> None:
    """The mock starts empty each time, so each demo has a project, and with it a ledger, of its own."""
    root = Path(".demo-cutover", f"{datetime.now():%Y-%m-%d-%H%M%S}")
    create_project(root, "cutover")
    with _mock_sap() as address:
        connections = root / CONNECTIONS_FILE
        connections.write_text(connections.read_text().replace(_TEMPLATES_ADDRESS, address))
        say(f"The project is in {root}, and mock-sap listens on {address}.")
        _cartage(root, "run", "--all")
        _cartage(root, "reconcile", "--all")
        _cartage(root, "report", "--all", "-o", str(root / _REPORT))
    say(f"\nmock-sap has stopped. The report is {(root / _REPORT).resolve()}")


@contextmanager
def _mock_sap() -> Iterator[str]:
    """Yields the address of a mock on a free port."""
    with make_server(Config(host="127.0.0.1", port=0, quiet=True)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _cartage(root: Path, *arguments: str) -> None:
    """A command that fails ends the demo, with its exit code."""
    say(f"\n$ cartage {' '.join(arguments)}", bold=True)
    try:
        cartage.main(["-C", str(root), *arguments])
    except SystemExit as ended:
        if ended.code:
            raise


if __name__ == "__main__":
    main()
