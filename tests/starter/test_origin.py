"""What a new project's pyproject.toml requires, for each record that an installer may have left."""

import json
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement

from cartage_core.starter import create_project
from tests.support.github import GIT_ENVIRON
from tests.support.needs import program

COMMIT = "0123456789abcdef0123456789abcdef01234567"
GIT = {"vcs_info": {"vcs": "git", "commit_id": COMMIT, "requested_revision": "main"}}
CODE = "cartage_core/version.py"


@pytest.fixture
def required(tmp_path, monkeypatch):
    """The URL that a project requires, if the copy was installed with this record and these files."""

    def url_for(record, files=()):
        site = tmp_path / "site"
        about = {"METADATA": "Name: cartage-dagster\nVersion: 1\n", "RECORD": "".join(f"{one},,\n" for one in files)}
        about |= {"direct_url.json": json.dumps(record)} if record else {}
        write(site / "cartage_dagster-1.dist-info", about)
        write(site, dict(files))
        monkeypatch.syspath_prepend(site)
        create_project(tmp_path / "new")
        text = (tmp_path / "new/pyproject.toml").read_text()
        assert "s3cret" not in text
        urls = {one.name: one.url for one in map(Requirement, tomllib.loads(text)["project"]["dependencies"])}
        return urls.get("cartage-dagster", "nothing")

    return url_for


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def committed(folder, files):
    write(folder, files)
    for command in ("init -q", "add .", "commit -qm first", "rev-parse HEAD"):
        said = subprocess.check_output([program("git"), *command.split()], cwd=folder, env=GIT_ENVIRON, text=True)
    return said.strip()


@pytest.mark.parametrize(
    ("url", "more", "expected"),
    [
        ("https://git.example/c.git", GIT, f"git+https://git.example/c.git@{COMMIT}"),
        ("https://s3cret@git.example/c.git", GIT, f"git+https://git.example/c.git@{COMMIT}"),
        ("https://me:s3cret@x@git.example:8443/c.git", GIT, f"git+https://git.example:8443/c.git@{COMMIT}"),
        ("ssh://git:s3cret@git.example/c.git", GIT, f"git+ssh://git@git.example/c.git@{COMMIT}"),
        ("https://git.example/c", GIT | {"subdirectory": "a"}, f"git+https://git.example/c@{COMMIT}#subdirectory=a"),
        (
            "https://files.example/c.whl?signature=s3cret",
            {"archive_info": {"hashes": {"sha256": "ab12"}}},
            "https://files.example/c.whl#sha256=ab12",
        ),
        ('file:///my "wheels"/100%25/c.whl', {"archive_info": {}}, "file:///my%20%22wheels%22/100%25/c.whl"),
        ("file:///no/longer/there", {"dir_info": {}}, "file:///no/longer/there"),
    ],
)
def test_a_url_is_pinned_and_has_no_credential(required, url, more, expected):
    assert required({"url": url, **more}) == expected


def test_without_a_record_no_index_is_asked_for_the_name(required):
    assert required(None) == "nothing"


@pytest.mark.parametrize(
    ("installed", "edited", "is_pinned"),
    [
        ({}, {}, True),  # editable
        ({}, {CODE: "edited"}, False),
        ({CODE: "committed"}, {}, True),
        ({CODE: "of an earlier commit"}, {}, False),
        ({CODE: "committed", "cartage_core/since_removed.py": ""}, {}, False),
    ],
)
def test_a_clone_is_pinned_only_to_a_commit_that_this_copy_is(required, tmp_path, installed, edited, is_pinned):
    clone = tmp_path / "my clone"
    commit = committed(clone, {"pyproject.toml": "", CODE: "committed"})
    write(clone, edited)
    found = required({"url": clone.as_uri(), "dir_info": {"editable": not installed}}, installed)
    assert found == (f"git+{clone.as_uri()}@{commit}" if is_pinned else clone.as_uri())


def test_a_folder_inside_a_repository_is_its_subdirectory(required, tmp_path):
    commit = committed(tmp_path / "all", {"tools/c/pyproject.toml": ""})
    found = required({"url": (tmp_path / "all/tools/c").as_uri(), "dir_info": {}})
    assert found == f"git+{(tmp_path / 'all').as_uri()}@{commit}#subdirectory=tools/c"


def test_a_folder_that_a_repository_ignores_has_no_commit(required, tmp_path):
    committed(tmp_path / "all", {".gitignore": "c/", "c/pyproject.toml": ""})
    assert required({"url": (tmp_path / "all/c").as_uri(), "dir_info": {}}) == (tmp_path / "all/c").as_uri()
