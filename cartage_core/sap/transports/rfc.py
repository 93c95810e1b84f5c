"""A session with a real system, through any provider of `pyrfc`, else saprfclib.

Values are checked once more here, against that system's own field types.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from importlib.util import find_spec
from inspect import signature
from typing import Any

from cartage_core.contracts.calls import CallFailed, How
from cartage_core.contracts.values import Misfit
from cartage_core.errors import CartageError, suggest
from cartage_core.sap.description import Description
from cartage_core.sap.interface import FieldLayout, read_interface, sized
from cartage_core.sap.transports.route import through_router
from cartage_core.sap.transports.session import SapSession
from cartage_core.sap.values import INTEGERS, PACKED, TEXT, FieldType, formatter

_NOT_ALLOWED = ("RFC_NO_AUTHORITY", "FU_NOT_FOUND", "CALL_FUNCTION_NOT_FOUND", "CALL_FUNCTION_NOT_REMOTE")
_DESCRIBE = "Run 'cartage sap check' to list the differences, and 'cartage sap describe' to take over the system's."
_INSTALL = (
    "On Python 3.12 or newer, install this project with its rfc extra: pip install '.[rfc]' in the clone.\n"
    "Or install SAP's NW RFC SDK and a package that provides 'pyrfc'."
)
# The SDK's numbers for types, which saprfclib shares.
_RFCTYPES = {0: "CHAR", 1: "DATS", 2: "DEC", 3: "TIMS", 4: "RAW", 6: "NUMC", 7: "FLTP", 29: "STRG"}
_RFCTYPES |= {8: "INT4", 9: "INT2", 10: "INT1", 31: "INT8"}
_INITIAL = {"DATS": "00000000", "TIMS": "000000"}


class RfcLibrary:
    """An RFC library: how it connects, what it raises, and how it knows a function's fields."""

    name: str
    connect: Callable[[], Any]
    lost: tuple[type[Exception], ...]
    raised: tuple[type[Exception], ...]  # certain to be one of the function's own exceptions
    dumped: tuple[type[Exception], ...]

    def layout(self, connection: Any, session: SapSession, function: str) -> FieldLayout:
        """From the system's dictionary, since the providers of pyrfc disagree on get_function_description."""
        return read_interface(session, function).layout

    def prepare(self, row: dict[str, Any], types: dict[str, FieldType]) -> dict[str, Any]:
        """Make up for what the library would get wrong in a row."""
        return row


class RfcSession:
    """A logon to a real system, through one of the RFC libraries."""

    isolated = True

    def __init__(
        self, library: RfcLibrary, peer: str, bapis: Iterable[Description], warn: Callable[[str], None]
    ) -> None:
        self.peer = f"{peer} through {library.name}"
        self._library, self._warn = library, warn
        self._bapis = {name: bapi for bapi in bapis for name in (bapi.function, bapi.check_function)}
        self._layouts: dict[str, FieldLayout] = {}
        try:
            self._connection = library.connect()
        except Exception as error:
            problem = f"cannot log on to {self.peer}: {_said(error)}"
            hint = "Check the connection's settings, the password, and the route to the system's gateway."
            raise CallFailed(problem, hint, how="unsent", code="unreachable") from error

    def call(self, function: str, params: dict[str, Any]) -> dict[str, Any]:
        if function in self._bapis:
            layout = self._layout(function)
            params = {name: self._parameter(name, value, layout.get(name, {})) for name, value in params.items()}
        try:
            return dict(self._connection.call(function, **{k: v for k, v in params.items() if v is not None}))
        except Exception as error:
            raise self._failure(function, error) from error

    def close(self) -> None:
        with suppress(Exception):
            self._connection.close()

    def _layout(self, function: str) -> FieldLayout:
        """Read before the function's first call: a failed look-up could end a unit of work that had begun."""
        if function not in self._layouts:
            try:
                self._layouts[function] = self._library.layout(self._connection, self, function)
            except CallFailed as failure:
                if failure.how == "lost":
                    raise CallFailed(failure.message, how="unsent") from failure
                self._warn(f"Values are checked against the description only: {failure.message}")
                self._layouts[function] = {name: one.types for name, one in self._bapis[function].parameters.items()}
            except Exception as error:
                raise CallFailed(f"cannot read the interface of {function}: {_said(error)}", how="unsent") from error
        return self._layouts[function]

    def _parameter(self, name: str, value: Any, types: dict[str, FieldType]) -> Any:
        if isinstance(value, list):
            return [self._row(name, row, types) for row in value]
        return self._row(name, value, types) if isinstance(value, dict) else self._row(name, {"": value}, types).get("")

    def _row(self, parameter: str, row: dict[str, str], types: dict[str, FieldType]) -> dict[str, Any]:
        """An initial value is left out unless it is text: that is how RFC says it."""
        native = {}
        for field, text in row.items():
            path = f"{parameter}.{field}".rstrip(".")
            if (kind := types.get(field)) is None:
                raise CallFailed(f"{self.peer} has no {path}", _DESCRIBE, how="unsent")
            try:
                if kind.name in TEXT or (text and (kind.name, text) != ("DATS", "00000000")):
                    native[field] = _native(kind, formatter(kind)(text))
            except Misfit as limit:
                raise CallFailed(f"'{text}' {limit} ({path} in this system)", how="refused") from None
        return self._library.prepare(native, types)

    def _failure(self, function: str, error: Exception) -> CallFailed:
        key, problem = getattr(error, "key", None), f"{function}: {_said(error)}"
        if any(name in problem for name in _NOT_ALLOWED):
            # If SAP names another function, this one had already begun.
            how: How = "unsent" if function in _said(error) else "unknown"
            return CallFailed(problem, "The function must be remote-enabled, and the user needs S_RFC for it.", how=how)
        is_described = function in self._bapis and key in self._bapis[function].exceptions
        if is_described or isinstance(error, self._library.raised):
            return CallFailed(problem, how="refused")
        if isinstance(error, self._library.dumped):
            return CallFailed(problem, "Transaction ST22 shows the short dump.", how="aborted")
        if isinstance(error, self._library.lost):
            return CallFailed(f"lost the connection to {self.peer}: {_said(error)}", how="lost")
        return CallFailed(problem)


def _native(kind: FieldType, text: str) -> Any:
    if kind.name in PACKED:
        return Decimal(text)
    if kind.name in INTEGERS:
        return int(text)
    if kind.name == "RAW":
        return bytes.fromhex(text).ljust(kind.length, b"\0")
    return float(text) if kind.name == "FLTP" else text


def _said(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def rfc_library(logon: dict[str, Any]) -> RfcLibrary:
    try:
        if _installed("pyrfc"):
            return _PyRfc(logon)
        if _installed("saprfclib"):
            return _SapRfcLib(logon)
    except (ImportError, AttributeError) as error:  # PyRFC without the SDK imports, and then lacks its names
        problem = f"the RFC library is installed, but cannot be loaded: {error}"
        raise CartageError(problem, _INSTALL, code="missing_library") from error
    problem = "'transport: rfc' needs an RFC library, and neither pyrfc nor saprfclib is installed"
    raise CartageError(problem, _INSTALL, code="missing_library")


def _installed(name: str) -> bool:
    return sys.modules[name] is not None if name in sys.modules else find_spec(name) is not None


class _PyRfc(RfcLibrary):
    name = "pyrfc"

    def __init__(self, logon: dict[str, Any]) -> None:
        import pyrfc

        texts = {name: value if name == "config" else str(value) for name, value in logon.items()}
        self.connect = partial(pyrfc.Connection, **texts)
        # After a broken connection it logs on again by itself, and reports that attempt's failure instead.
        self.lost = (pyrfc.CommunicationError, pyrfc.LogonError)
        self.raised = (pyrfc.ABAPApplicationError,)
        self.dumped = (pyrfc.ABAPRuntimeError,)


class _SapRfcLib(RfcLibrary):
    name = "saprfclib"

    def __init__(self, logon: dict[str, Any]) -> None:
        import saprfclib

        known = set(signature(saprfclib.connect).parameters) - {"trace"}  # which it takes as an object
        for name in logon:
            if name not in known:
                raise CartageError(f"saprfclib has no setting '{name}'", suggest(name, known), code="unknown_option")
        # Without strict_params it drops a parameter that it does not know, TESTRUN included, and calls anyway.
        arguments = {"ashost": "", "sysnr": "00", **logon, "strict_params": True}
        arguments |= through_router(logon) if logon.get("saprouter") else {}
        self.connect = partial(saprfclib.connect, **arguments)
        self._describe = saprfclib.get_function_desc
        self.lost = (saprfclib.CommunicationError,)
        self.raised = ()  # its AbapApplicationError also stands for short dumps
        self.dumped = (saprfclib.AbapApplicationError, saprfclib.AbapSystemFailure)

    def layout(self, connection: Any, session: SapSession, function: str) -> FieldLayout:
        """The very sizes to which it would cut."""
        parameters = self._describe(connection, function).parameters
        return {
            one.name: _types({field.name: field for field in one.type_desc.fields} if one.type_desc else {"": one})
            for one in parameters
        }

    def prepare(self, row: dict[str, Any], types: dict[str, FieldType]) -> dict[str, Any]:
        """It sends an unset date as blanks, which ABAP does not take for initial, and overruns a field on an emoji."""
        for value in row.values():
            if isinstance(value, str) and value and max(value) > "\uffff":
                raise CallFailed(f"'{value}' holds a character that saprfclib cannot send", how="refused")
        return {name: _INITIAL[kind.name] for name, kind in types.items() if kind.name in _INITIAL} | row


def _types(fields: dict[str, Any]) -> dict[str, FieldType]:
    usable = {name: field for name, field in fields.items() if field.rfctype in _RFCTYPES}
    return {name: sized(_RFCTYPES[one.rfctype], one.uc_length, one.decimals) for name, one in usable.items()}
