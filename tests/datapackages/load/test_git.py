import json

import pytest

from tests.support.dpetl import GOOD, OLD
from tests.support.github import Git, Repository

CRLF = GOOD.replace(b"\n", b"\r\n")


@pytest.fixture
def remote(tmp_path):
    remote = Repository(tmp_path / "remote")
    remote.commit({".gitignore": b"data/\n.env\n", ".gitattributes": b"* text=auto\n"})
    return remote


@pytest.fixture
def git(folder, remote):
    git = Git(folder.root)
    git("init", "--initial-branch=main")
    git("remote", "add", "origin", remote.folder)
    git("pull", "origin", "main")
    git("branch", "--set-upstream-to=origin/main")
    return git


def test_only_its_own_files_are_committed_and_pushed_without_a_token(folder, git, remote, written):
    sources = [{"path": "https://example.com", "headers": {"X-Key": "hidden"}}]
    written({"data/[t] ç.csv": CRLF}, at="datapackages/x", resource={"sources": sources, "dpetl_extract": False})
    git("add", folder.write("staged.txt", "mine"))
    folder.succeeds("load")
    files = remote.files()
    assert files.keys() - {".gitignore", ".gitattributes"} == {
        f"datapackages/x/{n}" for n in ("data/[t] ç.csv", "datapackage.json")
    }
    assert files["datapackages/x/data/[t] ç.csv"] == CRLF
    assert b"hidden" not in files["datapackages/x/datapackage.json"]
    assert b"dpetl" not in files["datapackages/x/datapackage.json"]
    assert folder.json("datapackages/x/datapackage.json")["resources"][0]["sources"] == sources
    assert git("diff", "--cached", "--name-only") == "staged.txt"
    assert "up to date" in folder.succeeds("load", "-d", ".", cwd="datapackages/x").out


def test_dropped_files_leave_the_repository_but_not_the_disk(folder, git, remote, written):
    written({"data/t.csv": GOOD, "data/gone.csv": OLD})
    folder.succeeds("load")
    written({"data/t.csv": GOOD})
    assert "deleted  data/gone.csv" in folder.succeeds("load", "--dry-run").out
    assert len(git.subjects()) == 2
    folder.succeeds("load")
    assert [path for path in remote.files() if "/" in path] == ["data/t.csv"]
    assert folder.read("data/gone.csv") == OLD


def test_a_new_time_alone_commits_and_pushes_nothing(folder, git, remote, written):
    written({"data/t.csv": GOOD})
    folder.succeeds("load")
    git("commit", "--allow-empty", "-m", "not for pushing")
    written({"data/t.csv": GOOD}, updated_at="2026-02-02T00:00:00")
    folder.succeeds("load")
    assert (len(git.subjects()), len(remote.subjects())) == (3, 2)


def test_a_refused_push_fails_and_the_remedy_works(folder, git, remote, written):
    written({"data/t.csv": GOOD}, dpetl_load={"enabled": True})
    remote.commit({"theirs.md": b"meanwhile"})
    assert "git pull --rebase --autostash" in folder.fails("load")
    folder.fails("load")
    git("pull", "--rebase", "--autostash")
    folder.succeeds("load")
    assert {"theirs.md", "data/t.csv"} <= remote.files().keys()


def test_filters_and_hooks_of_the_repository_apply(folder, git, remote, written):
    written({"data/t.csv": GOOD})
    folder.write(".git/info/attributes", "*.csv filter=upper\n")
    git("config", "filter.upper.clean", "tr a-z A-Z")
    hook = folder.write(".git/hooks/pre-commit", "#!/bin/sh\necho not today >&2; exit 1\n")
    hook.chmod(0o755)
    assert "not today" in folder.fails("load")
    assert git("diff", "--cached", "--name-only") == ""
    hook.unlink()
    folder.succeeds("load")
    assert remote.files()["data/t.csv"] == GOOD.upper()


def test_a_new_repository_without_a_remote_gets_its_first_commit(folder, written):
    git = Git(folder.root)
    git("init")
    written({"t.csv": GOOD})
    assert "not pushed" in folder.succeeds("load").err
    assert json.loads(git.files()["datapackage.json"]) == folder.json()


@pytest.mark.parametrize(
    ("command", "problem"),
    [(["switch", "--detach"], "not on a branch"), (["switch", "-c", "new"], "has no upstream")],
)
def test_nothing_is_committed_where_it_could_not_be_pushed(folder, git, written, command, problem):
    written({"t.csv": GOOD})
    git(*command)
    assert problem in folder.fails("load")
    assert len(git.subjects()) == 1


def test_a_merge_in_progress_is_not_concluded(folder, git, remote, written):
    written({"t.csv": GOOD})
    remote.commit({"theirs.md": b"meanwhile"})
    git("pull", "--no-ff", "--no-commit", "--no-rebase")
    assert "middle of a merge" in folder.fails("load")


def test_the_package_must_be_in_the_repository(folder, written):
    written({"t.csv": GOOD})
    assert "Work in a clone" in folder.fails("load", GIT_CEILING_DIRECTORIES=str(folder.root.parent))
    Git(folder.root)("init", "inner")
    assert "outside the repository" in folder.fails("load", "-d", "../datapackage.json", cwd="inner")
