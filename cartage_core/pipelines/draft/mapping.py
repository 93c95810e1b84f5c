"""The `mapping` and `constants` of a draft. What is no match, or is required and missing, is a comment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cartage_core.contracts.targets import Need, TargetField
from cartage_core.pipelines.draft.lines import DraftLine, entry, flow, indented
from cartage_core.pipelines.draft.matching import Match
from cartage_core.pipelines.draft.parsing import is_left_unparsed
from cartage_core.pipelines.profile.columns import ColumnProfile

_ALTERNATIVES = 4


def mapping_lines(matches: Mapping[str, Match], columns: Mapping[str, ColumnProfile]) -> list[DraftLine]:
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
    return [DraftLine("mapping:", task=task), *indented(lines)]


def constant_lines(unmet: Sequence[Need], matches: Mapping[str, Match]) -> list[DraftLine]:
    lines = [DraftLine(f"{need.one_of[0].path}: {flow(need.value)}") for need in unmet if need.value]
    for need in (need for need in unmet if not need.value):
        others = f"or else {_either(need.one_of[1:])}" if need.one_of[1:] else ""
        task = ", ".join(filter(None, ["required", others])) + (f" ({need.note})" if need.note else "")
        if suggested := [name for name, match in matches.items() if match.maybe and match.maybe[0] in need.one_of]:
            task += f". Leave this out if you map {flow(suggested[0])} to it"
        lines.append(DraftLine(f"{need.one_of[0].path}:", task=task, is_comment=True))
    return [DraftLine("constants:"), *indented(lines)] if lines else []


def _either(fields: Sequence[TargetField]) -> str:
    more = ["..."] if len(fields) > _ALTERNATIVES else []
    return " or ".join([*(one.path for one in fields[:_ALTERNATIVES]), *more])
