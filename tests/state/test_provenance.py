"""What each run records of who started it, the commit, and its files."""

import getpass
import hashlib
import json
import subprocess

from cartage_core.state import history
from tests.support import needs
from tests.support.posting import BAD, exported, sheet


def git(workspace, *arguments):
    command = [needs.program("git"), "-c", "user.name=Ana", "-c", "user.email=ana@example.com", *arguments]
    return subprocess.run(command, cwd=workspace.root, check=True, capture_output=True, text=True).stdout.strip()


def recorded(orders):
    return [run["provenance"] for run in orders.cartage("report", "p", "--json").json["destinations"][0]["runs"]]


def read(role, path, name=None):
    return {"role": role, "name": name or path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def test_each_run_keeps_the_hashes_of_the_files_that_it_read(orders):
    lookup = read("lookup", orders.workspace.write("maps/c.csv", "old,new\n7,70\n"), "maps/c.csv")
    orders.pipeline(transforms=[{"lookup": {"field": "customer", "file": "maps/c.csv"}}], key="order")
    first = read("source", orders.file(1, (2, BAD), name="a.csv"))
    orders.run("--advance-state")
    second = read("source", orders.file(3, name="b.csv"))
    printed = orders.run().json["provenance"]
    fix = sheet(orders.workspace, exported(orders.workspace), material="PUMP")
    orders.run(*fix, command="retry")
    runs = recorded(orders)
    assert [run["files"] for run in runs] == [[lookup, first], [lookup, second], [lookup, read("fixes", fix[1])]]
    assert runs[1] == printed and printed["by"].startswith(f"{getpass.getuser()}@")


def test_the_commit_is_recorded_with_whether_the_project_differs_from_it(orders, monkeypatch):
    def seen():
        origin = orders.run().json["provenance"]
        return origin["commit"], origin["uncommitted"]

    workspace = orders.workspace
    assert seen() == (None, False)
    monkeypatch.setenv("CARTAGE_COMMIT", "abc123")
    git(workspace, "init")
    assert seen() == ("abc123", False)
    git(workspace, "add", "cartage.yaml", "connections.yaml", "pipelines")
    git(workspace, "commit", "-m", "Start")
    commit = git(workspace, "rev-parse", "HEAD")
    orders.file(1)
    assert seen() == (commit, False)
    step = workspace.write("steps/new.py", "")
    assert seen() == (commit, True)
    step.unlink()
    orders.pipeline(batch_size=7)
    assert seen() == (commit, True)


def test_the_files_are_on_record_before_the_first_call(orders, monkeypatch):
    from cartage_core.pipelines.delivery.journal import LedgerJournal

    intend, stored = LedgerJournal.intend, []

    def watched(*arguments):
        stored.append(json.loads(orders.stored("history.json"))["runs"][-1])
        intend(*arguments)

    monkeypatch.setattr(LedgerJournal, "intend", watched)
    source = read("source", orders.file(1))
    orders.run()
    assert (stored[0]["status"], stored[0]["provenance"]["files"]) == ("interrupted", [source])


def test_what_a_person_decided_outlasts_the_runs_that_are_kept(orders, monkeypatch):
    monkeypatch.setattr(history, "RUNS_KEPT", 1)
    orders.file((1, BAD))
    orders.run()
    orders.cartage("rejects", "dismiss", "p", "--all")
    orders.run()
    assert [run["kind"] for run in json.loads(orders.stored("history.json"))["runs"]] == ["dismiss", "run"]
    assert "@" in recorded(orders)[0]["by"]
