"""Outputs that the descriptor no longer lists."""

import json

import pytest

CLEAR, HIDDEN = ["a"], [{"name": "a", "anonymize": {"method": "aes_siv"}}]


def outputs(folder):
    return sorted(name for name in folder.files() if name.startswith("data/"))


@pytest.mark.parametrize(
    ("keys", "left"),
    [
        ({"name": "u"}, "data/u.csv.gz"),
        ({"name": "T"}, "data/T.csv.gz"),
        ({"dpetl_transform": {"format": "parquet"}}, "data/t.parquet"),
    ],
)
def test_a_clear_output_goes_with_its_resource(folder, keys, left):
    folder.table("a\nAna\n", CLEAR).transform()
    ran = folder.table("a\nAna\n", HIDDEN, path="raw/t.csv", **keys).transform()
    assert outputs(folder) == [left] and "Removed data/t.csv.gz" in ran.text


def test_it_outlives_only_a_transform_that_fails(folder):
    folder.table("a\nAna\n", CLEAR).transform()
    folder.table("a\nAna\n", [{"name": "a", "type": "integer"}], name="u").refused()
    folder.table("a\nAna\n", HIDDEN, name="u").transform()
    assert outputs(folder) == ["data/u.csv.gz"]


def test_one_that_was_changed_stays_with_a_warning(folder):
    folder.table("a\nAna\n", CLEAR).transform()
    folder.write("data/t.csv.gz", "mine")
    assert "data/t.csv.gz is no longer an output" in folder.table("a\n1\n", CLEAR, name="u").transform().text
    assert folder.files()["data/t.csv.gz"] == b"mine"


@pytest.mark.parametrize("path", ["data/t.csv.gz", "./data/t.*"])
def test_one_that_has_become_an_input_stays(folder, path):
    folder.table("a\nAna\n", CLEAR).transform()
    folder.describe({"name": "u", "path": path})
    folder.transform()
    assert outputs(folder) == ["data/t.csv.gz", "data/u.csv.gz"]


@pytest.mark.parametrize("how", [False, {"format": "csv", "cli": {"arguments": ["true"], "pre_process": False}}])
def test_an_input_that_was_published_stays(folder, how):
    folder.table("a\nAna\n", CLEAR, path="data/t.csv", dpetl_transform=how).transform()
    folder.table("a\n1\n", CLEAR, name="u").transform()
    assert "data/t.csv" in outputs(folder)


def test_a_descriptor_that_no_transform_wrote_removes_nothing(folder):
    folder.table("a\nAna\n", CLEAR).transform()
    folder.write("datapackage.json", json.dumps({"resources": folder.descriptor["resources"]}))
    folder.table("a\n1\n", CLEAR, name="u").transform()
    assert "data/t.csv.gz" in outputs(folder)
