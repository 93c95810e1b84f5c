"""Where the steps take each field's values, as far as the YAML tells. A function of the user's is not looked into."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from cartage_core.config.project.steps import StepSpec
from cartage_core.errors import CartageError
from cartage_core.tables.detect.title_rows import folded

Link = tuple[Sequence[str], Sequence[str]]
"""It leads from any of its first names to all of its second."""


def made_by(spec: StepSpec) -> list[tuple[str, Sequence[str]]]:
    """Each field that the step writes under a name of its own, with the fields that go into it, in the order made."""
    if spec.lookup:
        return [(name, spec.lookup.field) for name in spec.lookup.results]
    if spec.derive:
        return [(name, _read_by(text)) for name, text in spec.derive.items()]
    return [(new, [old]) for old, new in (spec.rename or {}).items()]


def origins(specs: Sequence[StepSpec], names: Iterable[str]) -> list[str]:
    """The source's columns behind fields that leave the steps."""
    for spec in reversed(specs):
        made = made_by(spec)
        for together in [[one] for one in reversed(made)] if spec.derive else [made]:
            before = {folded(name): inputs for name, inputs in together}
            names = list(dict.fromkeys(origin for name in names for origin in before.get(folded(name), [name])))
    return list(names)


def withheld_fields(specs: Sequence[StepSpec]) -> set[str]:
    """Each anonymized field, each that is tied to one before it is anonymized, and each that is derived from these.

    The names are spelt as in the steps. The data may spell them in another case, or with spaces around them.
    """
    last = max((at for at, spec in enumerate(specs) if spec.anonymize), default=None)
    if last is None:
        return set()
    # A rename or a lookup tells either side from the other. A derived field does not give away all that went into it.
    earlier = [(spec, name, inputs) for spec in specs[:last] for name, inputs in made_by(spec)]
    ties: list[Link] = [([name], inputs) for _, name, inputs in earlier]
    ties += [(inputs, [name]) for spec, name, inputs in earlier if not spec.derive]
    clear = _reached({name for spec in specs for name in spec.anonymize or ()}, ties)
    derived = [(inputs, [name]) for spec in specs if spec.derive for name, inputs in made_by(spec)]
    onward = [(inputs, [name]) for spec in specs for name, inputs in made_by(spec)]
    copies = [(inputs, [name]) for spec in specs[last:] for name, inputs in made_by(spec)]
    known = set(map(folded, _reached(clear, copies)))
    first = {name for inputs, (name,) in derived if known.intersection(map(folded, inputs))}
    return clear | _reached(first, onward)


def withheld_in_tables(steps: Collection[Sequence[StepSpec]], links: Iterable[tuple[str, str]]) -> set[str]:
    """As `withheld_fields`, for the `steps` of several tables. Each of `links` is two fields that join tables.

    They have the same values, so both are withheld if one is, with all that the steps make of them.
    """
    withheld = {name for specs in steps for name in withheld_fields(specs)}
    if not withheld:
        return withheld
    joins: list[Link] = [(pair, pair) for pair in links]
    linked = set(map(folded, _reached(withheld, joins)))
    joined = {name for pair, _ in joins for name in pair if folded(name) in linked}
    onward = [(inputs, [name]) for specs in steps for spec in specs for name, inputs in made_by(spec)]
    return withheld | _reached(joined, onward)


def _reached(names: set[str], links: Collection[Link]) -> set[str]:
    """`names`, and all that links lead to from them."""
    while True:
        known = set(map(folded, names))
        found = {name for starts, ends in links if known.intersection(map(folded, starts)) for name in ends}
        if found <= names:
            return names
        names = names | found


def _read_by(expression: str) -> list[str]:
    """A reference that is not resolved yet counts as a constant. A mistake is left for the step to report."""
    from cartage_core.transforms.expressions.syntax import fields_read, parse_expression

    try:
        return fields_read(parse_expression(re.sub(r"\$\{[^}]*\}", "0", expression)))
    except CartageError:
        return []
