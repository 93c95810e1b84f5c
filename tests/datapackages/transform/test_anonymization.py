import hashlib
import json
import re

import pytest

from tests.support.needs import reference
from tests.support.transforming import workbook

PEOPLE = "name,dept,age\nAlba Example,Finance,12\nBruno Sample,Health,40\n"
SHA = {"method": "sha256"}


def sha(value):
    return hashlib.sha256(value.encode()).hexdigest()[:16]


def people(folder, rule, dept="dept", **name):
    return folder.table(PEOPLE, [{"name": "name", "anonymize": rule, **name}, dept, {"name": "age", "type": "integer"}])


def test_the_vectors_of_dpetl(folder, monkeypatch):
    vectors = json.loads(reference("spec", "anonymize_vectors.json").read_text())
    monkeypatch.setenv("ANONYMIZE_SECRET_KEY", vectors["key"])
    resources = [
        folder.resource(
            f'value,ctx,n\n"{vector["value"]}",{vector.get("context_value", "")},1\n',
            [{"name": "value", "anonymize": vector["anonymize"]}, "ctx", "n"],
            name=f"v{vector['id']}",
        )
        for vector in vectors["vectors"]
    ]
    folder.describe(*resources)
    assert "1 value(s) fitted no mask" in folder.transform().err
    folder.typed()
    for at, vector in enumerate(vectors["vectors"]):
        assert folder.rows(at)[1][0] == ("*" * 10 if vector.get("defect") else vector["output"]), vector
        pattern = folder.descriptor["resources"][at]["schema"]["fields"][0].get("constraints", {}).get("pattern")
        assert (pattern == vector["pattern"]) == vector["output_is_valid"], vector


def test_the_custom_spelling(folder):
    folder.table(
        PEOPLE, [{"name": "name", "target": "n", "custom": {"anonymize": {"method": "[#***]"}}}, "dept", "age"]
    )
    folder.transform()
    assert [row[0] for row in folder.rows()] == ["n", "A***", "B***"]
    assert folder.fields[0] == {"name": "n", "type": "string", "constraints": {"pattern": "^[^*].*$"}}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({**SHA, "filter": "detp == 'Finance'"}, "Did you mean 'dept'?"),
        ({**SHA, "filter": "dept =="}, "not a Python expression"),
        ({**SHA, "filter": ""}, "not a Python expression"),
        ({**SHA, "filter": "age < 18"}, "int(…)"),
        ({**SHA, "filter": "age == 12"}, "int(…)"),
        ({**SHA, "filter": "age == '12' or int(name) > 0"}, "the filter raised ValueError on raw/t.csv:3"),
        ({**SHA, "filter": "open('marker', 'w')"}, "cannot call 'open'"),
        ({**SHA, "fliter": "True"}, "Did you mean 'filter'?"),
        ({**SHA, "context": "department"}, "'context' names 'department'"),
        ({"method": "aes_siv", "context": "department"}, "'context' names 'department'"),
        ({"method": "sha265"}, "unknown anonymization method"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["-nv"], ["-ns"]])
def test_a_mistake_leaves_no_output(folder, rule, message, flags):
    text = people(folder, rule).refused(*flags)
    assert message in text and re.search(r"datapackage.yaml:\d+", text) and not re.search("Alba|Bruno", text)


def test_a_misspelt_key_leaves_no_output(folder):
    assert "'anonymise'" in folder.table(PEOPLE, [{"name": "name", "anonymise": SHA}, "dept", "age"]).refused()


def test_a_missing_key_is_found_before_any_resource_is_written(folder, monkeypatch):
    monkeypatch.delenv("ANONYMIZE_SECRET_KEY")
    assert "dpetl transform keygen" in people(folder, {"method": "aes_siv"}).refused()


def test_columns_are_visible_inside_a_generator(folder):
    people(folder, {**SHA, "filter": "any(x in dept for x in ['Fin'])"}).transform()
    assert [row[0] for row in folder.rows()[1:]] == [sha("Alba Example"), "Bruno Sample"]
    assert "constraints" not in folder.fields[0]


@pytest.mark.parametrize("key", ["filter", "context"])
@pytest.mark.parametrize(("name", "known"), [("first", True), ("a", False), ("c", True), ("last", False)])
def test_earlier_fields_go_by_target_and_later_ones_by_source_name(folder, key, name, known):
    rule = {"method": "aes_siv", key: name}
    fields = [{"name": "a", "target": "first"}, {"name": "b", "anonymize": rule}, {"name": "c", "target": "last"}]
    folder.table("a,b,c\nx,secret,y\n", fields)
    if known:
        folder.transform()
        assert re.fullmatch("[0-9a-f]{32}", folder.rows()[1][1])
    else:
        assert f"'{key}' names '{name}'" in folder.refused()


def test_a_filter_sees_earlier_fields_anonymized(folder):
    second = {"name": "dept", "anonymize": {"method": "[X]", "filter": "name == 'A*'"}}
    people(folder, {"method": "[#*]"}, second).transform()
    assert [row[1] for row in folder.rows()[1:]] == ["X", "Health"]


@pytest.mark.parametrize("mask", ["[###-##|##-#]", "[#***|#*****]", "[##-##]"])
def test_a_value_that_no_mask_fits(folder, mask):
    ran = people(folder, {"method": mask}).transform()
    assert [row[0] for row in folder.typed()[0]] == ["*" * 12] * 2
    assert "2 value(s) fitted no mask" in ran.err and "Alba" not in ran.text


@pytest.mark.parametrize(
    ("field", "schema", "expected"),
    [
        ({}, {}, ["", sha("NA")]),
        ({}, {"missingValues": ["NA"]}, ["", "NA"]),
        ({"missingValues": ["NA"]}, {}, [sha(""), "NA"]),
    ],
)
def test_missing_values_are_left_alone(folder, field, schema, expected):
    folder.table("a,b\n,1\nNA,2\n", [{"name": "a", "anonymize": SHA, **field}, "b"], schema=schema).transform()
    assert [row[0] for row in folder.rows()[1:]] == expected
    folder.typed()


def test_an_empty_spreadsheet_cell_stays_empty(folder):
    fields = [{"name": "a", "anonymize": SHA}, {"name": "b", "anonymize": {"method": "[#***]"}}, "c"]
    folder.table(workbook(["a", "b", "c"], [None, None, 1], [7, "Bo", 2]), fields, path="t.xlsx").transform()
    assert folder.rows()[1:] == [["", "", "1"], [sha("7"), "B*", "2"]]


def test_a_typed_field_becomes_a_string_and_keeps_only_what_is_true(folder):
    limits = {"required": True, "unique": True, "enum": ["31/12/1980"]}
    born = {"name": "a", "type": "date", "format": "%d/%m/%Y", "example": "31/12/1980", "constraints": limits}
    folder.table("a,b\n31/12/1980,7\n", [born | {"anonymize": SHA}, {"name": "b", "type": "integer", "anonymize": SHA}])
    folder.transform()
    assert folder.typed() == [[[sha("31/12/1980"), sha("7")]]]
    assert folder.fields[0]["constraints"] == {"required": True, "unique": True, "pattern": "^[0-9a-f]{16}$"}
    assert "1980" not in json.dumps(folder.fields)


@pytest.mark.parametrize("method", ["sha256", "[#*]"])
def test_required_and_unique_are_still_checked(folder, method):
    fields = [{"name": "a", "anonymize": {"method": method}, "constraints": {"required": True, "unique": True}}, "b"]
    folder.table("a,b\nAlba,1\nAnna,2\n", fields).transform()
    folder.typed()
    text = folder.table("a,b\nAlba,1\nAlba,2\n,3\n", fields).refused()
    assert "unique-error" in text and "'a' is required" in text and "Alba" not in text


def test_rows_that_a_filter_spares_are_held_to_the_earlier_pattern(folder):
    rule = {**SHA, "filter": "dept == 'Finance'"}
    people(folder, rule, constraints={"pattern": "^B.*$"}).transform()
    assert folder.fields[0]["constraints"]["pattern"] == "^(B.*|[0-9a-f]{16})$"
    text = people(folder, rule, constraints={"pattern": "C.*"}).refused()
    assert "'name' does not match the pattern" in text and "Bruno" not in text


@pytest.mark.parametrize("flags", [[], ["-nv"], ["-ns"]])
def test_a_column_that_the_schema_does_not_list(folder, flags):
    folder.table(PEOPLE, [{"name": "name", "anonymize": SHA}, "dept"])
    assert "column 'age' is not in the schema" in folder.refused(*flags)


@pytest.mark.parametrize(
    "content", [PEOPLE.partition("\n")[2], PEOPLE + "Alba Example,a,1,extra\n", PEOPLE + '"Alba Example,a,1\n', PEOPLE]
)
@pytest.mark.parametrize("flags", [["-vb"], ["-vb", "-ns", "--verbose"]])
def test_no_report_quotes_a_clear_value(folder, content, flags):
    people(folder, SHA, constraints={"enum": ["Alba Example"]}).write("raw/t.csv", content)
    readable = content.startswith("name") and '"' not in content
    ran = folder.transform(*flags, exits=0 if readable and "-ns" in flags else 1)
    assert "INVALID" in ran.out or not readable
    written = b"".join(data for name, data in folder.files().items() if name.endswith((".log", ".json")))
    assert not re.search("Alba|Bruno", ran.text + written.decode())


def test_nor_one_that_slipped_into_another_column(folder):
    people(folder, SHA).write("raw/t.csv", "name,dept,age\n12,Finance,Alba Example\n")
    text = folder.refused()
    assert "raw/t.csv:2: 'age' is not a valid integer" in text and "Alba" not in text


def test_column_names_that_polars_could_take_for_patterns(folder):
    fields = [{"name": "*", "anonymize": {**SHA, "filter": "nº == '1'"}}, {"name": "^a.*$", "target": "cell"}, "nº"]
    folder.table("*,^a.*$,nº\nx,y,1\n", fields, schema={"primaryKey": ["*", "^a.*$"]}).transform()
    assert folder.rows() == [["*", "cell", "nº"], [sha("x"), "y", "1"]]


def test_a_pattern_widens_for_a_value_in_a_later_batch(folder):
    rows = f"12,{'x' * 1000}\n" * 6000 + "123,y\n"
    folder.table("a,b\n" + rows, [{"name": "a", "anonymize": {**SHA, "annotation": "ID:2"}}, "b"]).transform()
    assert folder.fields[0]["constraints"]["pattern"] == "^(ID:[0-9a-f]{16}|[0-9a-f]{16})$"
    assert (folder.entry["rows"], folder.rows()[-1]) == (6001, [sha("123"), "y"])


def test_a_resource_that_anonymizes_cannot_skip_the_transform(folder):
    for settings in (False, {"cli": {"arguments": ["true"], "pre_process": False}}):
        folder.table(PEOPLE, [{"name": "name", "anonymize": SHA}, "dept", "age"], dpetl_transform=settings)
        assert "would leave them in clear" in folder.refused()


def test_request_credentials_are_not_written(folder):
    source = {"path": "https://me:k0@example.org", "method": "get", "headers": {"X-Key": "k1"}, "params": {"k": "k2"}}
    source |= {"auth": ["me", "k3"], "cookies": {"session": "k4"}}
    folder.table("a\n1\n", sources=[source]).transform()
    assert folder.entry["sources"] == [{"path": "https://example.org", "method": "get"}]


@pytest.mark.parametrize(
    ("field", "keys", "message"),
    [
        ({}, {"anonymize": "name"}, "would anonymize nothing"),
        ({}, {"schema": {"anonymise": True}}, "would anonymize nothing"),
        (SHA, {}, "'method' here would anonymize nothing"),
        ({}, {"dptel_transform": False}, "Did you mean 'dpetl_transform'?"),
    ],
)
def test_an_instruction_that_would_be_overlooked(folder, field, keys, message):
    assert message in folder.table(PEOPLE, [{"name": "name", **field}, "dept", "age"], **keys).refused()


@pytest.mark.parametrize("key", ["shema", "Schema", "scheme", "schemas"])
def test_a_schema_file_under_a_misspelt_key(folder, key):
    assert "Did you mean 'schema'?" in folder.table(PEOPLE, **{key: "schema.yaml"}).refused()


@pytest.mark.parametrize(
    ("shared", "resource"),
    [
        ("x-rule: &a {example: Alba, anonymize: {method: sha256}}", "schema: {fields: [{name: a, <<: *a}]}"),
        ("x-anonymize: &a {method: sha256}", "schema: {fields: [{name: a, default: Alba, custom: {anonymize: *a}}]}"),
        ("defs: {a: {name: a, example: Alba, anonymize: {method: sha256}}}", "schema: {fields: [$ref: '#/defs/a']}"),
        ("", "schema: {x-a: &a {name: a, example: Alba, anonymize: {method: sha256}}, fields: [*a]}"),
    ],
)
def test_a_shared_rule_works_and_what_lends_clear_values_is_not_written(folder, shared, resource):
    text = f"x-rows: &rows [[a], [Alba]]\n{shared}\nresources: [{{name: t, data: *rows, {resource}}}]"
    folder.write("datapackage.yaml", text)
    folder.transform()
    assert folder.typed() == [[[sha("Alba")]]] and not re.search("Alba|method", json.dumps(folder.descriptor))


@pytest.mark.parametrize("keys", [{"dpetl_transform": False}, {"type": "file"}])
def test_another_resource_cannot_publish_the_clear_input(folder, keys):
    hiding = folder.resource(PEOPLE, [{"name": "name", "anonymize": SHA}, "dept", "age"])
    folder.describe(hiding, {"name": "original", "path": "./raw/t.csv", **keys})
    assert "'t' anonymizes that file" in folder.refused()


def test_a_query_a_body_or_misspelt_headers_of_a_request_are_not_written(folder):
    request = {"method": "post", "path": "https://example.org/?key=k1&f=", "json": {"a": "k2"}, "header": {"b": "k3"}}
    page = {"title": "Portal", "path": "https://example.org/?page=2", "contact": {"name": "Desk"}}
    folder.table("a\n1\n", sources=[request, page]).transform()
    assert folder.entry["sources"] == [{"method": "post", "path": "https://example.org/"}, page]


def test_switched_off_and_empty_keys_mean_what_they_did_in_dpetl(folder):
    dept = {"name": "dept", "anonymize": False, "target": ""}
    people(folder, {**SHA, "context": "", "annotation": ""}, dept).transform()
    assert folder.rows()[:2] == [["name", "dept", "age"], [sha("Alba Example"), "Finance", "12"]]
    assert folder.fields[1] == {"name": "dept", "type": "string"}


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("condition", "hidden"),
    [("age is None", "-X-"), ("age is not None", "XXX"), ("age is not None and age != ''", "X-X")],
)
def test_a_test_for_none_hides_what_dpetl_hides_in_either_format(folder, kind, condition, hidden):
    """In dpetl 0.17.0 an empty cell is "" in a CSV file and None in a workbook, and a missing value is its text."""
    rows = [["name", "age"], ["-", "12"], ["-", None], ["-", "NA"]]
    content = workbook(*rows) if kind == "xlsx" else "".join(f"{name},{age or ''}\n" for name, age in rows)
    fields = [{"name": "name", "anonymize": {"method": "[X]", "filter": condition}}, {"name": "age", "type": "integer"}]
    folder.table(content, fields, path=f"raw/t.{kind}", schema={"missingValues": ["", "NA"]}).transform()
    assert "".join(row[0] for row in folder.rows()[1:]) == hidden


def test_a_test_for_none_hides_the_row_where_dpetl_saw_a_token(folder):
    """dpetl hashes an empty cell of a workbook, and a missing value of the schema."""
    rule = {"method": "[X]", "filter": "doc is not None and doc not in ('', 'NA')"}
    fields = [{"name": "doc", "anonymize": SHA}, {"name": "name", "anonymize": rule}]
    content = workbook(["doc", "name"], ["1", "-"], [None, "-"], ["NA", "-"])
    folder.table(content, fields, path="raw/t.xlsx", schema={"missingValues": ["", "NA"]}).transform()
    assert folder.rows()[1:] == [[sha("1"), "X"], ["", "X"], ["NA", "X"]]
