"""`dpetl init --update`."""

import difflib
import gzip

import pytest

JANUARY = {"t_2026-01.csv": "id,Name,note\n1,Ana Lima,fine\n"}
BY_HAND = """\
---
# Ask Bo before you change this.
name: "hand"
x-rule: &rule {method: aes_siv}
resources:
- name: t   # the main table
  path: raw/t_2026-01.csv
  schema:
    fields:
    - {name: id, type: integer, constraints: {minimum: 001}}
    # Agreed with the works council.
    - name: Name
      anonymize: *rule
      description: >
        Who did
        the work.
    - name: 'note'

  title: T
# The end.
"""


def lost_lines(before, after):
    return [line[2:] for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line.startswith("- ")]


def test_new_files_and_columns_are_added_and_every_edit_stays(steward):
    steward.init(JANUARY)
    rule = next(line for line in steward.text.splitlines(keepends=True) if "aes_siv" in line)
    steward.edit(rule, "        # These are public officials.\n")
    steward.edit("  - name: t\n", "  - name: work  # renamed\n")
    before = steward.text
    steward.init({"t_2026-02.csv": "id,Name,note,Mobil,hours\n2,Bo Chen,ok,+49 151 2345678,8\n"}, "--update")
    steward.init({"rooms.csv": "id,size\n1,2\n"}, "--update")
    assert lost_lines(before, steward.text) == ["  raw/t_[0-9]*.csv: [Name]"]  # the record, which has grown
    assert steward.anonymized == ["Mobil"] and steward.fields["hours"]["type"] == "integer"
    steward.succeeds("transform", "--validate-before")
    assert [(one["name"], one["rows"]) for one in steward.json()["resources"]] == [("work", 2), ("rooms", 1)]
    before = steward.text
    assert "needs no change" in steward.init({}, "--update") and steward.text == before


def test_an_old_column_gets_its_rule_once(steward):
    steward.init(JANUARY)
    said = steward.init({"t_2026-02.csv": "id,Name,note\n2,Bo Chen,ask bo@example.org\n"}, "--update")
    assert steward.anonymized == ["Name", "note"] and "bo@" not in said
    steward.edit(next(line for line in steward.text.splitlines(keepends=True) if "e-mail" in line), "")
    steward.init({}, "--update")
    assert steward.anonymized == ["Name"]


@pytest.mark.parametrize(
    ("february", "dialect"),
    [("id;amount\n3;4\n5;6\n", {"delimiter": ";"}), ("Report\n\nid,amount\n3,4\n5,6\n", {"headerRows": [3]})],
)
def test_a_month_that_is_laid_out_otherwise(steward, february, dialect):
    steward.init({"t_2026-01.csv": "Report\n\nid;amount\n1;2\n"})
    assert "now found in each" in steward.init({"t_2026-02.csv": february}, "--update")
    steward.succeeds("transform")
    assert steward.resources[0]["dialect"] == dialect and steward.json()["resources"][0]["rows"] == 3


def test_the_first_month_with_an_accent_settles_the_encoding(steward):
    steward.init({"t_2026-01.csv": "id,city\n1,Bonn\n"})
    assert "is now cp1252" in steward.init({"t_2026-02.csv": "id,city\n2,Köln\n".encode("cp1252")}, "--update")
    steward.succeeds("transform")
    assert "2,Köln" in gzip.decompress(steward.read("data/t.csv.gz")).decode()


def test_an_integer_that_turns_out_to_be_a_code(steward):
    steward.init({"t_2026-01.csv": "id,unit\n1,1000\n"})
    assert "'unit' has leading zeros" in steward.init({"t_2026-02.csv": "id,unit\n2,0010\n"}, "--update")


def test_a_resource_that_was_removed_does_not_come_back(steward):
    steward.init(JANUARY | {"u.csv": "id,amount\n1,2\n"})
    steward.edit(steward.text[steward.text.index("  - name: u") : steward.text.index("dpetl_draft")], "")
    assert "raw/u.csv is left out" in steward.init({}, "--update") and len(steward.resources) == 1


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_descriptor_that_was_written_by_hand(steward, line_end):
    steward.write("datapackage.yaml", BY_HAND.replace("\n", line_end).encode())
    february = {"t_2026-02.csv": "id,Name,note,CPF\n2,Bo Chen,bo@example.org,52998224725\n"}
    said = steward.init(JANUARY | february, "--update")
    assert lost_lines(BY_HAND, steward.text) == ["  path: raw/t_2026-01.csv"]
    assert steward.text.count(line_end) == steward.text.count("\n")
    assert steward.anonymized == ["Name", "CPF"] and "'note' is published in clear" in said
    steward.succeeds("transform")
    assert steward.json()["resources"][0]["rows"] == 2


@pytest.mark.parametrize(
    "content", ["2,Zenobia Quill,ok\n3,Bo Chen,ok\n", "id,Name,note,529.982.247-25\n1,Zenobia,x,390.533.447-05\n"]
)
def test_a_new_file_without_a_sound_header_changes_nothing(steward, content):
    steward.init(JANUARY)
    before = steward.text
    steward.save({"t_2026-02.csv": content})
    said = steward.fails("init", "raw", "--update")
    assert "raw/t_2026-02.csv" in said and "Zenobia" not in said and "529" not in said and steward.text == before


def test_a_schema_in_another_file_is_left_to_the_steward(steward):
    steward.write("schema.yaml", "fields: [{name: id}, {name: note}]")
    steward.package({"name": "t", "path": "raw/t_*.csv", "schema": "schema.yaml"})
    steward.save(JANUARY)
    assert "lacks 'Name' (anonymize it)" in steward.fails("init", "raw", "--update")
