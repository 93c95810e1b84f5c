"""A service's `$metadata`, V2 or V4, as one model."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from lxml import etree

from cartage_core.errors import CartageError, suggest

Version = Literal[2, 4]
_SAP = "{http://www.sap.com/Protocols/SAPData}"
_Terms = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Property:
    """A property that holds one value. `type` is the name of an Edm type, such as `Decimal`."""

    name: str
    type: str
    max_length: int | None = None
    precision: int | None = None
    scale: int | None = None
    format: str | None = None  # UpperCase, NonNegative (digits) or Date
    creatable: bool = True
    updatable: bool = True
    filterable: bool = True
    sortable: bool = True
    labels: tuple[str, ...] = ()
    required: bool = False


@dataclass(frozen=True, slots=True)
class Link:
    """A navigation property, or one of a complex type."""

    name: str
    target: StructuredType
    many: bool
    is_complex: bool


@dataclass(eq=False, repr=False)
class StructuredType:
    """An entity type or a complex type."""

    name: str
    keys: tuple[str, ...] = ()
    properties: dict[str, Property] = field(default_factory=dict)
    links: dict[str, Link] = field(default_factory=dict)
    sets: list[EntitySet] = field(default_factory=list)


@dataclass(frozen=True)
class EntitySet:
    """Where entities of a type are addressed. V4 names here some properties that cannot be created or updated."""

    name: str
    type: StructuredType
    creatable: bool
    updatable: bool
    not_creatable: frozenset[str]
    not_updatable: frozenset[str]


@dataclass(frozen=True)
class Metadata:
    """What a service offers."""

    version: Version
    sets: dict[str, EntitySet]

    def entity_set(self, name: str) -> EntitySet:
        if name not in self.sets:
            raise CartageError(f"the service has no entity set '{name}'", suggest(name, self.sets), code="unknown_name")
        return self.sets[name]


def parse_metadata(content: bytes) -> Metadata:
    """Raises ValueError if it is not a service's metadata."""
    try:
        root = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        raise ValueError("it is not XML") from None
    if etree.QName(root).localname != "Edmx":
        raise ValueError("it is not EDMX")
    try:
        return _Reader(root).read()
    except KeyError as missing:
        raise ValueError(f"it lacks {missing}") from None


class _Reader:
    """A reader of EDMX. V2 says in `sap:` attributes what V4 says in annotations, and links types by associations."""

    def __init__(self, root: Any) -> None:
        self._version: Version = 4 if root.get("Version", "").startswith("4") else 2
        schemas = list(root.iter("{*}Schema"))
        self._aliases = {one.get("Alias"): one.get("Namespace") for one in schemas}
        self._elements = {
            f"{schema.get('Namespace')}.{element.get('Name')}": element
            for schema in schemas
            for element in schema.iterfind("{*}*[@Name]")
        }
        self._types = {
            name: StructuredType(element.get("Name"))
            for name, element in self._elements.items()
            if etree.QName(element).localname in ("EntityType", "ComplexType")
        }
        self._annotations: dict[str, list[Any]] = defaultdict(list)
        for element in root.iter("{*}Annotations"):
            owner, slash, member = element.get("Target", "").partition("/")
            self._annotations[self._qualified(owner) + slash + member] += element.iterfind("{*}Annotation")

    def read(self) -> Metadata:
        for name, structure in self._types.items():
            self._fill(structure, name)
        sets = [
            self._entity_set(element, name)
            for name, container in self._elements.items()
            for element in container.iterfind("{*}EntitySet")
        ]
        for one in sets:
            one.type.sets.append(one)
        return Metadata(self._version, {one.name: one for one in sets})

    def _qualified(self, name: str) -> str:
        namespace, dot, rest = name.rpartition(".")
        return f"{self._aliases.get(namespace, namespace)}{dot}{rest}"

    def _terms(self, element: Any, target: str) -> _Terms:
        """By the last part of their names, since every service has its own aliases for the vocabularies."""
        found = [*element.iterfind("{*}Annotation"), *self._annotations.get(target, ())]
        return {one.get("Term", "").rpartition(".")[2]: one for one in found}

    def _fill(self, structure: StructuredType, name: str) -> None:
        element = self._elements[name]
        if base := element.get("BaseType"):
            self._fill(structure, self._qualified(base))
        structure.keys += tuple(key.attrib["Name"] for key in element.iterfind("{*}Key/{*}PropertyRef"))
        for member in element.iterchildren("{*}Property", "{*}NavigationProperty"):
            member_name, (kind, many) = member.attrib["Name"], self._type_of(member)
            if kind in self._types:
                is_complex = etree.QName(member).localname == "Property"
                structure.links[member_name] = Link(member_name, self._types[kind], many, is_complex)
            else:
                terms = self._terms(member, f"{name}/{member_name}")
                structure.properties[member_name] = self._property(member, "Collection" if many else kind, terms)

    def _type_of(self, member: Any) -> tuple[str, bool]:
        if association := member.get("Relationship"):
            ends = {end.get("Role"): end for end in self._elements[self._qualified(association)].iterfind("{*}End")}
            end = ends[member.get("ToRole")]
            return self._qualified(end.attrib["Type"]), end.get("Multiplicity") == "*"
        written = member.attrib["Type"]
        return self._qualified(written.removeprefix("Collection(").removesuffix(")")), written.endswith(")")

    def _property(self, member: Any, kind: str, terms: _Terms) -> Property:
        facets = dict(member.attrib)
        if (defined := self._elements.get(kind)) is not None:
            is_enumeration = etree.QName(defined).localname == "EnumType"
            kind = "String" if is_enumeration else defined.get("UnderlyingType", kind)
            facets = dict(defined.attrib) | facets
        formats = {"IsUpperCase": "UpperCase", "IsDigitSequence": "NonNegative"}
        computed = _is_set(terms, "Computed")
        return Property(
            facets["Name"],
            kind.removeprefix("Edm."),
            _number(facets.get("MaxLength")),
            _number(facets.get("Precision")),
            _number(facets.get("Scale", "0" if self._version == 4 else None)),
            facets.get(f"{_SAP}display-format") or next((formats[t] for t in formats if _is_set(terms, t)), None),
            creatable=_allows(member, "creatable") and not computed,
            updatable=_allows(member, "updatable") and not computed and not _is_set(terms, "Immutable"),
            filterable=_allows(member, "filterable"),
            sortable=_allows(member, "sortable"),
            labels=_labels(member, terms),
            required=self._is_required(member, kind, terms),
        )

    def _is_required(self, member: Any, kind: str, terms: _Terms) -> bool:
        """In V4, SAP says of all text and flags that they cannot be null, and means that they start out blank."""
        if "FieldControl" in terms and terms["FieldControl"].get("EnumMember", "").endswith("/Mandatory"):
            return True
        starts_blank = self._version == 4 and kind in ("Edm.String", "Edm.Boolean")
        return member.get("Nullable") == "false" and member.get("DefaultValue") is None and not starts_blank

    def _entity_set(self, element: Any, container: str) -> EntitySet:
        name = element.attrib["Name"]
        terms = self._terms(element, f"{container}/{name}")
        insertable, not_insertable = _restrictions(terms.get("InsertRestrictions"), "Insertable")
        updatable, not_updatable = _restrictions(terms.get("UpdateRestrictions"), "Updatable")
        return EntitySet(
            name,
            self._types[self._qualified(element.attrib["EntityType"])],
            insertable and _allows(element, "creatable"),
            updatable and _allows(element, "updatable"),
            not_insertable,
            not_updatable,
        )


def _labels(member: Any, terms: _Terms) -> tuple[str, ...]:
    found = [member.get(_SAP + name) for name in ("label", "quickinfo", "heading")]
    for term in (terms[name] for name in ("Label", "QuickInfo", "Heading") if name in terms):
        found.append(term.get("String") or term.findtext("{*}String"))
    return tuple(dict.fromkeys(filter(None, found)))


def _number(facet: str | None) -> int | None:
    """None also for `max` and `variable`."""
    return int(facet) if facet and facet.isdecimal() else None


def _allows(element: Any, attribute: str) -> bool:
    return bool(element.get(_SAP + attribute) != "false")


def _is_set(terms: _Terms, term: str) -> bool:
    """One with a `Path` depends on the entity, so only the system can tell."""
    return term in terms and terms[term].get("Bool") != "false" and terms[term].get("Path") is None


def _restrictions(annotation: Any, flag: str) -> tuple[bool, frozenset[str]]:
    if annotation is None:
        return True, frozenset()
    values = {one.get("Property"): one for one in annotation.iterfind("{*}Record/{*}PropertyValue")}
    named = values[key].iter("{*}PropertyPath") if (key := f"Non{flag}Properties") in values else ()
    return flag not in values or values[flag].get("Bool") != "false", frozenset(path.text for path in named)
