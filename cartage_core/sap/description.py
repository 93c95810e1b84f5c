"""What a BAPI takes and how it behaves: bundled, or from `sap/<BAPI>.yaml` in the project."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from cartage_core.config.yaml.blocks import Block, listed, locate
from cartage_core.config.yaml.model import Model, Names, Text, mistake, parse
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import CartageError, Location, suggest
from cartage_core.sap.values import FLAG, FieldType

FOLDER = "sap"
BUNDLED = Path(__file__).with_name("bapis")
NAME = r"[A-Z0-9_/]+"
TABLE_FIELD = f"{NAME}-{NAME}"


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise mistake(f"'{name}' cannot be a name in SAP", "Use capitals, digits, _ and /.")
    return name


Name = Annotated[Text, AfterValidator(_check_name)]
Typed = Annotated[FieldType, PlainValidator(FieldType.parse, json_schema_input_type=str)]


class Parameter(Model):
    """One parameter of a described function: its shape, its fields, and the rules for its rows."""

    kind: Literal["scalar", "structure", "table"] = Field(description="The parameter's shape.")
    type: Typed | None = Field(None, description="The type of a scalar.")
    fields: dict[Name, Typed] = Field({}, description="The fields of a structure or table, with their types.")
    flags_for: Name | None = Field(None, description="Makes this the X structure or X table of that parameter.")
    flags: Names = Field((), description="Its one-character flags. Its 'fields' are keys, and get their value.")
    unflagged: Names = Field((), description="With 'extends': new fields that have no flag in the X parameter.")
    items: bool = Field(False, description="An item table: a row for each record, even an identical one.")
    distinct: bool = Field(False, description="Identical rows of one document collapse.")
    row_key: Names = Field((), description="Rows that agree in these fields are one row in the system.")
    item_number: Name | None = Field(None, description="The field that links a row to its item.")
    line_number: Name | None = Field(None, description="The field that counts the rows of one item: 1, 2, ...")
    header_too: bool = Field(False, description="A row without an item number is the header's.")
    reported_as: Names = Field((), description="Other names by which the function's messages mean this parameter.")
    belongs_to: Names = Field((), description="Each row needs a row with its item number in one of these tables.")
    only_with: Names = Field((), description="A row is left out where these fields, as far as mapped, are all empty.")

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        has_fields = self.fields or self.flags
        needed, forbidden = (self.type, has_fields) if self.kind == "scalar" else (has_fields, self.type)
        if forbidden or not needed:
            raise mistake("a scalar has a 'type'; a structure or table has 'fields'", "Give the one that fits 'kind'.")
        if self.flags_for and self.kind == "scalar":
            raise mistake("a scalar is not flagged for you", "Remove 'flags_for', and map the flag.", "flags_for")
        if self.belongs_to and not self.item_number:
            raise mistake("'belongs_to' needs 'item_number'", "Name the field that links the rows.", "belongs_to")
        if self.items and self.distinct:
            raise mistake("an item table cannot be distinct", "Remove 'items' or 'distinct'.", "distinct")
        if self.line_number and not self.item_number:
            raise mistake("'line_number' needs 'item_number'", "Name the field that links the rows.", "line_number")
        numbers = [("item_number", self.item_number), ("line_number", self.line_number)]
        listed = [(key, name) for key in ("only_with", "row_key") for name in getattr(self, key)]
        for key, name in [*numbers, *listed]:
            if name and name not in self.fields:
                raise mistake(f"'{name}' is not among the fields", suggest(name, self.fields), key)
        return self

    @cached_property
    def types(self) -> dict[str, FieldType]:
        """Fields and flags together. A scalar has one field, with the empty name."""
        return {"": self.type} if self.type else self.fields | dict.fromkeys(self.flags, FLAG)


class Expectation(Model):
    """Fields of which a mapping should fill one. Each is written `PARAMETER.FIELD`."""

    when: Text | None = Field(None, description="Only for a mapping that fills this field.")
    one_of: Names = Field(min_length=1, description="The fields.")
    warn: Text = Field(description="The warning for a mapping that fills none.")


class Requirement(Model):
    """Fields of which a new document needs one. Only the drafts of `cartage new` go by it."""

    one_of: Names = Field(min_length=1, description="The fields, each written PARAMETER.FIELD.")
    with_: Name | None = Field(None, alias="with", description="Only for a mapping that fills this parameter.")
    value: Text | None = Field(None, description="The constant for the first field, where only one makes sense.")
    note: Text | None = Field(None, description="What helps to choose the value.")


class Description(Model):
    """A function as its YAML file describes it: what can be sent, and how it behaves."""

    version: Literal[1] = Field(1, description="The version of this format.")
    function: Name = Field(description="The function module.")
    extends: Literal["bundled"] | None = Field(None, description="Add this file's keys to the bundled description.")
    updates: bool = Field(False, description="Posting the same data twice is harmless. Otherwise it creates.")
    commits_itself: bool | None = Field(None, description="Only with false is a rollback trusted.")
    test_run: Name | None = Field(None, description="The parameter that --simulate sets to X.")
    check_function: Name | None = Field(None, description="Or the function that --simulate calls instead.")
    created: Names = Field((), description="The export parameters that hold the new document's key.")
    object_key: Names = Field((), description="PARAMETER.FIELD of what a call locks. Such calls keep their order.")
    messages: Names = Field(("RETURN",), description="The parameters that hold messages.")
    exceptions: Names = Field((), description="The function's own exceptions. One of them rejects the record.")
    repeats: Names = Field((), description="PARAMETER.FIELD that every row with a field of that name gets too.")
    expects: tuple[Expectation, ...] = Field((), description="What a mapping is warned of if it leaves it out.")
    parameters: dict[Name, Parameter] = Field(description="What can be sent.")
    needs: tuple[Requirement, ...] = Field((), description="For 'cartage new': what a new document cannot do without.")
    numbered_by: tuple[Names, ...] = Field((), description="For 'cartage new': table fields that identify a document.")
    known_as: dict[str, Names] = Field(
        {}, description="For 'cartage new': PARAMETER.FIELD to its table fields, such as MARA-MATNR, and its labels."
    )

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for name, parameter in self.parameters.items():
            alike = [other for other, one in self.parameters.items() if one.kind == parameter.kind and other != name]
            if parameter.flags_for and parameter.flags_for not in alike:
                problem = f"there is no {parameter.kind} '{parameter.flags_for}'"
                raise mistake(problem, suggest(parameter.flags_for, alike), "parameters", name, "flags_for")
        scalars = [name for name, one in self.parameters.items() if one.kind == "scalar"]
        if self.test_run and self.test_run not in scalars:
            raise mistake(f"there is no scalar '{self.test_run}'", suggest(self.test_run, scalars), "test_run")
        known = [f"{name}.{field}" if field else name for name, field, _ in self.every_field()]
        for key in self.object_key:
            if key not in known:
                raise mistake(
                    f"'{key}' is no scalar and no field of a structure or table", suggest(key, known), "object_key"
                )
        expected = [name for rule in self.expects for name in (rule.when, *rule.one_of) if name]
        needed = [name for rule in self.needs for name in rule.one_of]
        named = {"repeats": self.repeats, "expects": expected, "needs": needed, "known_as": list(self.known_as)}
        for option, names in named.items():
            for name in names:
                if name not in known:
                    raise mistake(f"there is no field '{name}'", suggest(name, known), option)
        return self

    @property
    def rolls_back(self) -> bool:
        """Whether a call is certain to change nothing until it is committed."""
        return self.commits_itself is False

    def object_of(self, params: dict[str, Any]) -> str:
        """Which object a call is about, or nothing if that is not known."""
        values = []
        for name, _, field in (path.partition(".") for path in self.object_key):
            given = params.get(name) or {}
            given = given[0] if isinstance(given, list) else given
            values.append(given.get(field) if field else given)
        return "/".join(str(value) for value in values if value)

    def reported_parameter(self, reported: str) -> str | None:
        """The parameter that a message means. The rows of an X table stand for those that they flag."""
        names = (name for name, one in self.parameters.items() if reported in (name, *one.reported_as))
        return next((self.parameters[name].flags_for or name for name in names), None)

    def every_field(self) -> Iterator[tuple[str, str, FieldType]]:
        """Parameter, field (empty for a scalar) and type."""
        for name, parameter in self.parameters.items():
            yield from ((name, field, kind) for field, kind in parameter.types.items())


def file_name(function: str) -> str:
    """abapGit's spelling for the slashes of a namespace."""
    return f"{function.replace('/', '#')}.yaml"


def described_functions(root: Path | None) -> list[str]:
    folders = [BUNDLED] if root is None else [BUNDLED, root / FOLDER]
    names = {path.stem.replace("#", "/") for folder in folders for path in folder.glob("*.yaml")}
    return sorted(name for name in names if re.fullmatch(NAME, name))


def load_description(function: str, root: Path | None) -> Description:
    """The project's description if it has one, which may extend the bundled one. Else that."""
    known = described_functions(root)
    if function not in known:
        hint = f"{suggest(function, known)}\nOr run 'cartage sap describe {function}' to read it from the system."
        raise CartageError(f"there is no description of the BAPI '{function}'", hint, code="unknown_name")
    name = f"{FOLDER}/{file_name(function)}"
    path = root / name if root is not None and (root / name).exists() else BUNDLED / file_name(function)
    data = read_yaml(path, name)
    if isinstance(data, Block) and data.get("extends") == "bundled":
        data = _extended(function, data)
    description = parse(Description, data, "a BAPI description", Location(name, 1))
    if description.function != function:
        problem = f"this file describes '{description.function}', not '{function}'"
        raise CartageError(problem, "Name the file after its function.", location=description.at("function"))
    return description


def _extended(function: str, own: Block) -> Block:
    if function not in (bundled := described_functions(None)):
        hint = f"Remove 'extends'. Bundled are: {', '.join(bundled)}."
        raise CartageError(f"{function} has no bundled description", hint, location=locate(own, "extends"))
    base = read_yaml(BUNDLED / file_name(function), f"the bundled {file_name(function)}")
    merged: Block = _laid_over(base, own)
    for name, flags in merged["parameters"].items() if isinstance(merged["parameters"], dict) else ():
        if name in base["parameters"] and isinstance(flags, dict) and (flagged := flags.get("flags_for")):
            _flag_new_fields(flags, base["parameters"].get(flagged, {}), merged["parameters"].get(flagged))
    return merged


def _laid_over(base: Any, own: Any, key: str = "") -> Any:
    """Mappings are merged and flags are added. Any other value takes the place of the bundled one."""
    if key == "flags":
        return list(dict.fromkeys(map(str, [*listed(base), *listed(own)])))
    if not (isinstance(base, Block) and isinstance(own, Block)):
        return own
    added = {name: _laid_over(base[name], value, name) if name in base else value for name, value in own.items()}
    return own.holding({**base, **added})


def _flag_new_fields(flags: dict[str, Any], before: dict[str, Any], after: Any) -> None:
    """SAP passes over a field whose flag is not set, and says nothing."""
    fields = after.get("fields") if isinstance(after, dict) else None
    if isinstance(fields, dict):
        known = {*before.get("fields", ()), *(flags.get("fields") or ()), *map(str, listed(after.get("unflagged", ())))}
        new = [name for name in fields if name not in known]
        flags["flags"] = list(dict.fromkeys([*listed(flags.get("flags", [])), *new]))


def table_fields_by_label() -> Callable[[str], list[str]]:
    """Gives the table fields that the bundled descriptions know by a label, whatever its case and blanks."""

    def key(label: str) -> str:
        return label.casefold().replace(" ", "")

    known: dict[str, list[str]] = {}
    for names in (names for bapi in load_descriptions(None) for names in bapi.known_as.values()):
        for label in names:
            known.setdefault(key(label), []).extend(one for one in names if re.fullmatch(TABLE_FIELD, one))
    return lambda label: known.get(key(label), [])


def load_descriptions(root: Path | None, functions: Sequence[str] = ()) -> list[Description]:
    """Those of `functions`, or all that there are."""
    return [load_description(function, root) for function in functions or described_functions(root)]
