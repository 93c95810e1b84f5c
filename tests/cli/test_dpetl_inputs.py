"""`dpetl validate`, and packages that have only a JSON descriptor."""

import gzip
import json

import pytest

from tests.support.dpetl import BAD, GOOD, Folder, table
from tests.support.github import mocked_github

HIDING = {"fields": [{"name": "id", "type": "integer"}, {"name": "name", "anonymize": {"method": "aes_siv"}}]}
LOAD = {"owner": "acme", "repo": "data", "level": "orgs"}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "work")


def files(folder):
    return {path: path.read_bytes() for path in folder.root.rglob("*") if path.is_file()}


def test_validate_reports_every_package_and_writes_nothing(folder):
    for name, content in (("a", BAD), ("b", GOOD)):
        folder.package(table(name, path="raw/*.csv", schema=HIDING), at=f"datapackages/{name}")
        folder.write(f"datapackages/{name}/raw/1.csv", GOOD)
        folder.write(f"datapackages/{name}/raw/2.csv", content)
    before = files(folder)
    text = folder.fails("validate")
    assert "raw/2.csv:2: 'id' is not a valid integer" in text and " VALID" in text
    folder.succeeds("validate", "-d", "datapackages/b")
    folder.succeeds("validate", "--no-stop")
    assert folder.dpetl("validate", "--no-validate").code == 2
    assert files(folder) == before


def test_validate_finds_a_missing_file_and_a_mistake_in_a_rule(folder):
    folder.package(table())
    assert "there is no file 'raw/t.csv'" in folder.fails("validate")
    folder.write("raw/t.csv", GOOD)
    folder.package(table(schema={"fields": [{"name": "id", "anonymize": {"method": "aes_siv", "context": "nmae"}}]}))
    assert "nmae" in folder.fails("validate")


@pytest.mark.parametrize("at", [".", "datapackages/p"])
def test_a_json_descriptor_is_transformed_and_published_and_never_overwritten(folder, tmp_path, at):
    def describe(schema):
        descriptor = {"name": "p", "resources": [table(schema=schema)], "dpetl_load": LOAD}
        return folder.write(f"{at}/datapackage.json", json.dumps(descriptor)).read_bytes()

    folder.write(f"{at}/raw/t.csv", GOOD)
    describe(table()["schema"])
    folder.succeeds("transform")
    given = describe(HIDING)
    with mocked_github(tmp_path / "github") as github:
        assert "other 'anonymize' rules" in folder.fails("load", **github.environ)
        folder.succeeds("transform", "-d", at, ANONYMIZE_SECRET_KEY="k")
        folder.succeeds("load", **github.environ)
        published = github.repositories["acme/data"].files()
    assert folder.read(f"{at}/datapackage.json") == given
    assert sorted(published) == ["README.md", "data/t.csv.gz", "datapackage.json"]
    assert b"Ana" not in gzip.decompress(published["data/t.csv.gz"])


def test_a_written_descriptor_is_not_taken_for_an_input(folder):
    folder.package(table(), at="datapackages/a")
    folder.write("datapackages/a/raw/t.csv", GOOD)
    folder.succeeds("transform")
    folder.write("datapackages/b/datapackage.json", folder.read("datapackages/a/datapackage.json"))
    assert folder.succeeds("transform").text.count("Transforming") == 1


def test_an_output_from_before_a_field_was_dropped_is_not_published(folder):
    folder.write("raw/t.csv", GOOD)
    folder.package(table())
    folder.succeeds("transform")
    folder.package(table(schema={"fields": [{"name": "id"}, {"name": "name", "drop": True}]}))
    assert "Run 'dpetl transform' first" in folder.fails("load")
