"""What SAP will take without a word, and probably not as it was meant. All of this shows without data."""

from __future__ import annotations

from collections.abc import Iterator

from cartage_core.destinations.sap.targets import FieldPath, Targets
from cartage_core.sap.description import FOLDER, file_name


def cautions(targets: Targets) -> Iterator[str]:
    bapi, options = targets.bapi, targets.options
    places = {path: options.at("mapping", column) for column, path in targets.columns}
    places |= {path: options.at("constants", path.written) for path, value in targets.constants.items() if value}
    filled = {f"{path.parameter}.{path.name}".rstrip("."): place for path, place in places.items()}
    found = [
        (filled[rule.when] if rule.when else options.at("bapi"), rule.warn)
        for rule in bapi.expects
        if (rule.when is None or rule.when in filled) and filled.keys().isdisjoint(rule.one_of)
    ]
    if not bapi.messages:
        file = f"{FOLDER}/{file_name(bapi.function)}"
        found.append(
            (options.at("bapi"), f"{file} has no 'messages': a call that raises no exception counts as loaded")
        )
    for path, place in places.items():
        if path.type.name == "CURR":
            text = (
                f"{path} is a CURR amount, whose decimal point SAP moves by the currency: 100 is 10000 JPY and 10 KWD"
            )
            found.append((place, f"{text}. It is sent as it is"))
        if path.type.upper and (value := targets.constants.get(path, "")) != value.upper():
            found.append((place, lower_case("the constant", path)))
    return (f"{place}: {text}" if place else text for place, text in found)


def lower_case(what: str, path: FieldPath) -> str:
    return f"{what} has lower case, and {path} holds capitals. Unlike SAP's screens, RFC does not convert it"
