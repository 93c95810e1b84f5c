"""A load into a table that appends, cut short at each point by SIGKILL or an error: no row arrives twice."""

import gzip
import io
import json
import signal
import subprocess
import sys

import duckdb
import pytest

from tests.support.assets import materialize
from tests.support.postgres import postgres_server

KILLER = """
import os, signal, sys
from importlib import import_module
from cartage_core.cli.cartage import main

module, owner, name, when, word = sys.argv[1].split()
owner = getattr(import_module(module), owner)
real = getattr(owner, name)

def killing(*args, **keywords):
    is_due = word == "-" or word in str(args)
    if is_due and when == "before":
        os.kill(os.getpid(), signal.SIGKILL)
    result = real(*args, **keywords)
    if is_due:
        os.kill(os.getpid(), signal.SIGKILL)
    return result

setattr(owner, name, killing)
main(sys.argv[2:])
"""
POINTS = {
    "before": "dlt Pipeline load before -",
    "partly": "dlt.load.load Load complete_package before -",
    "loaded": "dlt Pipeline load after -",
    "saving": "cartage_core.storage.local LocalStore put after dev/rejects.jsonl",
}
CODE = """
import os, pathlib, dlt, pyarrow
def hook(pipeline):
    assert not os.environ.get("BROKEN")
    with pathlib.Path(__file__).with_name("hooked").open("a") as file:
        file.write(pipeline.dataset_name)
def picky(row):
    assert row["id"] != "2" or os.environ.get("MENDED")
    return row
def nested():
    yield [{"id": n, "items": [{"n": 1, "parts": [1]}, {"n": 2}]} for n in "12"]
def arrow():
    yield pyarrow.table({"id": ["1", "2"]})
"""
FILES = {"connection": "files", "path": "*.csv"}


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


class Load:
    def __init__(self, workspace, kind, postgres=None):
        self.workspace, self.kind, self.postgres = workspace, kind, postgres
        self.dataset = f"raw{abs(hash(workspace.root))}"
        settings = {"duckdb": {"credentials": "wh.duckdb"}, "filesystem": {"bucket_url": "lake"}}
        workspace.connection("wh", "dlt", destination=kind, **settings.get(kind) or {"credentials": postgres.url})
        workspace.write("own.py", CODE)
        workspace.write("data/a.csv", "id\n1\n2\n")
        self.pipeline()

    def pipeline(self, source=FILES, transforms=(), **options):
        to = {"connection": "wh", "dataset_name": self.dataset, "table_name": "t", "after_load": "own:hook", **options}
        self.workspace.pipeline(engine="dlt", source=source, transforms=list(transforms), destination=to)

    def kill(self, point, *flags, command="run"):
        arguments = [sys.executable, "-c", KILLER, POINTS[point], command, "p", *flags]
        done = subprocess.run(arguments, cwd=self.workspace.root, capture_output=True, text=True)
        assert done.returncode == -signal.SIGKILL, done.stderr

    def run(self, *flags, code=0):
        ran = self.workspace.run(*flags)
        assert ran.code == code, ran.text
        return ran

    def ids(self, table="t", column="id"):
        query = f"select {column} from {self.dataset}.{table}"
        if self.kind == "filesystem":
            files = (self.workspace.root / "lake" / self.dataset / table).iterdir()
            rows = [[json.loads(line)[column]] for one in files for line in gzip.decompress(one.read_bytes()).split()]
        elif self.postgres:
            rows = self.postgres.sql(query)
        else:
            with duckdb.connect(self.workspace.root / "wh.duckdb") as database:
                rows = database.sql(query).fetchall()
        return "".join(sorted(str(value) for (value,) in rows))

    def account(self, *names):
        account = self.workspace.cartage("report", "p", "--json").json["destinations"][0]["account"]
        return tuple(account[name] for name in names)

    @property
    def is_pending(self):
        return (self.workspace.root / ".cartage/state/p/dev/pending").exists()


@pytest.fixture
def load(request, workspace):
    kind = getattr(request, "param", "duckdb")
    return Load(workspace, kind, request.getfixturevalue("postgres") if kind == "postgres" else None)


@pytest.fixture
def fail_once(load, monkeypatch):
    def fail(*flags):
        monkeypatch.setenv("BROKEN", "1")
        load.run(*flags, code=3)
        monkeypatch.delenv("BROKEN")

    return fail


KILLS = [
    ("duckdb", "before"),
    ("duckdb", "saving"),
    ("postgres", "partly"),
    ("filesystem", "partly"),
    ("filesystem", "loaded"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("load", "point"), KILLS, indirect=["load"])
def test_a_killed_snapshot_arrives_once_beside_the_earlier_one(load, point):
    load.run()
    load.workspace.write("data/a.csv", "id\n3\n4\n")
    load.kill(point)
    assert load.account("loaded", "in_doubt") == (2, 2)
    assert load.run().json["read"] == (2 if point in ("before", "partly") else 0)
    assert load.ids() == "1234" and not load.is_pending
    assert load.account("rows", "loaded", "unread_files") == (4, 4, 0)
    assert load.workspace.read("hooked").count(load.dataset) >= 2


@pytest.mark.slow
def test_a_killed_run_with_rejects_and_a_killed_retry(load, monkeypatch):
    load.pipeline(FILES | {"incremental": True}, [{"map": "own:picky"}])
    load.kill("partly")
    assert load.account("rows", "open", "in_doubt") == (2, 1, 1)
    assert load.workspace.cartage("rejects", "dismiss", "p", "--all").code == 3
    load.run(code=1)
    monkeypatch.setenv("MENDED", "1")
    load.kill("loaded", command="retry")
    assert load.account("rows", "loaded", "in_doubt") == (2, 1, 1)
    assert load.workspace.cartage("retry", "p").code == 0
    load.workspace.write("data/b.csv", "id\n3\n")
    load.run()
    assert load.ids() == "123" and load.account("rows", "loaded") == (3, 3)


@pytest.mark.slow
def test_nested_rows_are_removed_through_their_parents(load):
    load.pipeline({"type": "dlt", "ref": "own:nested"})
    load.run()
    load.kill("partly")
    load.run()
    assert (load.ids(), load.ids("t__items", "n"), load.ids("t__items__parts", "value")) == ("1122", "11112222", "1111")


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "ids"), [("--same-load", "12"), ("--new-load", "1122")])
def test_rows_without_a_load_id_are_a_question(load, answer, ids):
    load.pipeline({"type": "dlt", "ref": "own:arrow"})
    load.kill("partly")
    assert "cannot tell" in load.run(code=3).err
    load.run(answer)
    assert load.ids() == ids


@pytest.mark.parametrize(("answer", "ids"), [("--same-load", "12"), ("--new-load", "11223")])
def test_files_that_changed_after_a_failed_hook_are_a_question(load, fail_once, answer, ids):
    fail_once()
    load.workspace.write("data/b.csv", "id\n3\n")
    assert "not been settled" in load.run("--dry-run").err
    assert "--same-load" in load.run(code=3).err
    load.run(answer)
    assert load.ids() == ids


def test_dagster_finishes_a_load_whose_hook_failed_with_state_on_s3(load, fail_once, bucket):
    load.workspace.connection("lake", "s3", **bucket.settings)
    load.workspace.settings(state={"dev": {"connection": "lake"}})
    load.pipeline(FILES | {"incremental": True})
    load.run()
    load.workspace.write("data/a.csv", "id\n1\n2\n3\n")
    fail_once()
    assert materialize(load.workspace).success
    load.workspace.write("data/a.csv", "id\n1\n2\n3\n4\n")
    load.run()
    assert load.ids() == "1234" and load.account("rows", "loaded") == (4, 4)


def test_a_hook_that_fails_again_leaves_the_load_pending_and_a_reset_forgets_it(load, fail_once):
    fail_once()
    fail_once()
    assert load.is_pending and load.ids() == "12"
    assert load.workspace.cartage("state", "reset", "p", "-y").code == 0
    assert not load.is_pending


@pytest.mark.parametrize(
    "source", [FILES | {"incremental": True}, {"type": "dlt", "ref": "own:nested"}], ids=["f", "d"]
)
def test_a_full_refresh_warns_first_and_replace_replaces_once(load, source):
    load.pipeline(source)
    assert not load.run().err
    ran = load.workspace.cartage("run", "p", "--full-refresh")
    assert ran.err.count("--replace") == 1 and load.ids() == "1122"
    assert "--replace" not in load.run("--replace").err
    assert load.ids() == "12" and load.account("rows", "loaded") == (2, 2)
    load.workspace.write("data/b.csv", "id\n3\n")
    load.run()
    assert load.ids() == ("123" if "path" in source else "1122")


def test_replace_with_rejects_in_a_rehearsal_and_in_dagster(load, monkeypatch):
    load.run()
    assert "--replace" in load.run("--full-refresh", "--dry-run").err
    load.pipeline(FILES, [{"map": "own:picky"}])
    load.run("--replace", code=1)
    monkeypatch.setenv("MENDED", "1")
    load.run()
    assert load.ids() == "12"
    config = {"p": {"replace": True}}
    assert not materialize(load.workspace, config=config, tags={"dagster/retry_number": "1"}).success
    assert materialize(load.workspace, config=config).success and load.ids() == "12"
    load.workspace.pipeline()
    load.run("--replace", code=2)


def test_a_merge_is_neither_warned_of_nor_pending(load, fail_once):
    load.pipeline(write_disposition="merge", primary_key="id")
    fail_once()
    assert not load.is_pending and "--replace" not in load.run("--full-refresh").err


@pytest.mark.slow
def test_a_killed_replace_has_to_be_repeated(load):
    load.pipeline(FILES | {"incremental": True})
    load.run()
    load.workspace.write("data/b.csv", "id\n3\n")
    load.kill("partly", "--replace")
    assert "--replace" in load.run(code=3).err
    load.run("--replace")
    load.run()
    assert load.ids() == "123"


def test_a_pending_load_is_not_looked_for_in_another_dataset(load, fail_once):
    fail_once()
    load.pipeline(dataset_name="other")
    assert "another destination" in load.run(code=3).err
    load.pipeline()
    load.run()
    assert load.ids() == "12"


def test_a_moved_state_folder_stops_the_run_until_the_ledger_follows(load):
    load.pipeline(FILES | {"incremental": True})
    load.run()
    load.workspace.settings(state={"dev": {"path": "kept"}})
    assert "--from-path .cartage/state" in load.run(code=3).err
    assert load.workspace.cartage("ledger", "move", "p", "--from-path", ".cartage/state").code == 0
    load.workspace.write("data/a.csv", "id\n1\n2\n3\n")
    load.run()
    assert load.ids() == "123"


def test_a_replace_whose_rows_are_all_rejected_doubles_nothing_once_they_are_mended(load, monkeypatch):
    load.workspace.write("data/a.csv", "id\n2\n")
    load.pipeline(FILES | {"incremental": True})
    load.run()
    load.pipeline(FILES | {"incremental": True}, [{"map": "own:picky"}])
    assert "none of its 1 rows" in load.run("--replace", code=3).err
    monkeypatch.setenv("MENDED", "1")
    load.run()
    assert load.ids() == "2"


def test_replace_needs_one_pipeline_and_the_name_of_a_protected_environment(load, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert "alone" in load.workspace.cartage("run", "--all", "--replace").err
    load.workspace.settings(protected=["dev"])
    assert "protected" in load.run("--replace", code=2).err
    load.run("--replace", "--confirm", "dev")
