"""`mapping` and `constants`, checked against the metadata and compiled into the templates of a document's rows."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cartage_core.config.yaml.blocks import Spelt, plain
from cartage_core.contracts.children import Children
from cartage_core.contracts.values import Misfit
from cartage_core.destinations.odata.options import ODataOptions
from cartage_core.errors import CartageError, Collector, located, suggest
from cartage_core.odata.metadata import Link, Metadata, Property, StructuredType
from cartage_core.odata.values import checked, is_supported

_STEP = re.compile(r"(\w+)(\[([0-9]{0,6})\])?")


class _Invalid(CartageError):
    code = "invalid_option"


class MappedField(NamedTuple):
    """A field of the root table or of a child, and the property that it fills."""

    column: str  # as the mapping has it
    table: str | None
    name: str
    prop: Property
    target: str


@dataclass(eq=False)
class Shape:
    """All that is mapped of one type at one place in a document, whichever of its rows it is mapped in."""

    type: StructuredType
    link: Link | None = None
    own_keys: tuple[str, ...] = ()  # those that tell its rows apart within their parent
    properties: dict[str, Property] = field(default_factory=dict)
    inner: dict[str, Shape] = field(default_factory=dict)
    repeats: Template | None = None  # what makes a row for each record, so that any other row is a difference

    def walk(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Shape]]:
        yield path, self
        for name, shape in self.inner.items():
            yield from shape.walk((*path, name))


@dataclass(eq=False)
class Template:
    """What fills the entity, a structure in it, one fixed row of a collection, or its row for each record."""

    shape: Shape
    index: int | None = None
    cells: list[MappedField] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)
    inner: list[Template] = field(default_factory=list)
    table: str | None = None  # the one whose records it is filled from
    distinct: bool = False
    has_cells: bool = False  # here or further in
    has_repeats: bool = False  # further in

    @property
    def name(self) -> str:
        return self.shape.link.name if self.shape.link else ""

    @property
    def is_repeated(self) -> bool:
        """Whether it was written with `[]`."""
        return self.shape.link is not None and self.shape.link.many and self.index is None

    def sets(self, name: str) -> bool:
        return name in self.constants or any(cell.prop.name == name for cell in self.cells)

    def all_cells(self, depth: int = 0) -> Iterator[tuple[MappedField, int]]:
        """Each with the number of `[]` between here and it."""
        yield from ((cell, depth) for cell in self.cells)
        for one in self.inner:
            yield from one.all_cells(depth + one.is_repeated)


class CompiledMapping:
    """A destination's mapping as a tree of templates. Making it finds its mistakes."""

    def __init__(self, options: ODataOptions, metadata: Metadata, children: Children) -> None:
        self._options, self.children, self.version = options, children, metadata.version
        with located(options.at("entity")):
            self.entity_set = metadata.entity_set(options.entity)
        self.shape = Shape(self.entity_set.type)
        self.root = Template(self.shape)
        found = Collector()
        if not self.entity_set.creatable:
            hint = "Name the entity set of the whole document. This one may be part of it."
            found.add(_Invalid(f"nothing can be created in {options.entity}", hint, location=options.at("entity")))
        for column, targets in options.mapping.items():
            for target in targets or [""]:
                with found.attempt(), located(options.at("mapping", column)):
                    template, prop = self._place(target)
                    template.cells.append(MappedField(column, *children.split(column), prop, target.strip()))
        for target, value in options.constants.items():
            with found.attempt(), located(options.at("constants", target)):
                self._fix(str(target), value)
        found.raise_any()
        with found.attempt():
            self.find_by = self._find_by()
            self.identifying = [cell for cell in self.root.cells if cell.prop in self.find_by]
        with found.attempt():
            self._distinct = self._collections("distinct")
            self._added_by_system = self._collections("added_by_system")
            with located(options.at("mapping")):
                self._finish(self.root)
        found.raise_any()

    def tolerates_more(self, shape: Shape) -> bool:
        """Whether the system may have rows there that were not sent."""
        return shape.repeats is None or shape in self._added_by_system

    def _place(self, target: str) -> tuple[Template, Property]:
        """The template and the property that a target names, which nothing else fills."""
        steps = [_STEP.fullmatch(step) for step in target.strip().split(".")]
        if not all(steps):
            hint = "Write Property, to_One.Property, to_Many[].Property or to_Many[0].Property."
            raise _Invalid(f"'{target}' is not a target", hint)
        template, (*way, last) = self.root, [step for step in steps if step]
        for step in way:
            template = self._inner(template, target, *step.groups())
        kind, name = template.shape.type, last[1]
        if name in kind.links or (last[2] and name in kind.properties):
            hint = f"Name a property of {name}." if name in kind.links else f"Write {name} without brackets."
            raise _Invalid(f"'{target}' does not end in a property", hint)
        if (prop := kind.properties.get(name)) is None:
            raise _unknown(kind, name)
        if not is_supported(prop):
            raise _Invalid(f"{target} has the type {prop.type}, which cannot be mapped", "Remove it.")
        sets = [self.entity_set] if template is self.root else kind.sets
        if not prop.creatable or (sets and all(name in one.not_creatable for one in sets)):
            raise _Invalid(f"{target} cannot be given when a document is created", "Remove it: the system fills it.")
        if template.sets(name):
            hint = "Keep one. For several rows of a collection, write to_Many[0] and to_Many[1]."
            raise _Invalid(f"two values are mapped to {target}", hint)
        template.shape.properties[name] = prop
        return template, prop

    def _inner(self, outer: Template, target: str, name: str, brackets: str | None, index: str | None) -> Template:
        kind = outer.shape.type
        if name in kind.properties:
            raise _Invalid(f"'{target}' does not fit: {name} holds a single value", f"End the target with {name}.")
        if (link := kind.links.get(name)) is None:
            raise _unknown(kind, name)
        if link.many != bool(brackets):
            what, written = ("many rows", f"{name}[]") if link.many else ("one row", name)
            raise _Invalid(f"'{target}' does not fit: {name} holds {what}", f"Write {written}.Property.")
        own_keys = tuple(key for key in link.target.keys if key not in kind.keys or link.target is kind)
        shape = outer.shape.inner.setdefault(name, Shape(link.target, link, own_keys))
        number = int(index) if index else None
        template = next((one for one in outer.inner if (one.shape, one.index) == (shape, number)), None)
        if template is None:
            outer.inner.append(template := Template(shape, number))
        return template

    def _fix(self, target: str, value: Any) -> None:
        template, prop = self._place(target)
        value = value.text if isinstance(value, Spelt) and not isinstance(value, dt.date) else plain(value)
        try:
            typed = checked(prop, value, self.version)
        except Misfit as limit:
            raise _Invalid(f"the constant '{value}' {limit} ({target})", "Change the value.") from None
        template.constants[prop.name] = typed

    def _find_by(self) -> list[Property]:
        mapped, where = self.shape.properties, self._options.at("find_by")
        for name in self._options.find_by:
            if name not in mapped:
                problem = f"'find_by' names '{name}', which is no mapped property of {self.entity_set.name} itself"
                raise CartageError(problem, suggest(name, mapped), location=where, code="unknown_name")
            if not mapped[name].filterable:
                raise _Invalid(f"the service cannot search by {name}", "Name another property.", location=where)
        if self._options.find_by and all(name in self.root.constants for name in self._options.find_by):
            raise _Invalid("'find_by' has only constants", "Name a property that a field fills.", location=where)
        return [mapped[name] for name in self._options.find_by]

    def _collections(self, option: str) -> set[Shape]:
        known = {".".join(path): shape for path, shape in self.shape.walk() if shape.link and shape.link.many}
        names = [name.replace("[]", "") for name in getattr(self._options, option)]
        for name in names:
            if name not in known:
                problem, where = f"'{option}' names '{name}', which is no mapped collection", self._options.at(option)
                raise CartageError(problem, suggest(name, known), location=where, code="unknown_name")
        return {known[name] for name in names}

    def _finish(self, template: Template) -> None:
        _share_constants(template)
        template.inner.sort(key=lambda one: (one.is_repeated, one.index or 0))
        template.has_cells = any(template.all_cells())
        template.has_repeats = any(depth for _, depth in template.all_cells())
        template.distinct = template.shape in self._distinct
        if template.is_repeated and template.has_cells:
            template.shape.repeats = template
        for one in template.inner:
            one.table = self._table_of(one, template.table) if one.is_repeated else template.table
            self._finish(one)

    def _table_of(self, template: Template, outer: str | None) -> str | None:
        """The child that gives a collection its rows: the nearest to `outer` that its fields lead through.

        The last `[]` of a target goes with the field's own table, the one before with its parent, and so on.
        """
        above = self.children.path(outer)
        ways = set()
        for cell, depth in template.all_cells():
            path = self.children.path(cell.table)
            if path[: len(above)] == above and len(path) - depth > len(above):
                ways.add((cell not in template.cells, path[: len(path) - depth]))
        if not ways:
            return outer
        is_indirect, nearest = min(ways, key=lambda way: (way[0], len(way[1]), way[1]))
        for indirect, other in sorted(ways):
            if indirect == is_indirect and other[: len(nearest)] != nearest:
                problem = f"both '{nearest[-1]}' and '{other[-1]}' would give {template.name}[] its rows"
                raise _Invalid(problem, "Rows are not joined. Map one of them, or make one the other's child.")
        return nearest[-1]


def _share_constants(template: Template) -> None:
    """Where a collection has fixed rows and no field for `[]`, its `[]` constants are meant for the fixed rows."""
    for shared in [one for one in template.inner if one.is_repeated and not one.cells and not one.inner]:
        fixed = [one for one in template.inner if one.shape is shared.shape and one is not shared]
        for one in fixed:
            one.constants |= {name: value for name, value in shared.constants.items() if not one.sets(name)}
        if fixed:
            template.inner.remove(shared)


def _unknown(kind: StructuredType, name: str) -> CartageError:
    hint = suggest(name, [*kind.properties, *kind.links])
    return CartageError(f"{kind.name} has no property '{name}'", hint, code="unknown_name")
