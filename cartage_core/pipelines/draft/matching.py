"""Which field of a target each column is, as far as its name tells."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache

from cartage_core.contracts.targets import Need, Target, TargetField

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_NEAR, _SUGGESTIONS = 0.8, 3


@dataclass
class Match:
    """A column is mapped to `fields`. Without any, `maybe` are suggestions, and `why_not` introduces them."""

    fields: list[TargetField] = field(default_factory=list)
    maybe: list[TargetField] = field(default_factory=list)
    why_not: str = ""


def match_columns(names: Sequence[str], target: Target, fits: Callable[[str, TargetField], bool]) -> dict[str, Match]:
    """Only a name that means one field, and that no other column lays claim to, is a match.

    `fits` says whether all of a column's values fit a field.
    """
    matches, claims = dict[str, Match](), defaultdict[TargetField, list[str]](list)
    for name in names:
        found = _named(name, target.fields)
        if len(found) > 1 and any(set(found) <= set(need.one_of) for need in target.needs):
            found = [one for one in found if fits(name, one)][:1] or found  # such as a language, as E or as EN
        if len(found) == 1:
            claims[found[0]].append(name)
        matches[name] = Match(maybe=found, why_not="it may be" if found else "")
    for claimed, columns in claims.items():
        for name in columns:
            is_alone = len(columns) == 1
            matches[name] = Match([claimed]) if is_alone else Match([], [claimed], "another column also has a name of")
    _share_keys(matches, target)
    free = [one for one in target.fields if one not in claims]
    needed = {need.one_of[0] for need in unmet_needs(matches, target)}
    for name in (name for name, match in matches.items() if not match.fields and not match.maybe):
        matches[name] = Match([], _near(name, free, needed), "its name is only similar to")
    return matches


def unmet_needs(matches: dict[str, Match], target: Target) -> list[Need]:
    filled = {one for match in matches.values() for one in match.fields}
    parts = {None, *(one.part for one in filled)}
    unmet = [need for need in target.needs if need.part in parts and filled.isdisjoint(need.one_of)]
    fixed = {need.one_of[0] for need in unmet if need.value}
    return [need for need in unmet if need.value or fixed.isdisjoint(need.one_of)]


def is_table_field(name: str, table_field: str) -> bool:
    """Whether a column is called `MARA-MATNR` or `MATNR`."""
    return _key(name) in (_key(table_field), _key(table_field.rpartition("-")[2]))


def _named(name: str, fields: Sequence[TargetField]) -> list[TargetField]:
    """The fields that it names best. A property of the entity itself comes before one of its parts."""

    def among(names: Iterable[str]) -> bool:
        return bool(_key(name)) and _key(name) in map(_key, names)

    in_full = [one for one in fields if one.part and among([one.path, *one.table_fields])]
    by_name = _outermost([one for one in fields if among([one.name])])
    by_label = _outermost([one for one in fields if among(_other_names(one))])
    if in_full or not by_name:
        return in_full or by_label
    if len(by_name) == 1 and (by_name[0] not in by_label or not by_name[0].part):
        return by_name
    return by_label if not set(by_label).isdisjoint(by_name) else [*by_name, *by_label]


def _outermost(fields: list[TargetField]) -> list[TargetField]:
    return [one for one in fields if not one.part] or fields


def _share_keys(matches: dict[str, Match], target: Target) -> None:
    """A part that needs a key which another part has, as a storage location needs its plant, gets that column too."""
    for wanted in (need.one_of[0] for need in unmet_needs(matches, target) if need.one_of[0].is_row_key):
        for match in matches.values():
            if any(one.is_row_key and one.name == wanted.name for one in match.fields):
                match.fields.append(wanted)
                break


def _near(name: str, fields: Sequence[TargetField], needed: set[TargetField]) -> list[TargetField]:
    """Those that are required and missing come first."""

    def nearness(one: TargetField) -> float:
        if any(is_table_field(name, other) for other in one.reminds_of):
            return 1
        return max(_likeness(name, other) for other in (one.name, *_other_names(one)))

    ranked = sorted(((nearness(one), one) for one in fields), key=lambda pair: (pair[1] not in needed, -pair[0]))
    return [one for score, one in ranked if score >= _NEAR][:_SUGGESTIONS]


def _likeness(one: str, other: str) -> float:
    """Names are near if they are spelt alike, or if one has all words of the other, in any order."""
    shorter, longer = sorted([one, other], key=lambda name: len(_key(name)))
    short, long = _key(shorter), _key(longer)
    matcher = SequenceMatcher(None, short, long)
    if len(short) > 3 and all(_key(word) in long for word in shorter.split()):
        return _NEAR + (1 - _NEAR) * len(short) / len(long)
    return matcher.ratio() if short and matcher.real_quick_ratio() >= _NEAR and matcher.quick_ratio() >= _NEAR else 0


def _other_names(one: TargetField) -> list[str]:
    return [*one.labels, *(name.rpartition("-")[2] for name in one.table_fields)]


@lru_cache(maxsize=20_000)
def _key(name: str) -> str:
    """What is left of a name without its case, blanks and punctuation. `Größe` is `Groesse`.

    A sign of a unit stays, since `Discount %` is not `Discount`.
    """
    text = unicodedata.normalize("NFKC", name).casefold().translate(_UMLAUTS)
    return re.sub(r"[^\w%‰€$£¥#]|_", "", text)
