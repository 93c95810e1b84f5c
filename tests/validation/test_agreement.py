"""The columnar checks say what frictionless says, cell for cell."""

import itertools
import random
import re
from collections import defaultdict

import frictionless
import polars as pl
import pytest

from cartage_core.config.package.table_schema import Schema
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.column import SUPPORTED
from cartage_core.validation.fast_checks import _matches

NUMBERS = ["0", "-0", "7", "007", "+5", "12", "1.5", "1.50", "-3.25", "1e3", "1_0", ".5", "5.", "NaN", "-INF", "٣"]
NUMBERS += ["9223372036854775807", "9223372036854775808", "10.0000000000000000001", "1" * 25, "1" * 45, "$12", "12%"]
COMMAS = [*NUMBERS, "1.234,50", "1,5", "1.234", "12.34.567,8", "1.2,5", "1 234,5", "-0,00"]
DATES = ["2024-02-29", "2023-02-29", "2024-01-02", "2024-1-2", "0000-01-01", "0999-01-01", "2024-13-01", "9999-12-31"]
TIMES = ["03:04:05", "23:59:60", "24:00:00", "3:04:05", "12:00:00", "03:04", "03:04:05.5", "00:00:00"]
MOMENTS = [f"{day}T{time}" for day in DATES[:4] for time in TIMES]
WORDS = ["a", "ab", "abc", "é", "ação", "a\n", "12", "٣٤", "A-1", " a", "NA", "a|b", "😀😀"]

CASES = [
    ({"type": "string"}, WORDS, {"minLength": 2, "maxLength": 2, "enum": ["a", "12"], "pattern": r"\d{2}|a"}),
    ({"type": "string"}, WORDS, {"pattern": r"(?!b)\w+"}),
    ({"type": "string", "format": "email"}, ["a@example.org", "a@", "a b@example.org"], {"maxLength": 13}),
    ({"type": "string", "format": "uri"}, ["https://example.org/a", "example"], {}),
    ({"type": "string", "format": "uuid"}, ["95ecc380-afe9-11e4-9b6c-751b66dd541e", "95ecc380"], {}),
    ({"type": "string", "format": "binary"}, ["YWJj", "YWJ"], {}),
    ({"type": "any"}, WORDS, {"enum": ["a", 12]}),
    ({"type": "integer"}, NUMBERS, {"minimum": 5, "maximum": "12", "exclusiveMinimum": 0, "enum": [7, "12", 5.0]}),
    ({"type": "integer", "bareNumber": False}, NUMBERS, {"exclusiveMaximum": 12, "maximum": 10**19}),
    ({"type": "number"}, NUMBERS, {"minimum": 0, "maximum": 10, "exclusiveMaximum": 1.5, "enum": [1.5, "7.0", 0]}),
    ({"type": "number", "floatNumber": True}, NUMBERS, {"maximum": 10}),
    ({"type": "number", "bareNumber": False}, NUMBERS, {"minimum": "1.5"}),
    ({"type": "number", "decimalChar": ","}, COMMAS, {"minimum": "1,5", "maximum": 7.5}),
    ({"type": "number", "decimalChar": ",", "groupChar": "."}, COMMAS, {"maximum": "1.234", "minimum": 1.234}),
    ({"type": "number", "decimalChar": ",", "groupChar": " "}, COMMAS, {"enum": ["1 234,50"]}),
    ({"type": "number", "groupChar": "."}, COMMAS, {"maximum": 100}),
    ({"type": "boolean"}, ["true", "TRUE", "tRue", "1", "0", "False", "yes"], {"enum": [True]}),
    ({"type": "boolean", "trueValues": ["Sim", "x"], "falseValues": ["x"]}, ["Sim", "x", "true"], {"enum": ["Sim"]}),
    ({"type": "date"}, DATES, {"minimum": "2024-01-02", "exclusiveMaximum": "2024-2-29", "enum": ["2024-01-02"]}),
    ({"type": "date", "format": "%d.%m.%Y"}, ["31.12.2026", "31.11.2026", "1.2.2026"], {"maximum": "01.06.2026"}),
    ({"type": "date", "format": "%Y%m%d"}, ["20240229", "20230229", "2024111", "20241301"], {}),
    ({"type": "date", "format": "%y-%b"}, ["24-Jan", "24-01"], {}),
    ({"type": "date", "format": "any"}, [*DATES, "2 Jan 2024"], {"minimum": "2024-01-02"}),
    ({"type": "datetime"}, MOMENTS, {"minimum": "2024-01-02T12:00:00"}),
    ({"type": "datetime"}, ["2024-01-02T03:04:05Z", "2024-01-02T04:04:05+01:00", "2024-01-02 03:04:05"], {}),
    ({"type": "datetime", "format": "%Y/%m/%d %H:%M:%S"}, ["2024/01/02 03:04:05", "2024/01/02 23:59:61"], {}),
    ({"type": "time"}, TIMES, {"maximum": "12:00:00", "enum": ["03:04:05"]}),
    ({"type": "time", "format": "%H.%M"}, ["03.04", "25.00"], {"minimum": "03.05"}),
    ({"type": "year"}, ["2024", "0001", "999", "+999", "20245"], {"minimum": 2000, "enum": [2024, "0001"]}),
    ({"type": "yearmonth"}, ["2024-01", "2024-1", "2024-13"], {"minimum": "2024-02"}),
    ({"type": "duration"}, ["P1Y1M", "PT5M", "5M"], {"enum": ["PT5M"]}),
    ({"type": "geopoint"}, ["30,70", "30.0, 70", "200,0"], {}),
    ({"type": "geopoint", "format": "object"}, ['{"lon": 1, "lat": 2}', "{}"], {}),
    ({"type": "geojson"}, ['{"type": "Point", "coordinates": [1, 2]}', "{}"], {}),
    ({"type": "array", "arrayItem": {"type": "integer"}}, ["[1, 2]", "[]", '["a"]', "{}"], {"minLength": 1}),
    ({"type": "object"}, ['{"a": 1}', "{}", "[]"], {"maxLength": 0}),
    ({"type": "list", "itemType": "integer", "delimiter": ";"}, ["1;2", "1", "1;x"], {"maxLength": 1}),
]


def mutated(cell, rng):
    at = rng.randrange(len(cell) + 1)
    return cell[:at] + rng.choice(["", *"0123456789", *" .,-+:eT\n"]) + cell[at + rng.randrange(2) :]


def misread(field, cell):
    """frictionless drops a sign or a leading decimal point, and takes a date with too few digits."""
    if field.get("bareNumber") is False:
        return re.search(r"^[^\d-]*\.\d|\d\D*-\D*$|^\D*-\D+\d", cell)
    return field.get("format") == "%Y%m%d" and not re.fullmatch(r"\d{8}", cell)


def ours(descriptor, rows, size):
    schema = Schema.model_validate(descriptor)
    checker, found = TableChecker(schema), defaultdict(list)
    frame = pl.DataFrame(rows, schema=dict.fromkeys([field.name for field in schema.fields], pl.String), orient="row")
    for start in range(0, len(rows), size):
        for finding in checker.check(frame.slice(start, size)).findings:
            for row in finding.rows:
                found[start + row].append(finding.code)
    return {tuple(rows[row]): sorted(codes) for row, codes in found.items()}


def theirs(descriptor, rows):
    schema = frictionless.Schema.from_descriptor(descriptor, datapackage_version="v2")
    with frictionless.resources.TableResource(data=[schema.field_names, *rows], schema=schema) as resource:
        found = [sorted(error.type for error in row.errors) for row in resource.row_stream]
    return {tuple(row): codes for row, codes in zip(rows, found, strict=True) if codes}


@pytest.mark.parametrize("case", range(len(CASES)), ids=[str(list(case[0].values())) for case in CASES])
def test_cells(case):
    field, samples, limits = CASES[case]
    rng = random.Random(case)
    count = 20 if field["type"] == "geojson" else 250
    cells = dict.fromkeys(["", "NA", "-", *samples, *(mutated(rng.choice(samples), rng) for _ in range(count))])
    # frictionless raises when it compares a time that has an offset with a limit that has none.
    read = frictionless.Field.from_descriptor({"name": "a", **field}).create_value_reader()
    rows = [[cell, "filled"] for cell in cells if not (limits and getattr(read(cell), "tzinfo", None))]
    rows = [row for row in rows if not misread(field, row[0])]
    for constraints in [{}, {"required": True, **limits}, *({name: limit} for name, limit in limits.items())]:
        missing = rng.choice([{}, {"missingValues": []}, {"missingValues": ["-", "0"]}])
        descriptor = {
            "fields": [{"name": "a", **field, **missing, "constraints": constraints}, {"name": "b"}],
            "missingValues": rng.choice([[""], ["", "NA"]]),
        }
        assert ours(descriptor, rows, 200) == theirs(descriptor, rows), descriptor


@pytest.mark.parametrize(
    ("field", "cells"),
    [
        ({"type": "integer"}, ["7", "007", "+7", " 7", "0", "-0", "x", "", "1" * 25, "+" + "1" * 25]),
        (
            {"type": "number"},
            ["1.5", "01.50", "15e-1", "0", "-0.0", "10", "10.0", "1e1", "100", "", "x", "-0.5", "0.5"],
        ),
        ({"type": "date"}, ["2024-01-02", "2024-1-2", "2024-01-03", ""]),
        ({"type": "datetime"}, ["2024-01-02T03:04:05", "2024-01-02 03:04:05", "2024-01-02T03:04:05Z"]),
        ({"type": "datetime"}, ["2024-01-02T03:04:05Z", "2024-01-02T04:04:05+01:00", "2024-01-02T04:04:05Z"]),
        ({"type": "boolean"}, ["true", "1", "0", ""]),
        ({"type": "string"}, ["a", "A", "a ", "", "1:a", "-"]),
        ({"type": "geopoint"}, ["30,70", "30.0, 70", "3,70"]),
    ],
)
def test_keys(field, cells):
    rng = random.Random(1)
    rows = [[rng.choice(cells), rng.choice(cells), str(number)] for number in range(150)]
    for unique, key in itertools.product([True, False], [["a"], ["a", "b"]]):
        fields = [{"name": "a", **field}, {"name": "b", **field, "constraints": {"unique": unique}}, {"name": "n"}]
        descriptor = {"fields": fields, "primaryKey": key}
        assert ours(descriptor, rows, 17) == theirs(descriptor, rows)


def test_polars_proves_no_match_that_python_denies():
    rng = random.Random(3)
    atoms = [*"ab1.|()^$?*+- ", r"\d", r"\.", r"\\", r"\-", "[a-b]", "[^*]", "[^a1]", "{2}", "{1,}", r"\ ", r"\["]
    cells = pl.DataFrame({"cell": ["".join(rng.choices("ab1.-* \n٣\\d", k=rng.randrange(4))) for _ in range(300)]})
    proven = 0
    for pattern in {"".join(rng.choices(atoms, k=rng.randrange(1, 6))) for _ in range(1500)}:
        try:
            python = re.compile(f"^{pattern}$")
        except re.error:
            continue
        if (test := _matches(pattern)) is not None:
            matched = cells.filter(test)["cell"].to_list()
            proven += len(matched)
            assert all(map(python.match, matched)), pattern
    assert proven > 1000


@pytest.mark.parametrize("kind", SUPPORTED)
def test_each_type_has_the_constraints_that_frictionless_gives_it(kind):
    supported = frictionless.system.select_field_class(kind).supported_constraints
    assert {"required", *SUPPORTED[kind]} == set(supported)
