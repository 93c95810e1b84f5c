"""Which transport a connection's settings mean."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from cartage_core.destinations.sap.description import Description
from cartage_core.destinations.sap.options import SapSettings
from cartage_core.destinations.sap.transports.session import Session


def connector(settings: SapSettings, bapis: Iterable[Description]) -> Callable[[], Session]:
    """What opens a session. `bapis` are the functions that will be called."""
    if settings.url:
        from cartage_core.destinations.sap.transports.http import HttpSession

        return partial(HttpSession, settings.url, settings.timeout)
    from cartage_core.destinations.sap.mock.simulator import SimulatedSession, Simulator

    return partial(SimulatedSession, Simulator(bapis))
