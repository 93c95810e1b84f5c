"""Several packages in one repository, on GitHub and in a clone."""

import json

import pytest

from tests.support.dpetl import BAD, GOOD, OLD, table
from tests.support.github import Git, mocked_github

pytestmark = pytest.mark.usefixtures("waits")


class Shared:
    def __init__(self, folder, written, git, target):
        self.folder, self.written, self.git, self.target = folder, written, git, target

    def write(self, at, path, files, **keys):
        self.written(files, at=f"datapackages/{at}", dpetl_load=self.target | {"path": path}, **{"name": at} | keys)

    def publish(self, at, path, files, *flags, **keys):
        self.write(at, path, files, **keys)
        return self.folder.succeeds("load", "-d", f"datapackages/{at}", *flags)

    def refused(self, at, path, files, **keys):
        self.write(at, path, files, **keys)
        before = self.git.subjects()
        text = self.folder.fails("load", "-d", f"datapackages/{at}")
        assert self.git.subjects() == before
        return text

    def data(self):
        return {path: content for path, content in self.git.files().items() if path.endswith(".csv")}


@pytest.fixture
def clone(folder, written):
    git = Git(folder.root)
    git("init")
    git("add", folder.write(".gitignore", ".env\ndatapackages/\n"))
    git("commit", "-m", "first")
    return Shared(folder, written, git, {})


@pytest.fixture
def github(folder, written, tmp_path):
    with mocked_github(tmp_path / "github") as server:
        folder.environ |= server.environ
        shared = Shared(
            folder, written, server.add("ana/data", {"README.md": b"one"}), {"owner": "ana", "repo": "data"}
        )
        shared.server = server
        yield shared


@pytest.fixture(params=["github", "clone"])
def shared(request):
    return request.getfixturevalue(request.param)


def test_each_package_changes_its_own_folder_alone(folder, shared):
    shared.write("a", "./pub//a/", {"data/t.csv": GOOD, "data/gone.csv": OLD})
    shared.write("b", "pub\\b", {"data/t.csv": OLD, "data/gone.csv": BAD})
    folder.succeeds("load")
    theirs = shared.git.files()["pub/b/datapackage.json"]
    listed = shared.publish("a", "pub/a", {"data/t.csv": BAD}, "--dry-run").out.splitlines()[1:]
    assert listed == ["changed  pub/a/data/t.csv", "changed  pub/a/datapackage.json", "deleted  pub/a/data/gone.csv"]
    assert "is up to date" in folder.succeeds("load").out
    assert shared.data() == {"pub/a/data/t.csv": BAD, "pub/b/data/t.csv": OLD, "pub/b/data/gone.csv": BAD}
    assert shared.git.files()["pub/b/datapackage.json"] == theirs
    assert json.loads(theirs)["resources"][0]["path"] == "data/t.csv" and b"dpetl" not in theirs


@pytest.mark.parametrize(
    ("path", "files", "keys", "problem"),
    [
        ("pub/a", {"u.csv": OLD}, {}, "folder 'pub/a' holds package 'a'"),
        ("pub/a", {"u.csv": OLD}, {"name": None}, "needs a name"),
        ("pub/a/data", {"t.csv": OLD}, {}, "pub/a/data/t.csv belongs to the package of pub/a/datapackage.json"),
        ("pub/a/data", {"t.csv": GOOD}, {}, "belongs to the package of pub/a/datapackage.json"),
        ("pub", {"a/data/t.csv": OLD}, {}, "belongs to the package of pub/a/datapackage.json"),
        ("pub", {"a/datapackage.json": b"{}"}, {}, "belongs to the package of pub/a/datapackage.json"),
        ("pub", {"a": OLD}, {}, "would take the place of 'pub/a/'"),
        ("pub/a/data/t.csv", {"u.csv": OLD}, {}, "would take the place of 'pub/a/data/t.csv'"),
        ("../out", {"u.csv": OLD}, {}, "leads out"),
        (".git/hooks", {"u.csv": OLD}, {}, "nothing can be published into '.git'"),
    ],
)
def test_the_files_of_another_package_are_not_touched(shared, path, files, keys, problem):
    shared.publish("a", "pub/a", {"data/t.csv": GOOD})
    assert problem in shared.refused("b", path, files, **keys)


def test_two_packages_of_one_name_cannot_share_a_folder(folder, shared):
    for at in "ab":
        shared.write(at, "pub", {f"{at}.csv": GOOD}, name="copied")
    assert "pub is also the folder of datapackages/a" in folder.fails("load")
    assert shared.data() == {"pub/a.csv": GOOD}


def test_a_folder_may_lie_in_the_package_at_the_root(github):
    github.publish("a", None, {"data/t.csv": GOOD})
    github.publish("b", "data", {"u.csv": OLD})
    github.publish("a", ".", {"t.csv": GOOD})
    assert github.data() == {"t.csv": GOOD, "data/u.csv": OLD}


def test_a_package_that_takes_the_folder_meanwhile_is_noticed(folder, github):
    theirs = {"pub/datapackage.json": b'{"resources": [{"path": "t.csv"}]}', "pub/t.csv": OLD}
    github.server.before("PATCH", "refs", lambda: github.git.commit(theirs))
    github.write("a", "pub", {"t.csv": GOOD})
    assert "holds a package without a name" in folder.fails("load")
    assert github.data() == {"pub/t.csv": OLD}


def test_the_copies_in_a_clone_follow_its_commits(folder, clone):
    clone.publish("a", "pub", {"t.csv": GOOD, "gone.csv": OLD})
    clone.publish("a", "pub", {"t.csv": OLD})
    assert (folder.names("pub"), folder.read("pub/t.csv")) == (["datapackage.json", "t.csv"], OLD)
    assert (clone.git("status", "--short"), folder.read("datapackages/a/gone.csv")) == ("", OLD)


@pytest.mark.parametrize(("name", "committed"), [("t.csv", False), ("new.csv", False), ("new.csv", True)])
def test_a_copy_overwrites_nobody_s_work(folder, clone, name, committed):
    clone.publish("a", "pub", {"t.csv": GOOD})
    folder.write(f"pub/{name}", BAD)
    if committed:
        clone.git("add", "pub")
        clone.git("commit", "-m", "mine")
    assert f"pub/{name} is in the way" in clone.refused("a", "pub", {"new.csv": OLD})
    assert folder.read(f"pub/{name}") == BAD


def test_a_refused_commit_leaves_no_copy(folder, clone):
    folder.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    clone.refused("a", "pub", {"t.csv": GOOD})
    assert not folder.names("pub")


@pytest.mark.parametrize("path", [".", "datapackages/b"])
def test_a_copy_is_not_put_where_packages_are_looked_for(clone, path):
    assert "would take the published copy for one" in clone.refused("a", path, {"t.csv": GOOD})


def test_packages_in_place_can_share_a_file_and_it_stays_while_one_lists_it(folder, clone, written):
    for content in (GOOD, OLD):
        written({"datapackages/a/t.csv": content})
        folder.succeeds("load")
        clone.publish("a", "datapackages/a", {"t.csv": content})
    written({"own.csv": GOOD})
    assert "t.csv stays in the repository, as datapackages/a/datapackage.json lists it" in folder.succeeds("load").err
    assert clone.data() == {"datapackages/a/t.csv": OLD, "own.csv": GOOD}


def test_the_files_of_a_glob_come_and_go_with_it(folder, shared):
    resource = table(path="raw/*.csv", dpetl_transform=False)
    folder.package(resource, at="datapackages/a", dpetl_load=shared.target | {"path": "pub"})
    folder.write("datapackages/a/raw/2.csv", OLD)
    for month in (1, 3):
        file = folder.write(f"datapackages/a/raw/{month}.csv", GOOD)
        folder.succeeds("transform")
        folder.succeeds("load")
        assert shared.data() == {f"pub/raw/{month}.csv": GOOD, "pub/raw/2.csv": OLD}
        file.unlink()


def test_a_json_descriptor_of_inputs_is_not_another_package(folder, clone):
    folder.write("raw/t.csv", GOOD)
    clone.git("add", folder.write("datapackage.json", json.dumps({"resources": [table(dpetl_transform=False)]})))
    clone.git("commit", "-m", "the descriptor")
    folder.succeeds("transform")
    folder.succeeds("load")
    assert clone.data() == {"raw/t.csv": GOOD}
