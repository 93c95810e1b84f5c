"""The `mapping` and `constants` of a draft. What is no match, or is required and missing, is a comment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cartage_core.contracts.targets import Need, TargetField
from cartage_core.pipelines.draft.lines import Line, entry, flow, indented
from cartage_core.pipelines.draft.matching import Match
from cartage_core.pipelines.draft.parsing import is_left_unparsed
from cartage_core.pipelines.profile.columns import ColumnProfile

_ALTERNATIVES = 4


def mapping_lines(matches: Mapping[str, Match], columns: Mapping[str, ColumnProfile]) -> list[Line]:
    lines = []
    for name, match in sorted(matches.items(), key=lambda pair: (not pair[1].fields, not pair[1].maybe)):
        if paths := [one.path for one in match.fields]:
            lines += entry(name, flow(paths) if paths[1:] else paths[0])
            continue
        task = (
            f"not mapped; {match.why_not} {_either(match.maybe)}"
            if match.maybe
            else "not mapped; no field has this name"
        )
        if is_left_unparsed(columns[name]):
            task += ". For a number or date field, also take the # from its lines under transforms"
        lines += entry(name, match.maybe[0].path if match.maybe else "", task=task, is_comment=True)
    has_any = any(match.fields for match in matches.values())
    task = "" if has_any else "map at least one column; until then the pipeline is not valid"
    return [Line("mapping:", task=task), *indented(lines)]


def constant_lines(unmet: Sequence[Need]) -> list[Line]:
    lines = [Line(f"{need.one_of[0].path}: {flow(need.value)}") for need in unmet if need.value]
    for need in (need for need in unmet if not need.value):
        others = f"or else {_either(need.one_of[1:])}" if need.one_of[1:] else ""
        task = ", ".join(filter(None, ["required", others])) + (f" ({need.note})" if need.note else "")
        lines.append(Line(f"{need.one_of[0].path}:", task=task, is_comment=True))
    return [Line("constants:"), *indented(lines)] if lines else []


def read_back_lines(matches: Mapping[str, Match], identities: Sequence[Sequence[str]], connection: str) -> list[Line]:
    """For an object whose own key is mapped: its main table, with the mapped fields that this has."""
    mapped = [(name, one) for name, match in matches.items() for one in match.fields if one.table_fields]
    for name, key in ((name, one) for name, one in mapped if (one.path,) in identities):
        table, _, column = key.table_fields[0].partition("-")
        stored = {other: one.table_fields[0].partition("-") for other, one in mapped if other != name}
        compared = {other: field for other, (its_table, _, field) in stored.items() if its_table == table}
        source = {"connection": connection, "table": table, "fields": [column, *compared.values()]}
        settings = {"source": source, "match": {name: column}, **({"compare": compared} if compared else {})}
        return [
            Line(
                "read_back:",
                f"with this, 'cartage reconcile' compares with {table}; a mock needs a url",
                is_comment=True,
            ),
            *(Line(f"  {setting}: {flow(value)}", is_comment=True) for setting, value in settings.items()),
        ]
    return []


def _either(fields: Sequence[TargetField]) -> str:
    more = ["..."] if len(fields) > _ALTERNATIVES else []
    return " or ".join([*(one.path for one in fields[:_ALTERNATIVES]), *more])
