"""The simulator as an RFC library sees a system, with typed values, and a fake `pyrfc` in front of it."""

import datetime as dt
from decimal import Decimal
from types import ModuleType
from typing import NamedTuple

from cartage_core.sap.description import load_descriptions
from cartage_core.sap.mock.simulator import Simulator
from cartage_core.sap.values import INTEGERS, PACKED, FieldType

LOGON = {"transport": "rfc", "ashost": "127.0.0.1", "sysnr": "00", "client": "010", "user": "U", "passwd": "s3cret-pw"}


class Parameter(NamedTuple):
    direction: str
    kind: str
    types: dict


def typed(text):
    return {name: FieldType.parse(kind) for name, _, kind in (one.partition(" ") for one in text.split(", "))}


def scalar(direction, kind):
    return Parameter(direction, "scalar", {"": FieldType.parse(kind)})


RET2 = typed("TYPE CHAR 1, ID CHAR 20, NUMBER NUMC 3, MESSAGE CHAR 220, PARAMETER CHAR 32, ROW INT4, FIELD CHAR 30")
RFCTEST = typed("RFCFLOAT FLTP, RFCINT4 INT4, RFCCHAR4 CHAR 4, RFCTIME TIMS, RFCDATE DATS")
PARAMS = typed(
    "PARAMCLASS CHAR 1, PARAMETER CHAR 30, TABNAME CHAR 30, FIELDNAME CHAR 30, EXID CHAR 1, POSITION INT4, "
    "OFFSET INT4, INTLENGTH INT4, DECIMALS INT4, DEFAULT CHAR 21, PARAMTEXT CHAR 79, OPTIONAL CHAR 1"
)
DFIES = typed(
    "TABNAME CHAR 30, FIELDNAME CHAR 30, LANGU LANG 1, POSITION NUMC 4, OFFSET NUMC 6, DOMNAME CHAR 30, "
    "ROLLNAME CHAR 30, CHECKTABLE CHAR 30, LENG NUMC 6, INTLEN NUMC 6, OUTPUTLEN NUMC 6, DECIMALS NUMC 6, "
    "DATATYPE CHAR 4, INTTYPE CHAR 1, CONVEXIT CHAR 5, KEYFLAG CHAR 1, LOWERCASE CHAR 1"
)
BASIS = {
    "BAPI_TRANSACTION_COMMIT": {"WAIT": scalar("I", "CHAR 1"), "RETURN": Parameter("E", "structure", RET2)},
    "BAPI_TRANSACTION_ROLLBACK": {"RETURN": Parameter("E", "structure", RET2)},
    "RFC_GET_FUNCTION_INTERFACE": {"FUNCNAME": scalar("I", "CHAR 30"), "PARAMS": Parameter("T", "table", PARAMS)},
    "DDIF_FIELDINFO_GET": {
        "TABNAME": scalar("I", "CHAR 30"),
        "ALL_TYPES": scalar("I", "CHAR 1"),
        "DFIES_TAB": Parameter("T", "table", DFIES),
    },
    "RFC_READ_TABLE": {
        "QUERY_TABLE": scalar("I", "CHAR 30"),
        "ROWSKIPS": scalar("I", "INT4"),
        "ROWCOUNT": scalar("I", "INT4"),
        "GET_SORTED": scalar("I", "CHAR 1"),
        "OPTIONS": Parameter("T", "table", typed("TEXT CHAR 72")),
        "FIELDS": Parameter("T", "table", typed("FIELDNAME CHAR 30, OFFSET NUMC 6, LENGTH NUMC 6")),
        "DATA": Parameter("T", "table", typed("WA CHAR 512")),
    },
    "STFC_CONNECTION": {"REQUTEXT": scalar("I", "CHAR 255"), "ECHOTEXT": scalar("E", "CHAR 255")},
    "STFC_STRUCTURE": {
        "IMPORTSTRUCT": Parameter("I", "structure", RFCTEST),
        "ECHOSTRUCT": Parameter("E", "structure", RFCTEST),
    },
}
EXIDS = {"NUMC": "N", "DATS": "D", "TIMS": "T", "FLTP": "F", "INT4": "I", **dict.fromkeys(PACKED, "P")}


def size(kind):
    """In bytes, on a Unicode system."""
    fixed = {"DATS": 16, "TIMS": 12, "FLTP": 8, "INT4": 4}
    return kind.length // 2 + 1 if kind.name in PACKED else fixed.get(kind.name, kind.length * 2)


class Trouble(Exception):
    """`drop`, `dump`, or the key of an ABAP exception."""


class System:
    """`trouble` maps a function to what its next calls meet: None, or a Trouble's name. A drop follows the call."""

    def __init__(self, root=None):
        self.committed, self.calls, self.trouble = [], [], {}
        described = load_descriptions(root)
        self._simulator = Simulator(described, self.committed.append)
        self.functions = BASIS | {bapi.function: self._interface(bapi) for bapi in described}
        self._tables = []

    def _interface(self, bapi):
        found = {
            name: Parameter("T" if one.kind == "table" else "I", one.kind, dict(one.types))
            for name, one in bapi.parameters.items()
        }
        shape = ("E", "structure") if "MATERIAL" in bapi.function else ("T", "table")
        found[bapi.messages[0]] = Parameter(*shape, RET2)
        return found | {name: scalar("E", "CHAR 20") for name in bapi.created}

    def call(self, session, function, params):
        trouble = next(self.trouble.get(function, iter([])), None)
        if trouble not in (None, "drop"):
            raise Trouble(trouble)
        answer = self._answer(session, function, params)
        if trouble:
            raise Trouble(trouble)
        return answer

    def _answer(self, session, function, params):
        if function == "RFC_GET_FUNCTION_INTERFACE":
            if params["FUNCNAME"] not in self.functions:
                raise Trouble("FU_NOT_FOUND")
            return {"PARAMS": [self._declared(*one) for one in self.functions[params["FUNCNAME"]].items()]}
        if function == "DDIF_FIELDINFO_GET" and params["TABNAME"].startswith("Z"):
            return {"DFIES_TAB": list(self._fields(self._tables[int(params["TABNAME"][1:])]))}
        self.calls.append((function, params))
        answer = self._simulator.call(session, function, params)
        if (returned := self.functions[function].get("RETURN")) and returned.kind == "structure":
            answer["RETURN"] = next(iter(answer["RETURN"]), {"TYPE": "", "NUMBER": "000"})
        return answer

    def _declared(self, name, parameter):
        self._tables.append(parameter.types)
        row = {"PARAMCLASS": parameter.direction, "PARAMETER": name, "TABNAME": f"Z{len(self._tables) - 1}"}
        if kind := parameter.types.get(""):
            exid = EXIDS.get(kind.name, "C")
            return row | {"FIELDNAME": "VALUE", "EXID": exid, "INTLENGTH": size(kind), "DECIMALS": kind.decimals}
        return row | {"FIELDNAME": "", "EXID": "u", "INTLENGTH": 0, "DECIMALS": 0}

    def _fields(self, types):
        offset = 0
        for position, (name, kind) in enumerate(types.items(), 1):
            numbers = {"POSITION": position, "OFFSET": offset, "INTLEN": size(kind), "DECIMALS": kind.decimals}
            numbers["LENG"] = kind.length or size(kind) // 2
            row = {"FIELDNAME": name or "VALUE", "DATATYPE": kind.name, "CONVEXIT": kind.exit or ""}
            row["LOWERCASE"] = "" if kind.upper else "X"
            yield row | {key: str(number) for key, number in numbers.items()}
            offset += size(kind)


def fake_pyrfc(system):
    """Follows PyRFC's source: strict about Python types, silent about text that is too long, and after a broken
    connection or a dump it logs on again by itself."""
    module = ModuleType("pyrfc")
    module.logons, module.open = [], set()
    for name in ["ABAPApplicationError", "ABAPRuntimeError", "CommunicationError", "LogonError"]:
        setattr(module, name, type(name, (Exception,), {}))

    def fill(value, types):
        if isinstance(value, list | dict):
            rows = [fill(row, types) for row in value] if isinstance(value, list) else None
            return rows if rows is not None else {name: fill(one, {"": types[name]}) for name, one in value.items()}
        kind = types[""]
        expected = (
            Decimal if kind.name in PACKED else int if kind.name in INTEGERS else {"FLTP": float}.get(kind.name, str)
        )
        if type(value) is not expected:
            raise TypeError(f"{expected} required, received {value!r}")
        if kind.name == "DATS" and value:
            dt.date.fromisoformat(value)
        return value[: kind.length] if kind.name == "CHAR" else value

    class Connection:
        def __init__(self, **logon):
            module.logons.append(logon)
            if logon["passwd"] != LOGON["passwd"]:
                raise module.LogonError("Name or password is incorrect (repeat logon)")
            self._session = object()
            module.open.add(self)

        def call(self, function, **params):
            filled = {name: fill(value, system.functions[function][name].types) for name, value in params.items()}
            try:
                return system.call(self._session, function, filled)
            except Trouble as trouble:
                ending = {"drop": module.CommunicationError, "dump": module.ABAPRuntimeError}
                ending["RFC_NO_AUTHORITY"] = module.ABAPRuntimeError
                if str(trouble) in ending:
                    self._session = object()
                raise ending.get(str(trouble), module.ABAPApplicationError)(f"{trouble} in {function}") from None

        def close(self):
            module.open.remove(self)

    module.Connection = Connection
    return module
