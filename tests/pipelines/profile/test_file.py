import datetime as dt
import json
import os
from pathlib import Path

import polars as pl
import pytest

from cartage_core.pipelines.profile import columns
from cartage_core.pipelines.profile.file import profile_file
from tests.support.browser import open_page
from tests.support.workbooks import excel_xml

GERMAN, DAY_FIRST = {"decimalChar": ",", "groupChar": "."}, {"format": "%d/%m/%Y"}


@pytest.fixture
def folder(workspace):
    """Not a project."""
    (workspace.root / "cartage.yaml").unlink()
    return workspace


def column_of(tmp_path, cells):
    pl.DataFrame({"id": range(len(cells)), "x": cells}).write_csv(tmp_path / "a.csv")
    return profile_file(tmp_path / "a.csv", {"header_row": 1})["columns"][1]


def test_a_file_needs_no_project(folder):
    folder.write("a.csv", "id,name,note\n01,Öl-2045,\n02,Öl-2045, \n03,b ,\n04,,\n05,too,many,cells\n")
    found = folder.cartage("profile", "a.csv", "--json").json
    key, name, note = found["columns"]
    assert (found["rows"], key["could_be_key"], name["could_be_key"]) == (4, True, False)
    assert [name[one] for one in ("name", "empty", "distinct", "longest", "padded")] == ["name", 1, 2, 7, 1]
    assert name["commonest"] == [{"value": "Öl-2045", "count": 2}, {"value": "b ", "count": 1}]
    assert name["shapes"] == [{"shape": "Aa-9999", "count": 2}, {"shape": "a ", "count": 1}]
    assert [note[one] for one in ("empty", "distinct", "longest", "longest_value")] == [4, 0, 0, None]
    assert [(one["stage"], one["count"], one["first"]) for one in found["misfits"]] == [("source", 1, "a.csv:6")]


@pytest.mark.parametrize(
    ("cells", "kind", "format", "others"),
    [
        (["1", "-20"], "integer", {}, 0),
        (["10", "020"], "string", {}, 0),
        (["1.125", "0.5"], "number", {}, 0),
        (["1.125", " 1.234,50- "], "number", GERMAN, 0),
        (["1,5", "2,5", "3,5", "n/a"], "number", GERMAN, 1),
        (["03/04/2025", "13/4/2025"], "date", DAY_FIRST, 0),
        (["1.2.2025", "00.00.0000"], "date", {"format": "%d.%m.%Y"}, 0),
        (["01.02.2025", "02.02.2025", "03.02.2025", "31.02.2025"], "date", {"format": "%d.%m.%Y"}, 1),
        (["20250403"], "date", {"format": "%Y%m%d"}, 0),
        (["47110403"], "integer", {}, 0),
        (["2025-04-03 10:00:00"], "datetime", {"format": "%Y-%m-%d %H:%M:%S"}, 0),
        (["true", "FALSE"], "boolean", {}, 0),
        (["tree", "False"], "string", {}, 0),
    ],
)
def test_the_likely_type(tmp_path, cells, kind, format, others):
    column = column_of(tmp_path, cells)
    assert [column[key] for key in ("type", "format", "not_of_type", "ambiguous")] == [kind, format, others, False]


@pytest.mark.parametrize(
    "cells",
    [["03/04/2025"], ["1.125", "7"], ["1,125"], ["13/04/2025", "04/13/2025", *["03/04/2025"] * 4], ["1-2-2025"]],
)
def test_an_ambiguous_format_is_not_guessed(tmp_path, cells):
    column = column_of(tmp_path, cells)
    assert (column["ambiguous"], column["format"], len(column["readings"])) == (True, {}, 2)


def test_values_that_differ_only_in_their_blanks_are_no_key(tmp_path):
    assert not column_of(tmp_path, ["A", "A "])["could_be_key"]


def test_counts_add_up_over_batches(monkeypatch):
    monkeypatch.setattr(columns, "_FEW_CELLS", 1)
    counts = columns.CellCounts()
    for cells in (["a", "b\0", None], ["a"] * 200, ["c", "b\0"]):
        counts.add(pl.Series(cells))
    column = columns.describe("x", counts.counts(), 205, is_typed=False, is_of_workbook=False)
    assert (column.commonest, column.empty) == ([("a", 201), ("b\0", 2), ("c", 1)], 1)


def test_typed_values_are_not_ambiguous_and_may_be_nested_or_absent(folder):
    folder.write("a.jsonl", '{"n": 1.125, "t": "1.125", "o": {"a": 1}}\n{"n": 2.125, "late": true}\n')
    found = folder.cartage("profile", "a.jsonl", "--json").json["columns"]
    assert [(one["name"], one["type"], one["ambiguous"], one["empty"]) for one in found] == [
        ("n", "number", False, 0),
        ("t", "number", True, 1),
        ("o", "string", False, 1),
        ("late", "boolean", False, 1),
    ]


def test_a_workbook_asks_for_its_sheet_by_a_flag(folder):
    rows = [["price", "since", "weight"], ["1.234,50", "31.12.2026", "1.250"], [2.5, dt.date(2026, 1, 2), "2.500"]]
    folder.write("a.xml", excel_xml(One=[["a", "b"], ["1", "2"]], Two=rows))
    assert "Set --sheet" in folder.cartage("profile", "a.xml").err
    price, since, weight = folder.cartage("profile", "a.xml", "--sheet", "2", "--json").json["columns"]
    assert (price["format"], price["typed_cells"], since["type"], weight["ambiguous"]) == (GERMAN, 1, "date", True)


def test_an_encoding_is_guessed_aloud_and_any_read_option_can_be_given(folder):
    folder.write("a.csv", "1;Größe\r\n2;Maß\r\n".encode("cp1252"))
    found = folder.cartage("profile", "a.csv", "--read", "columns=[id, name]", "--json").json
    assert found["columns"][1]["longest_value"] == "Größe"
    assert "cp1252, which is a guess" in found["notes"][-1]


@pytest.mark.parametrize("content", ["", "a,b\n"])
def test_a_file_without_rows(folder, content):
    folder.write("a.csv", content)
    assert "rows 0" in folder.cartage("profile", "a.csv").out
    assert folder.cartage("profile", "a.csv", "-o", folder.root / "a.html").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["b.csv"], "there is no file"),
        (["a.html", "--read", "sheat=1"], "Did you mean 'sheet'"),
        (["a.html", "--env", "dev"], "for a pipeline"),
        (["a.html", "-o", "a.csv"], "no name for a page"),
        (["a.html", "-o", "a.html"], "is the file to be read"),
    ],
)
def test_mistakes(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder.root)
    folder.write("a.html", "<table><tr><td>a</td></tr></table>")
    ran = folder.cartage("profile", *arguments)
    assert (ran.code, message in ran.err) == (2, True), ran.text


@pytest.mark.slow
def test_the_page_shows_text_as_text_and_fits_a_phone(folder):
    """SCREENSHOTS=<folder> saves what it looks like."""
    markup = "<img src=x><script>document.title='x'</script>"
    folder.write("a.jsonl", json.dumps({markup: markup, "long" * 40: "w" * 500}) + "\n")
    assert folder.cartage("profile", "a.jsonl", "-o", folder.root / "a.html").code == 0
    with open_page(360, 740) as page:
        page.goto((folder.root / "a.html").as_uri())
        assert page.locator("img, script").count() == 0
        assert page.locator("h3").first.inner_text() == page.locator(".count code").first.inner_text() == markup
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        if place := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(place, "profile-phone.png"), full_page=True)
