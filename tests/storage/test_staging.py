import pytest

from cartage_core.storage.staging import Staging


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("commits", [True, False])
def test_staged_files_and_those_of_commands_all_take_effect_or_none(tmp_path, commits):
    before = {"staged": "old", "changed": "old"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    with Staging() as staging:
        staging.stage(tmp_path / "staged").stream.write(b"cut sh")
        staging.stage(tmp_path / "staged").stream.write(b"new")
        assert staging.file_of(tmp_path / "staged").read_text() == "new"
        assert (tmp_path / "staged").read_text() == "old"
        staging.expose(lambda: [tmp_path / "changed", tmp_path / "made"])
        for name in ("changed", "made"):
            (tmp_path / name).write_text((tmp_path / "staged").read_text())
        staging.stage(tmp_path / "last").stream.write(b"new")
        if commits:
            staging.commit()
    assert contents(tmp_path) == (dict.fromkeys([*before, "made", "last"], "new") if commits else before)


def test_the_file_of_a_killed_run_is_removed_and_that_of_a_live_one_is_not(tmp_path):
    (tmp_path / "a[1].0123abcd.partial").write_text("killed")
    with Staging() as slow:
        slow.stage(tmp_path / "a[1]").stream.write(b"slow")
        with Staging() as quick:
            quick.stage(tmp_path / "a[1]").stream.write(b"quick")
            quick.commit()
        slow.commit()
    assert contents(tmp_path) == {"a[1]": "slow"}
