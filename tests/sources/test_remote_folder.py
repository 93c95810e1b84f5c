"""A filesystem connection with a `url`, against a real sshd."""

import os
import shutil
import subprocess
import sys
import threading
import time
from urllib.parse import quote

import pytest
from fsspec.implementations.sftp import SFTPFileSystem

from tests.support.needs import free_port, program
from tests.support.sshd import PASSPHRASE

NEW_FILES = {"connection": "files", "path": "**/*.csv", "incremental": True}


@pytest.fixture
def connect(workspace, sshd, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)

    def connect(**changes):
        workspace.connection("files", "filesystem", **sshd.settings(workspace.root / "data", **changes))
        return workspace.cartage("connections", "test", "files")

    workspace.pipeline(source=NEW_FILES)
    return connect


def test_an_incremental_run_knows_files_by_their_content(workspace, connect):
    assert connect().code == 0
    old = workspace.write("data/2026/a #1.csv", "n\n1\n")
    os.utime(old, (1e9, 1e9))
    (workspace.root / "data/link.csv").symlink_to(workspace.write("elsewhere.txt", "n\n2\n"))
    assert workspace.run().counts("read", "ok") == (2, 2)
    assert workspace.jsonl("output/p.jsonl") == [{"n": "1"}, {"n": "2"}]
    old.rename(workspace.root / "data/renamed.csv")
    assert workspace.run().counts("read") == (0,)
    workspace.write("data/renamed.csv", "n\n3\n")
    assert workspace.run().counts("read") == (1,)


def test_a_file_that_changes_again_within_its_second_is_read_again(workspace, connect, monkeypatch):
    connect()
    now = time.time()
    monkeypatch.setattr("cartage_core.sources.remote_folder._SAME_SECOND", 600)
    for number in "12":
        os.utime(workspace.write("data/a.csv", f"n\n{number}\n"), (now, now))
        assert workspace.run().counts("read") == (1,)


def test_a_file_that_grows_during_its_download_stops_the_run(workspace, connect, monkeypatch):
    connect()
    workspace.write("data/a.csv", "n\n1\n")
    download = SFTPFileSystem.get_file
    grow = lambda *args: (download(*args), workspace.write("data/a.csv", "n\n1\n2\n"))  # noqa: E731
    monkeypatch.setattr(SFTPFileSystem, "get_file", grow)
    ran = workspace.run()
    assert ran.code == 3 and "a.csv changed while it was being read" in ran.text


def test_the_host_key_may_be_given_in_each_usual_form(workspace, connect, sshd, tmp_path):
    keygen = program("ssh-keygen")
    fingerprint = subprocess.check_output([keygen, "-lf", sshd.folder / "ed25519.pub"], text=True).split()[1]
    assert [connect(host_key=key).code for key in (fingerprint, sshd.public("rsa"))] == [0, 0]
    hosts = workspace.write("hosts", f"@cert-authority * {sshd.public('user')}\nx,{sshd.host} {sshd.public('rsa')}\n")
    assert connect(host_key=None, known_hosts="hosts").code == 0
    subprocess.run([keygen, "-H", "-f", hosts], check=True, capture_output=True)
    (tmp_path / ".ssh").mkdir()
    shutil.copy(hosts, tmp_path / ".ssh/known_hosts")
    assert connect(host_key=None).code == 0


def test_an_unknown_or_changed_host_key_is_refused_before_any_login(workspace, connect, sshd):
    right, wrong = sshd.public("ed25519"), sshd.public("user")
    logins = (sshd.folder / "log").read_text().count("Accepted")
    for hosts, host_key, verdict in [
        ("", None, "is not in"),
        (f"127.0.0.1 {right}", None, "is not in"),
        (f"{sshd.host} {right}\n@revoked * {right}", None, "is not in"),
        (f"{sshd.host} {wrong}", None, "differs from the one in"),
        (f"{sshd.host} {right}", wrong, "differs from the one in 'host_key'"),
    ]:
        workspace.write("hosts", hosts)
        ran = connect(host_key=host_key, known_hosts="hosts", storage_options={"host_key_policy": "auto_add"})
        assert ran.code == 3 and f"the host key of {sshd.host} {verdict}" in " ".join(ran.text.split())
    assert workspace.run().code == 3
    assert (sshd.folder / "log").read_text().count("Accepted") == logins
    for thread in threading.enumerate():
        if type(thread).__module__ == "paramiko.transport":
            assert not thread.is_active()


def test_no_password_is_shown(workspace, connect, sshd):
    url = sshd.settings(workspace.root / "data")["url"]
    encoded, locked = url.replace("@", f":{quote(PASSPHRASE, '')}@"), str(sshd.folder / "locked")
    for changes, code, text in [
        ({"key_file": locked, "passphrase": PASSPHRASE}, 0, url),
        ({"key_file": locked, "url": encoded}, 0, url),  # paramiko tries a password as the passphrase too
        ({"key_file": None, "url": f"sftp://nobody-here@127.0.0.1:{sshd.port}", "password": PASSPHRASE}, 3, "refused"),
        ({"url": encoded + "/absent"}, 3, "cannot read the folder"),
        ({"url": encoded.replace(f":{sshd.port}/", f":{free_port()}/")}, 3, "Unable to connect"),
        ({"url": url.replace("@", f":{PASSPHRASE}@")}, 2, "'url' is not the URL of a folder"),
    ]:
        tested = connect(**changes)
        assert tested.code == code and text in tested.text, tested.text
        shown = [tested, workspace.run("--debug"), workspace.cartage("connections", "list")]
        stored = [path.read_bytes() for path in (workspace.root / ".cartage").rglob("*") if path.is_file()]
        assert not any("phrase#4711" in text or "phrase%234711" in text for text in map(str, [*shown, *stored]))


def test_a_folder_may_be_relative_to_the_home(workspace, connect, sshd):
    (sshd.folder / "in box").mkdir()
    (sshd.folder / "in box/a.csv").write_text("n\n1\n")
    connect(url=sshd.settings("/~/in%20box")["url"])
    assert workspace.run().counts("ok") == (1,)


def test_another_driver_is_used_in_the_same_way(workspace):
    workspace.write("data/sub/a.csv", "n\n1\n")
    workspace.connection("files", "filesystem", url=f"file://{workspace.root}/data")
    workspace.pipeline(source=NEW_FILES)
    assert [workspace.run().json["read"] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "sftp://127.0.0.1/x"}, "pip install paramiko"),
        ({"url": "az://container/x"}, "adlfs"),
        ({"url": "gs://bucket/x"}, "gcsfs"),
        ({"url": "stfp://127.0.0.1/x"}, "no driver knows stfp://"),
        ({"url": "simplecache::sftp://127.0.0.1/x"}, "not the URL of a folder"),
        ({"url": "sftp://127.0.0.1/x", "path": "data"}, "either 'path' or 'url'"),
        ({"url": "gs://bucket/x", "host_key": "k"}, "'host_key' is for an sftp:// URL"),
        ({"host_key": "k"}, "'host_key' needs a 'url'"),
    ],
)
def test_a_missing_driver_or_a_wrong_setting_is_named(workspace, monkeypatch, settings, message):
    monkeypatch.delitem(sys.modules, "cartage_core.storage.sftp", raising=False)
    for driver in ("paramiko", "adlfs", "gcsfs"):
        monkeypatch.setitem(sys.modules, driver, None)
    workspace.connection("files", "filesystem", **settings)
    ran = workspace.cartage("connections", "test", "files")
    assert ran.code == 2 and message in ran.text


def test_it_cannot_hold_state(workspace, connect):
    connect()
    workspace.settings(state={"dev": {"connection": "files"}})
    ran = workspace.run()
    assert ran.code == 2 and "a filesystem connection with a 'url' cannot hold state" in ran.text
