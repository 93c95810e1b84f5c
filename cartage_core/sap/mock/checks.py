"""The mock's verdict on the parameters of a call, and the customizing that it goes by."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from cartage_core.contracts.values import Misfit
from cartage_core.sap.description import Description
from cartage_core.sap.replies import Message
from cartage_core.sap.values import TEXT, FieldType, Formatter, formatter


@dataclasses.dataclass(frozen=True)
class Customizing:
    """What the simulated system demands of one function, and allows. A real system has its own.

    Each entry of `required` is a parameter, then fields of which one must be filled, in every row of a table.
    Those of `to_create` are not required to change an object that exists.
    """

    required: tuple[tuple[str, ...], ...] = ()
    to_create: tuple[tuple[str, ...], ...] = ()
    object: str = ""  # for functions that change the same objects
    allowed: Mapping[tuple[str, str], tuple[str, ...]] = dataclasses.field(default_factory=dict)
    balanced: tuple[str, str] | None = None  # a table, and the amount that must add up to zero in each currency
    first_number: int = 1


MATERIAL_TYPES = ("FERT", "HALB", "HAWA", "ROH")
UNITS = {"EA": "EA", "KG": "KGM", "L": "LTR", "M": "MTR", "PC": "PCE", "ST": "PCE"}
"""With their ISO codes. RFC takes internal codes, where a piece is ST. An English screen shows that as PC."""

_MATERIALS = Customizing(
    required=(("HEADDATA", "MATERIAL", "MATERIAL_LONG"),),
    to_create=(("HEADDATA", "IND_SECTOR"), ("HEADDATA", "MATL_TYPE"), ("CLIENTDATA", "BASE_UOM", "BASE_UOM_ISO")),
    object="material",
    allowed={
        ("HEADDATA", "IND_SECTOR"): ("A", "C", "M", "P"),
        ("HEADDATA", "MATL_TYPE"): MATERIAL_TYPES,
        ("HEADDATA", "BASIC_VIEW"): ("X",),
        ("CLIENTDATA", "BASE_UOM"): tuple(UNITS),
    },
)

CUSTOMIZING = {
    "BAPI_MATERIAL_SAVEDATA": _MATERIALS,
    "BAPI_MATERIAL_SAVEREPLICA": _MATERIALS,
    "BAPI_SALESORDER_CREATEFROMDAT2": Customizing(
        required=(
            ("ORDER_HEADER_IN", "DOC_TYPE"),
            ("ORDER_PARTNERS", "PARTN_NUMB"),
            ("ORDER_ITEMS_IN", "MATERIAL", "MATERIAL_LONG"),
        ),
        first_number=10_001,
    ),
    "BAPI_PO_CREATE1": Customizing(
        required=(("POHEADER", "VENDOR", "SUPPL_PLNT"), ("POITEM", "MATERIAL", "MATERIAL_LONG", "SHORT_TEXT")),
        first_number=4_500_000_001,
    ),
    "BAPI_ACC_DOCUMENT_POST": Customizing(
        required=(("DOCUMENTHEADER", "COMP_CODE"), ("CURRENCYAMOUNT", "AMT_DOCCUR")),
        balanced=("CURRENCYAMOUNT", "AMT_DOCCUR"),
        first_number=100_000_001,
    ),
    "BAPI_GOODSMVT_CREATE": Customizing(
        required=(("GOODSMVT_CODE", "GM_CODE"), ("GOODSMVT_ITEM", "MOVE_TYPE")),
        allowed={("GOODSMVT_CODE", "GM_CODE"): ("01", "02", "03", "04", "05", "06", "07")},
        first_number=4_900_000_001,
    ),
}


_SHAPES: dict[str, Any] = {"scalar": str | int | float, "structure": dict, "table": list}


def message(kind: str, number: str, text: str, parameter: str = "", field: str = "", row: int = 0) -> Message:
    place = {"PARAMETER": parameter, "FIELD": field, "ROW": row}
    return {"TYPE": kind, "ID": "M3", "NUMBER": number, "MESSAGE": text, **place}


def _strict(kind: FieldType) -> Formatter:
    """SAP converts nothing, so a date or time must already be in its internal format."""
    format = formatter(kind)

    def unchanged(value: Any) -> str:
        if format(value) != value:
            raise Misfit("is not in SAP's internal format")
        return str(value)

    return unchanged if kind.name in ("DATS", "TIMS") else format


class ParameterChecks:
    """The checks that the mock makes on each call of one function."""

    def __init__(self, bapi: Description) -> None:
        self.bapi = bapi
        self.rules = CUSTOMIZING.get(bapi.function, Customizing())
        self._kinds = {name: parameter.kind for name, parameter in bapi.parameters.items()}
        self._unchecked = {name for name, parameter in bapi.parameters.items() if parameter.flags_for}
        self._required = [(name, fields) for name, *fields in self.rules.required if name in self._kinds]
        self._to_create = [(name, fields) for name, *fields in self.rules.to_create if name in self._kinds]
        # Per field: its formatter, the length up to which text needs no closer look, and the allowed values.
        self._fields: dict[str, dict[str, tuple[Formatter, int, tuple[str, ...]]]] = {name: {} for name in self._kinds}
        for name, field, kind in bapi.every_field():
            short = kind.length if kind.name in TEXT else 0
            self._fields[name][field] = (_strict(kind), short, self.rules.allowed.get((name, field), ()))

    def errors(self, params: dict[str, Any], exists: Callable[[], bool]) -> list[Message]:
        errors: list[Message] = []
        for name, value in params.items():
            kind = self._kinds.get(name)
            if kind is None:
                errors.append(message("E", "101", f"Parameter {name} is unknown", name))
            elif not isinstance(value, _SHAPES[kind]) or (kind == "table" and any(type(r) is not dict for r in value)):
                errors.append(message("E", "106", f"Parameter {name} must be a {kind}", name))
            elif name in self._unchecked:
                continue
            elif kind == "table":
                for number, row in enumerate(value, 1):
                    self._check_row(errors, name, row, number)
            else:
                self._check_row(errors, name, {"": value} if kind == "scalar" else value, 0)
        is_shapeless = any(error["NUMBER"] == "106" for error in errors)
        errors.extend(self._missing(self._required, params))
        if (lacking := list(self._missing(self._to_create, params))) and (is_shapeless or not exists()):
            errors += lacking
        return errors or self._unbalanced(params)

    def _check_row(self, errors: list[Message], name: str, row: dict[str, Any], number: int) -> None:
        fields = self._fields[name]
        for field, value in row.items():
            if field not in fields:
                errors.append(message("E", "102", f"Field {name}-{field} is unknown", name, field, number))
                continue
            format, short, allowed = fields[field]
            try:
                if value and (type(value) is not str or len(value) > short):
                    format(value)
            except Misfit as limit:
                errors.append(message("E", "103", f"{name}-{field}: '{value}' {limit}", name, field, number))
                continue
            if allowed and value and value not in allowed:
                text = f"{name}-{field}: '{value}' is not allowed; use {', '.join(allowed)}"
                errors.append(message("E", "104", text, name, field, number))

    def _missing(self, required: list[tuple[str, list[str]]], params: dict[str, Any]) -> Iterator[Message]:
        for name, fields in required:
            value = params.get(name)
            if type(value) is dict and value.get(fields[0]):
                continue
            numbered = enumerate(value, 1) if isinstance(value, list) and value else [(0, value)]
            for number, row in numbered:
                if not (isinstance(row, dict) and any(map(row.get, fields))):
                    yield message("E", "105", f"{name}-{fields[0]} is required", name, fields[0], number)

    def _unbalanced(self, params: dict[str, Any]) -> list[Message]:
        if self.rules.balanced is None:
            return []
        name, field = self.rules.balanced
        balances: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
        for row in params.get(name, ()):
            currency = (row.get("CURR_TYPE") or "00", row.get("CURRENCY") or row.get("CURRENCY_ISO") or "")
            balances[currency] += Decimal(self._fields[name][field][0](row[field]))
        return [
            message("E", "107", f"The balance is '{one}', not zero", name, field) for one in balances.values() if one
        ]
