import json
import subprocess
import sys

import pytest
from pydantic import ValidationError

from cartage_core.config.package.descriptor import load_package
from cartage_core.config.package.table_schema import load_schema
from cartage_core.errors import CartageError
from tests.support.dpetl import Folder

RESOURCE = "resources:\n- name: t\n  path: t.csv\n"
FIELD = RESOURCE + "  schema:\n    fields:\n    - name: a\n"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def load(folder, text, name="datapackage.yaml"):
    return load_package(folder.write(name, text), folder.root)


def test_unknown_keys_survive_in_order_as_json(folder):
    package = load(
        folder,
        """
        last_modified: 2023-09-25
        name: 007
        resources:
        - {name: t, owner_org: x, path: [a.zip, b.zip], schema: {primaryKey: 010, fields: [
            {name: 010, unit: {since: 2020-01-01T10:00:00Z}, missingValues: [0, ''], constraints: {enum: [01, 1.50]}},
            {name: d, type: date, missingValues: [{value: '-', label: none}], constraints: {minimum: 2020-01-01}}]}}
        """,
    )
    fields = [
        {
            "name": "010",
            "unit": {"since": "2020-01-01T10:00:00+00:00"},
            "missingValues": ["0", ""],
            "constraints": {"enum": ["01", "1.50"]},
        },
        {
            "name": "d",
            "type": "date",
            "missingValues": [{"value": "-", "label": "none"}],
            "constraints": {"minimum": "2020-01-01"},
        },
    ]
    schema = {"primaryKey": ["010"], "fields": fields}
    resource = {"name": "t", "owner_org": "x", "path": "a.zip", "schema": schema, "extrapaths": ["b.zip"]}
    expected = {"last_modified": "2023-09-25", "name": "007", "resources": [resource]}
    assert json.dumps(package.descriptor()) == json.dumps(expected)
    assert package.resources[0].parts == ("a.zip", "b.zip")
    assert package.resources[0].table_schema.fields[1].missing_values == ("-",)
    with pytest.raises(ValidationError):
        package.name = "other"


@pytest.mark.parametrize("dialect", ["{delimiter: ;}", "{csv: {delimiter: ;}}", "dialect.json"])
def test_a_dialect_is_flat_nested_or_a_file(folder, dialect):
    folder.write("dialect.json", '{"delimiter": ";"}')
    assert load(folder, f"{RESOURCE}  dialect: {dialect}").resources[0].dialect.csv.delimiter == ";"


def test_external_schemas_and_references_are_inlined(folder):
    folder.write("p/fields.yaml", "year: {name: Ano, type: integer}\nagain: {$ref: '#/year', title: Again}")
    folder.write("p/schemas/code.json", '{"name": "code"}')
    references = "[{$ref: '../fields.yaml#/year', target: y}, {$ref: 'fields.yaml#/again', name: b}, $ref: code.json]"
    folder.write("p/schemas/t.yaml", f"fields: {references}")
    package = load(folder, f"{RESOURCE}  schema: schemas/t.yaml", "p/datapackage.yaml")
    assert package.descriptor()["resources"][0]["schema"]["fields"] == [
        {"name": "Ano", "type": "integer", "target": "y"},
        {"name": "b", "type": "integer", "title": "Again"},
        {"name": "code"},
    ]
    assert load_schema("schemas/t.yaml", package.folder).descriptor() == package.resources[0].table_schema.descriptor()
    folder.write("p/fields.yaml", "again: {}\nyear:\n  name: Ano\n  type: int")
    with pytest.raises(CartageError, match=r"^p/fields.yaml:4: 'type' cannot be 'int'"):
        load_package(package.path, folder.root)


@pytest.mark.parametrize("block", ["anonymize: {method: sha256}", "custom: {anonymize: {method: sha256}}"])
def test_both_spellings_of_anonymize_are_one(folder, block):
    field = load(folder, f"{FIELD}      {block}").resources[0].table_schema.fields[0]
    assert (field.anonymize.method, field.descriptor()) == ("sha256", {"name": "a", "anonymize": {"method": "sha256"}})


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (FIELD + "      anonymise: {method: sha256}", "7: 'anonymise' here would anonymize nothing"),
        (FIELD + "      Anonimize: sha256", "7: 'Anonimize' here"),
        (FIELD + "      anonymization: {method: sha256}", "7: 'anonymization' here"),
        (FIELD + "      custom:\n        anonymise: {method: sha256}", "8: 'anonymise' here"),
        (FIELD + "      costum: {anonymize: {method: sha256}}", "7: 'anonymize' here"),
        (FIELD + "    anonymize: {method: sha256}", "7: 'anonymize' here"),
        (RESOURCE + "  anonymize: [a]", "4: 'anonymize' here"),
        (FIELD + "      constraints: {anonymize: {method: sha256}}", "7: 'anonymize' here"),
        (FIELD + "      anonymize:\n      method: sha256", "7: 'anonymize' is empty"),
        (FIELD + "      custom:\n        anonymize:\n        method: sha256", "8: 'anonymize' must be a mapping"),
        (FIELD + "      anonymize: {method: sha256}\n      custom: {anonymize: {}}", "8: this field has two"),
        (
            FIELD + "      custom:\n        anonymize:\n          method: sha256\n          filtr: a",
            "10: unknown option",
        ),
        (FIELD + "      anonymize: {method: sha512}", "7: unknown anonymization method"),
        (FIELD + "      anonymize: {method: [XXX]}", "7: YAML reads this mask as a list"),
        (FIELD + "      anonymize: {method: sha256, annotation: CPF}", "7: 'CPF' is not of the form"),
        (FIELD + "      join: {resource: u}", "7: a field's 'join' is not supported"),
        (FIELD + "    - {name: b, target: a}", "7: two fields are called 'a'"),
        (FIELD + "    primaryKey: b", "7: 'primaryKey' names 'b'"),
        (FIELD + "    foreignKeys: [{fields: a, reference: {fields: [a, b]}}]", "7: a foreign key and its reference"),
        (FIELD + "    - $ref: '#/resources/0/schema/fields/1'", "7: this '$ref' leads in a circle"),
        (FIELD + "    - $ref: '#/absent'", "7: '$ref' finds no 'absent'"),
        (RESOURCE + "  schema: absent.yaml", "4: there is no file 'absent.yaml'"),
        (RESOURCE + "  schema: http://127.0.0.1:1/s.json", "4: 'http://127.0.0.1:1/s.json' is not a local file"),
        (RESOURCE + "  dpetl_transform: {cli: {stdin: true}}", "4: unknown option 'stdin' under 'cli'"),
        (RESOURCE + "  dpetl_transform: {encoding: utf-9}", "4: unknown encoding"),
        (RESOURCE + "  dpetl_transform: {path: ../out}", "4: '../out' leads out"),
        (RESOURCE + "  dpetl_extract: {mode: email, criteria: {from: a}}", "4: unknown option 'from' under 'criteria'"),
        (RESOURCE + "  dpetl_extract: {mode: email, criteria: {keyword: a b}}", "4: 'keyword' is not valid"),
        (
            RESOURCE + "  dpetl_extact: {mode: api}",
            "4: 'dpetl_extact' means nothing here\nDid you mean 'dpetl_extract'?",
        ),
        (RESOURCE + "  extrapaths: [/absolute.csv]", "4: '/absolute.csv' leads out"),
        (RESOURCE + "- {name: t, path: u.csv}", "4: two resources are called 't'"),
        (RESOURCE + "- {name: u}", "4: resource 'u' has neither 'path' nor 'data'"),
        (RESOURCE + "dpetl_load: {repo: data}", "4: 'repo' needs an 'owner'"),
        (RESOURCE + "dpetl_load: {visibilty: public}", "4: unknown option 'visibilty'"),
        (RESOURCE + "dpetl_load: {level: org}", "4: 'level' cannot be 'org'\nDid you mean 'orgs'?"),
        (RESOURCE + "  fields: [{name: id}]", "4: 'fields' has no effect here\nMove it under the resource's 'schema'"),
        (RESOURCE + "  missingValues: [NA]", "4: 'missingValues' has no effect here"),
        (RESOURCE + "missingValues: [NA]", "4: 'missingValues' has no effect here"),
        ("name: p", "1: 'resources' is missing"),
        (RESOURCE + "dpetl_load: {repository: data}", "4: unknown option 'repository'"),
        (RESOURCE + "dpetl_load: {branch: draft}", "4: unknown option 'branch'"),
        (RESOURCE + "dpetl_load: {dryRun: true}", "4: unknown option 'dryRun'"),
        (RESOURCE + "dpetl_anonymise: [a]", "4: 'dpetl_anonymise' means nothing here"),
        (RESOURCE + "  dpetl_schedule: {}", "4: 'dpetl_schedule' means nothing here"),
        (RESOURCE + "  dpetl_extract: {mode: email, subject: Pay}", "4: unknown option 'subject'"),
        (RESOURCE + "  dpetl_extract: {mdoe: api}", "4: unknown option 'mdoe'"),
        (RESOURCE + "  dpetl_transform: {drop_columns: [a]}", "4: unknown option 'drop_columns'"),
        (RESOURCE + "  dpetl_transform: {anonimizar: a}", "4: unknown option 'anonimizar'"),
        (RESOURCE + "  dpetl_transform: {later: {anonymize: [a]}}", "4: 'anonymize' here"),
        (FIELD + "      constraints: {requird: true}", "7: unknown option 'requird'"),
        (FIELD + "      constraints: {groupChar: .}", "7: unknown option 'groupChar'"),
        (FIELD + "      anonymize: {method: sha256, note: x}", "7: unknown option 'note'"),
    ],
)
def test_a_mistake_has_its_line(folder, text, error):
    with pytest.raises(CartageError) as raised:
        load(folder, text)
    assert str(raised.value).startswith(f"datapackage.yaml:{error}")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("licenses: [{id: CC0-1.0, url: 'https://example.com'}]", "old-style"),
        ("dpetl_transform: {format: csv}", "do not inherit"),
        ("  dpetl_extract: {mode: api, enabled: false}", "'enabled' has no effect on a resource"),
        ("  dpetl_load: {repo: data}", "belongs to the package"),
        ("  foreignKeys: []", "keys belong in the schema"),
        ("  decimalChar: ','", "belongs to a field"),
        ("  schema: {fields: [], groupChar: '.'}", "belongs to a field"),
    ],
)
def test_what_has_no_effect_gives_a_warning(folder, text, warning):
    (found,) = load(folder, RESOURCE + text).warnings
    assert found.startswith("datapackage.yaml:4: ")
    assert warning in found


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (RESOURCE + "dpetl_version: 0.18", "dpetl_version"),
        (RESOURCE + "dpetl_load: {commit_message: Monthly}", "commit_message"),
        (RESOURCE + "  dpetl_extract: {mode: api, timeout: 60}", "timeout"),
        (RESOURCE + "  dpetl_extract: {mode: api, description: Monthly}", "description"),
        (RESOURCE + "  dpetl_transform: {compression: gz}", "compression"),
        (RESOURCE + "  dpetl_transform: {cli: {arguments: [a], comment: b}}", "comment"),
        (FIELD + "      constraints: {required: true, jsonSchema: {}}", "jsonSchema"),
    ],
)
def test_a_harmless_key_of_another_tool_gives_a_warning(folder, text, key):
    line = len(text.splitlines())
    assert load(folder, text).warnings == [f"datapackage.yaml:{line}: '{key}' is not known here, and is ignored"]


def test_a_key_that_lends_an_anchor_to_a_request_is_not_written(folder):
    anchors = "key: &key hidden\nx-quiet: &run [run hidden]\nsame: hidden\nx-field: &field {name: ab}\n"
    uses = "  sources: [{params: {k: *key}}]\n  dpetl_extract: {arguments: *run}\n  schema: {fields: [*field]}"
    package = load(folder, anchors + RESOURCE + uses)
    assert list(package.descriptor()) == ["same", "x-field", "resources"]
    assert [warning.split(",")[0] for warning in package.warnings] == ["datapackage.yaml:1: 'key' is not published"]


def test_old_licences_get_the_keys_that_frictionless_needs(folder):
    (licence,) = load(folder, RESOURCE + "licenses: [{id: CC0, url: u}]").descriptor()["licenses"]
    assert licence == {"id": "CC0", "url": "u", "name": "CC0", "path": "u"}


def test_json_is_read_as_json_with_lines(folder):
    text = '\ufeff{\n\t"title": "\\ud83d\\ude00 \x85",\n\t"resources": [{"name": "t",\n\t"path": %s}]\n}'
    assert load(folder, (text % '"t.csv"').encode(), "datapackage.json").title == "😀 \x85"
    for path, error in [('"../t"', "leads out"), ("t", "invalid JSON"), ('"t", "name": "u"', "duplicate key 'name'")]:
        with pytest.raises(CartageError, match=rf"^datapackage.json:4: .*{error}"):
            load(folder, (text % path).encode(), "datapackage.json")


def test_loading_needs_no_data_no_secret_and_no_heavy_library(folder):
    path = folder.write("datapackage.yaml", FIELD + "  sources: [{headers: {X-Key: '${secret:absent}'}}]")
    script = f"""
import pathlib, sys
from cartage_core.config.package.descriptor import load_package
import cartage_core.datapackages.workflow
load_package(pathlib.Path({str(path)!r}))
assert not {{"frictionless", "polars", "requests", "github"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
