"""`cartage sap check`: a read-only test that what we send arrives, and that the descriptions are right."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial

from cartage_core.contracts.calls import CallFailed
from cartage_core.sap.description import Description
from cartage_core.sap.interface import read_interface
from cartage_core.sap.transports.session import COMMIT, SapSession
from cartage_core.sap.values import PACKED, TEXT, FieldType

ECHO_TEXT = "STFC_CONNECTION"
ECHO_STRUCTURE = "STFC_STRUCTURE"

_TEXT = "Größe 12 € – 東京"
_STRUCTURE = {"RFCCHAR4": "Aä 1", "RFCINT4": -2147483647, "RFCFLOAT": -1.5, "RFCDATE": "20261231", "RFCTIME": "235901"}


def check_system(connect: Callable[[], SapSession], bapis: Iterable[Description]) -> Iterator[tuple[str, list[str]]]:
    """Each thing that was checked, and what is wrong with it, if anything.

    No BAPI is called, not even as a test run. A failed logon is raised, since nothing else can be checked.
    """
    checks: dict[str, Callable[[SapSession], Iterable[str]]] = {
        "text comes back unchanged": _echo_text,
        "numbers, dates and times come back unchanged": _echo_structure,
        f"{COMMIT} can wait for the update": _check_commit,
        **{f"{bapi.function} matches its description": partial(_differences, bapi) for bapi in bapis},
    }
    with closing(connect()) as session:
        yield f"reached {session.peer}", []
    for subject, check in checks.items():
        with closing(connect()) as session:
            try:
                problems = list(check(session))
            except CallFailed as failure:
                problems = [failure.message]
        yield subject, problems


def _echo_text(session: SapSession) -> Iterator[str]:
    echo = str(session.call(ECHO_TEXT, {"REQUTEXT": _TEXT}).get("ECHOTEXT", "")).rstrip()
    if echo != _TEXT:
        yield f"sent '{_TEXT}', got '{echo}'"


def _echo_structure(session: SapSession) -> Iterator[str]:
    echo = session.call(ECHO_STRUCTURE, {"IMPORTSTRUCT": _STRUCTURE}).get("ECHOSTRUCT") or {}
    for name, sent in _STRUCTURE.items():
        if echo.get(name) != sent:
            yield f"{name}: sent '{sent}', got '{echo.get(name, '')}'"


def _check_commit(session: SapSession) -> Iterator[str]:
    if "WAIT" not in read_interface(session, COMMIT).kinds:
        yield "it has no parameter WAIT"


def _differences(bapi: Description, session: SapSession) -> Iterator[str]:
    live = read_interface(session, bapi.function)
    for name in bapi.created:
        if name not in live.exports and name not in live.kinds:
            yield f"the system has no export {name}"
    for name, parameter in bapi.parameters.items():
        if live.kinds.get(name) != parameter.kind:
            yield f"the system has no {parameter.kind} {name}"
    for name, field, described in bapi.every_field():
        path, actual = f"{name}.{field}".rstrip("."), live.layout.get(name, {}).get(field)
        if actual is None and live.kinds.get(name) == bapi.parameters[name].kind:
            yield f"the system has no field {path}"
        elif actual and _essence(actual) != _essence(described):
            yield f"{path} is described as {described}, and is {actual}"


def _essence(kind: FieldType) -> tuple[object, ...]:
    """UNIT and CHAR, or QUAN and DEC, take the same values."""
    family = next((family for family in (TEXT, PACKED) if kind.name in family), kind.name)
    return family, kind.length, kind.decimals, kind.exit
