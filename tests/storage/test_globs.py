"""A folder's own listing finds what `Path.glob` does."""

from pathlib import Path

import pytest

from cartage_core.storage.globs import matches_in


@pytest.mark.parametrize(
    "pattern", ["*", "*.csv", "?.CSV", "[ab].csv", "a.csv", "in/*", "in/../*.csv", "link/*", "*/*.csv", "**/*.csv"]
)
def test_it_finds_what_glob_finds(tmp_path, pattern):
    (tmp_path / "in").mkdir()
    for name in ("a.csv", "B.CSV", ".hidden.csv", "two\nlines.csv", "a.csv.bak", "in/c.csv"):
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("in")
    (tmp_path / "dangling.csv").symlink_to("nothing")
    expected = {path.relative_to(tmp_path).as_posix(): path for path in tmp_path.glob(pattern)}
    assert expected
    assert {name: Path(entry) for name, entry in matches_in(tmp_path, Path(pattern).parts).items()} == expected


@pytest.mark.parametrize("folder", ["absent", "file", "loop"])
def test_what_is_no_folder_holds_nothing(tmp_path, folder):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    assert matches_in(tmp_path, [folder, "*"]) == {}
