"""From a connection's settings to open sessions."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from cartage_core.contracts.calls import CallFailed
from cartage_core.errors import located
from cartage_core.sap.description import Description
from cartage_core.sap.settings import SapSettings
from cartage_core.sap.transports.session import SapSession

Warn = Callable[[str], None]


class Connector:
    """What opens sessions with one system, in which `bapis` will be called. Making it touches no system.

    A mock in this process has the tables of the project at `root`.
    """

    def __init__(
        self,
        settings: SapSettings,
        bapis: Sequence[Description] = (),
        warn: Warn = lambda text: None,
        root: Path | None = None,
    ) -> None:
        self._open = _opener(settings, bapis, warn, root)
        self._lock = threading.Lock()
        self._refusal: CallFailed | None = None

    def __call__(self) -> SapSession:
        """One logon at a time and none after a refusal: parallel tries with a wrong password would lock the user."""
        with self._lock:
            if self._refusal:
                raise self._refusal
            try:
                return self._open()
            except CallFailed as failure:
                self._refusal = failure
                raise


def check_connection(settings: SapSettings) -> str:
    with closing(Connector(settings)()) as session:
        return f"reached {session.peer}"


def _opener(
    settings: SapSettings, bapis: Sequence[Description], warn: Warn, root: Path | None
) -> Callable[[], SapSession]:
    if settings.transport == "rfc":
        from cartage_core.sap.transports.rfc import RfcSession, rfc_library

        with located(settings.at("transport")):
            return partial(RfcSession, rfc_library(settings.logon), f"the SAP system {settings.system}", bapis, warn)
    if settings.url:
        from cartage_core.sap.transports.http import HttpSession

        return partial(HttpSession, settings.url, settings.timeout)
    from cartage_core.sap.mock.simulator import SimulatedSession, Simulator
    from cartage_core.sap.mock.tables import Tables

    return partial(SimulatedSession, Simulator(bapis, tables=Tables(root)))
