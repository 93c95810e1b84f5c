"""A SAProuter string, for a library that does not follow one by itself."""

from __future__ import annotations

import re
import socket
from typing import Any

from cartage_core.errors import CartageError

_HOP = r"/H/([^/]+)(?:/S/([^/]+))?(?:/[WP]/([^/]+))?"
_PORT = "3299"
_CONNECT_SECONDS = 30


def through_router(logon: dict[str, Any]) -> dict[str, Any]:
    """What saprfclib needs besides `logon` to take its route.

    It would connect to the application server itself, and send the route with its passwords there. It knows a
    password only as /P/, and neither a default port nor the /H/ with which SAP Logon ends a route.
    """
    route = str(logon["saprouter"])
    if not re.fullmatch(f"(?:{_HOP})+(?:/H/?)?", route):
        hint = "Write it like /H/router.example.com/S/3299, with /W/password if it has one."
        raise CartageError("'saprouter' is not a route", hint, code="invalid_option")
    for name in ("mshost", "snc_lib", "wshost", "proxy_type"):
        if logon.get(name):
            hint = f"Remove '{name}' and name an application server, or use a provider of pyrfc."
            raise CartageError(f"saprfclib cannot take 'saprouter' together with '{name}'", hint, code="invalid_option")
    hops = [(host, port or _PORT, password) for host, port, password in re.findall(_HOP, route)]
    first, seconds = (hops[0][0], hops[0][1]), logon.get("connect_timeout", _CONNECT_SECONDS)
    return {
        "saprouter": "".join(f"/H/{host}/S/{port}{password and '/P/'}{password}" for host, port, password in hops),
        "socket_factory": lambda host, port: socket.create_connection(first, seconds),
    }
