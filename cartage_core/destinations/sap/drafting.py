"""A BAPI's description, as a target for which `cartage new` can draft a mapping."""

from __future__ import annotations

import re
from functools import partial

from cartage_core.contracts.targets import Kind, Need, Target, TargetField
from cartage_core.sap.description import TABLE_FIELD, Description
from cartage_core.sap.values import INTEGERS, PACKED, FieldType, formatter, misfit

_KINDS: dict[str, Kind] = {"DATS": "date", "TIMS": "time"}
_KINDS.update(dict.fromkeys([*PACKED, *INTEGERS, "FLTP"], "number"))


def target_of(bapi: Description) -> Target:
    """Without the X parameters and the test run, which are filled for the user."""
    fields = {
        f"{name}.{field}".rstrip("."): _field(bapi, name, field, kind)
        for name, field, kind in bapi.every_field()
        if not bapi.parameters[name].flags_for and name != bapi.test_run
    }
    needs = [
        Need(one_of, rule.with_, rule.value, rule.note or "")
        for rule in bapi.needs
        if (one_of := tuple(fields[name] for name in rule.one_of if name in fields))
    ]
    identities: list[tuple[str, ...]] = [(fields[name].path,) for name in bapi.object_key if name in fields]
    return Target(bapi.function, list(fields.values()), needs, [*identities, *bapi.numbered_by])


def _field(bapi: Description, name: str, field: str, kind: FieldType) -> TargetField:
    parameter = bapi.parameters[name]
    known = bapi.known_as.get(f"{name}.{field}".rstrip("."), ())
    keys = {key for other in bapi.parameters.values() if other.flags_for == name for key in other.fields}
    return TargetField(
        path={"scalar": name, "structure": f"{name}.{field}", "table": f"{name}[].{field}"}[parameter.kind],
        name=field or name,
        part=name,
        kind=_KINDS.get(kind.name, "text"),
        misfit=partial(misfit, formatter(kind)),
        labels=tuple(one for one in known if not re.fullmatch(TABLE_FIELD, one)),
        table_fields=tuple(one for one in known if re.fullmatch(TABLE_FIELD, one)),
        is_of_item=parameter.items,
        is_row_key=field in (*keys, *parameter.row_key),
    )
