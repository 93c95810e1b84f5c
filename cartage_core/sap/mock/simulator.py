"""The simulated system: a unit of work per session, number ranges, test runs, and the read-only functions."""

from __future__ import annotations

import datetime as dt
import itertools
import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from cartage_core.sap.description import Description
from cartage_core.sap.interface import GET_FIELDS, GET_INTERFACE
from cartage_core.sap.mock.checks import ParameterChecks, message
from cartage_core.sap.mock.tables import Tables, length
from cartage_core.sap.replies import Message
from cartage_core.sap.system_check import ECHO_STRUCTURE, ECHO_TEXT
from cartage_core.sap.table_reader import READ_TABLE
from cartage_core.sap.transports.session import COMMIT, ROLLBACK, unless_raised
from cartage_core.sap.values import FLAG, FieldType


class PostedCall(NamedTuple):
    """A call that the simulator has accepted, and the key of what it made or changed."""

    function: str
    key: str
    params: dict[str, Any] | None  # kept only where someone will ask for them


class Simulator:
    """A simulated SAP system.

    It remembers only the keys of objects that can be changed. `on_commit` sees everything that is committed.
    """

    def __init__(
        self,
        bapis: Iterable[Description],
        on_commit: Callable[[PostedCall], None] | None = None,
        tables: Tables | None = None,
    ) -> None:
        self._bapis = {bapi.function: bapi for bapi in bapis}
        checks = [ParameterChecks(bapi) for bapi in self._bapis.values()]
        self._checks = {name: one for one in checks for name in (one.bapi.function, one.bapi.check_function) if name}
        self._numbers = {one.bapi.function: itertools.count(one.rules.first_number) for one in checks}
        kinds: dict[str, set[str]] = {}
        self._objects = {
            one.bapi.function: kinds.setdefault(one.rules.object or one.bapi.function, set()) for one in checks
        }
        self._pending: dict[Hashable, dict[tuple[str, str], list[PostedCall]]] = {}  # by session, then object
        self._dictionary = Dictionary(self._bapis.values(), tables or Tables())
        self._on_commit = on_commit
        self._lock = threading.Lock()

    def call(self, session: Hashable, function: str, params: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            if function in (COMMIT, ROLLBACK):
                pending = self._pending.pop(session, {})
                if function == COMMIT:
                    for posting in itertools.chain(*pending.values()):
                        self._commit(posting)
                return {"RETURN": []}
            if function in READ_ONLY:
                return self._dictionary.call(function, params) | {"RETURN": []}
            if function not in self._checks:
                return self.answer(function, [message("E", "100", f"Function {function} is unknown")])
            return self._run(session, function, params)

    def answer(self, function: str, messages: list[Message]) -> dict[str, Any]:
        """An answer of `function` that holds these messages, and no key."""
        if function not in self._checks:
            return {"RETURN": messages}
        bapi = self._checks[function].bapi
        return {**dict.fromkeys(bapi.created, ""), bapi.messages[0] if bapi.messages else "RETURN": messages}

    def _run(self, session: Hashable, function: str, params: dict[str, Any]) -> dict[str, Any]:
        checks = self._checks[function]
        bapi = checks.bapi
        keys: dict[str, str] = {}
        if not (messages := checks.errors(params, lambda: bapi.object_of(params) in self._objects[bapi.function])):
            if function != bapi.function or (bapi.test_run and params.get(bapi.test_run)):
                messages = [message("S", "802", "The test run found no error")]
            else:
                keys = self._draw_keys(bapi)
                key = "/".join(keys.values()) or bapi.object_of(params)
                messages = [self._post(session, bapi, PostedCall(function, key, params if self._on_commit else None))]
        return self.answer(function, messages) | keys

    def _draw_keys(self, bapi: Description) -> dict[str, str]:
        """As in SAP, a number that is rolled back is not given out again."""
        if not bapi.created:
            return {}
        number, year = f"{next(self._numbers[bapi.function]):010}", str(dt.date.today().year)
        return {name: year if name.endswith("YEAR") else number for name in bapi.created}

    def _post(self, session: Hashable, bapi: Description, posting: PostedCall) -> Message:
        pending = self._pending.setdefault(session, {})
        known = posting.key in self._objects[bapi.function] or posting[:2] in pending
        if bapi.commits_itself:
            self._commit(posting)
        else:
            pending.setdefault(posting[:2], []).append(posting)
        if known and posting.key:
            return message("S", "801", f"{posting.key} was changed")
        return message("S", "800", f"{posting.key or 'The document'} was created")

    def _commit(self, posting: PostedCall) -> None:
        if self._bapis[posting.function].updates:
            self._objects[posting.function].add(posting.key)
        if self._on_commit:
            self._on_commit(posting)


class SimulatedSession:
    """A session with a simulator in this process."""

    isolated = True
    peer = "the mock in this process"

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator

    def call(self, function: str, params: dict[str, Any]) -> dict[str, Any]:
        return unless_raised(function, self._simulator.call(self, function, params))

    def close(self) -> None:
        self.call(ROLLBACK, {})


READ_ONLY = (GET_INTERFACE, GET_FIELDS, ECHO_TEXT, ECHO_STRUCTURE, READ_TABLE)

_EXIDS = {"scalar": "C", "structure": "u", "table": "u"}
_KEY = FieldType("CHAR", 20)


class Dictionary:
    """The mock's ABAP Dictionary, made from the descriptions and the tables that it knows."""

    def __init__(self, bapis: Iterable[Description], tables: Tables) -> None:
        self._tables = tables
        self._types: dict[str, list[dict[str, Any]]] = {}
        self._functions = {bapi.function: self._parameters(bapi) for bapi in bapis}
        self._functions[COMMIT] = [self._declare("I", "WAIT", "scalar", {"": FLAG})]
        self._functions[READ_TABLE] = [self._declare("I", "GET_SORTED", "scalar", {"": FLAG})]

    def call(self, function: str, params: dict[str, Any]) -> dict[str, Any]:
        if function == GET_INTERFACE:
            return {"PARAMS": self._functions.get(str(params.get("FUNCNAME")), [])}
        if function == GET_FIELDS:
            name = str(params.get("TABNAME"))
            return {"DFIES_TAB": self._types[name] if name in self._types else _fields(*self._tables.types(name))}
        if function == READ_TABLE:
            return self._tables.read(params)
        if function == ECHO_TEXT:
            return {"ECHOTEXT": params.get("REQUTEXT", "")}
        return {"ECHOSTRUCT": params.get("IMPORTSTRUCT", {})}

    def _parameters(self, bapi: Description) -> list[dict[str, Any]]:
        rows = [
            self._declare("T" if one.kind == "table" else "I", name, one.kind, one.types)
            for name, one in bapi.parameters.items()
        ]
        rows += [self._declare("E", name, "scalar", {"": _KEY}) for name in bapi.created]
        rows += [self._declare("T", name, "table", {}) | {"TABNAME": "BAPIRET2"} for name in bapi.messages]
        return rows + [self._declare("X", name, "scalar", {}) for name in bapi.exceptions]

    def _declare(self, direction: str, name: str, kind: str, types: dict[str, FieldType]) -> dict[str, Any]:
        """Each parameter gets a dictionary type of its own. A scalar is the one field of such a type."""
        table = f"ZMOCK{len(self._types)}"
        self._types[table] = _fields({field or name: one for field, one in types.items()})
        field = name if kind == "scalar" else ""
        return {"PARAMCLASS": direction, "PARAMETER": name, "TABNAME": table, "FIELDNAME": field, "EXID": _EXIDS[kind]}


def _fields(types: Mapping[str, FieldType], keys: Collection[str] = ()) -> list[dict[str, Any]]:
    return [
        {
            "FIELDNAME": name,
            "DATATYPE": one.name,
            "LENG": f"{length(one):06}",
            "DECIMALS": f"{one.decimals:06}",
            "CONVEXIT": one.exit or "",
            "KEYFLAG": "X" if name in keys else "",
            "LOWERCASE": "" if one.upper else "X",
        }
        for name, one in types.items()
    ]
