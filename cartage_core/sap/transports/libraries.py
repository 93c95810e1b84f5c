"""The two RFC libraries: any provider of `pyrfc`, else saprfclib."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from inspect import signature
from typing import Any

from cartage_core.contracts.calls import CallFailed
from cartage_core.errors import CartageError, suggest
from cartage_core.sap.field_types import FieldType
from cartage_core.sap.interface import FieldLayout, read_interface, sized
from cartage_core.sap.transports.rfc import RfcLibrary
from cartage_core.sap.transports.session import SapSession

_INSTALL = (
    "On Python 3.12 or newer, install this project with its rfc extra: pip install '.[rfc]' in the clone.\n"
    "Or install SAP's NW RFC SDK and a package that provides 'pyrfc'."
)
# The SDK's numbers for types, which saprfclib shares.
_RFCTYPES = {0: "CHAR", 1: "DATS", 2: "DEC", 3: "TIMS", 4: "RAW", 6: "NUMC", 7: "FLTP", 29: "STRG"}
_RFCTYPES |= {8: "INT4", 9: "INT2", 10: "INT1", 31: "INT8"}
_INITIAL = {"DATS": "00000000", "TIMS": "000000"}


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


class _PyRfc:
    name = "pyrfc"

    def __init__(self, logon: dict[str, Any]) -> None:
        import pyrfc

        texts = {name: value if name == "config" else str(value) for name, value in logon.items()}
        self.connect: Callable[[], Any] = partial(pyrfc.Connection, **texts)
        # After a broken connection it logs on again by itself, and reports that attempt's failure instead.
        self.lost: tuple[type[Exception], ...] = (pyrfc.CommunicationError, pyrfc.LogonError)
        self.raised: tuple[type[Exception], ...] = (pyrfc.ABAPApplicationError,)
        self.dumped: tuple[type[Exception], ...] = (pyrfc.ABAPRuntimeError,)

    def layout(self, connection: Any, session: SapSession, function: str) -> FieldLayout:
        """Its providers disagree on what get_function_description returns."""
        return read_interface(session, function).layout

    def prepare(self, row: dict[str, Any], types: dict[str, FieldType]) -> dict[str, Any]:
        return row


class _SapRfcLib:
    name = "saprfclib"

    def __init__(self, logon: dict[str, Any]) -> None:
        import saprfclib

        known = set(signature(saprfclib.connect).parameters) - {"trace"}  # which it takes as an object
        for name in logon:
            if name not in known:
                raise CartageError(f"saprfclib has no setting '{name}'", suggest(name, known), code="unknown_option")
        # Without strict_params it drops a parameter that it does not know, TESTRUN included, and calls anyway.
        arguments = {"ashost": "", "sysnr": "00", **logon, "strict_params": True}
        self.connect: Callable[[], Any] = partial(saprfclib.connect, **arguments)
        self._describe = saprfclib.get_function_desc
        self.lost: tuple[type[Exception], ...] = (saprfclib.CommunicationError,)
        self.raised: tuple[type[Exception], ...] = ()  # its AbapApplicationError also stands for short dumps
        self.dumped: tuple[type[Exception], ...] = (saprfclib.AbapApplicationError, saprfclib.AbapSystemFailure)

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
