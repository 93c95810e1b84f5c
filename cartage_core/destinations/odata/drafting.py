"""An entity set's metadata, as a target for which `cartage new` can draft a mapping."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from cartage_core.contracts.targets import Kind, Need, Target, TargetField
from cartage_core.errors import CartageError
from cartage_core.odata.metadata import Link, Metadata, Property, StructuredType
from cartage_core.odata.values import is_supported, misfit
from cartage_core.sap.description import table_fields_by_label

_KINDS: dict[str, Kind] = {"Time": "time", "TimeOfDay": "time"}
_KINDS.update(dict.fromkeys(["Date", "DateTime", "DateTimeOffset"], "date"))
_KINDS.update(dict.fromkeys(["Decimal", "Double", "Single", "Byte", "SByte", "Int16", "Int32", "Int64"], "number"))
_NUMBERED = "unless the system numbers it"


def target_of(metadata: Metadata, name: str) -> Target:
    """The entity's own properties, and those that are one navigation away."""
    entity_set = metadata.entity_set(name)
    if not entity_set.creatable:
        hint = f"Name one of: {', '.join(one.name for one in metadata.sets.values() if one.creatable)}."
        raise CartageError(f"nothing can be created in {name}", hint, code="invalid_option")
    root, stored_in = entity_set.type, table_fields_by_label()
    fields, needs = [], []
    for link, prop in _creatable(root, entity_set.not_creatable):
        way = "" if link is None else f"{link.name}[]." if link.many else f"{link.name}."
        field = TargetField(
            path=way + prop.name,
            name=prop.name,
            part=link.name if link else "",
            kind=_KINDS.get(prop.type, "text"),
            misfit=partial(misfit, prop, metadata.version),
            labels=prop.labels,
            reminds_of=tuple(one for label in (prop.name, *prop.labels) for one in stored_in(label)),
            is_of_item=link is not None and link.many,
        )
        fields.append(field)
        is_key = prop.name in (link.target if link else root).keys
        if prop.required or is_key:
            needs.append(Need((field,), link.name if link else None, note=_NUMBERED if is_key else ""))
    return Target(name, fields, needs, [root.keys])


def _creatable(root: StructuredType, barred: frozenset[str]) -> Iterator[tuple[Link | None, Property]]:
    """Not the keys that a row has from its parent."""
    for link in [None, *root.links.values()]:
        kind = link.target if link else root
        for prop in kind.properties.values():
            if link is None:
                is_barred = prop.name in barred
            else:
                is_inherited = prop.name in root.keys and not link.is_complex
                is_barred = is_inherited or (
                    bool(kind.sets) and all(prop.name in one.not_creatable for one in kind.sets)
                )
            if prop.creatable and is_supported(prop) and not is_barred:
                yield link, prop
