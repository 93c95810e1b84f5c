"""The filesystem and s3 sources, and their state."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cartage_core.records import Batch
from cartage_core.sources.alignment import aligned


@pytest.fixture(params=["filesystem", "s3"])
def put(request, workspace):
    """Writes a file where the connection `files` points."""
    if request.param == "filesystem":
        return lambda name, text: workspace.write(f"data/{name}", text)
    bucket = request.getfixturevalue("bucket")
    workspace.connection("files", "s3", **bucket.settings, prefix="/in/")
    return lambda name, text: bucket.put(f"in/{name}", text)


def incremental(workspace, path="*.csv"):
    workspace.pipeline(source={"connection": "files", "path": path, "incremental": True})


def sources(workspace):
    return [record["_source"] for record in workspace.cartage("plan", "p", "--json").json["records"]]


def test_files_are_read_in_order_and_text_stays_text(workspace, put):
    put("b.csv", "n\nNA\n")
    put("a.csv", '\ufeffn\n0010\n\n" two\nlines"\n')
    put("~$a.csv", "n\nlock file\n")
    put("c.txt", "n\nother\n")
    workspace.pipeline()
    assert workspace.run().code == 0
    assert workspace.jsonl("output/p.jsonl") == [{"n": "0010"}, {"n": " two\nlines"}, {"n": "NA"}]
    assert sources(workspace) == ["a.csv:2", "a.csv:5"]


def test_only_new_and_changed_files_are_read(workspace, put):
    incremental(workspace)
    put("a.csv", "n\n1\n")
    assert workspace.run().json["read"] == 1
    put("a.csv", "n\n1\n")
    put("b.csv", "n\n2\n3\n")
    files = workspace.cartage("plan", "p", "--json").json["files"]
    assert files == [{"file": "a.csv", "process": False}, {"file": "b.csv", "process": True}]
    assert workspace.run().json["read"] == 2
    put("a.csv", "n\n9\n")
    assert [workspace.run(*flags).json["read"] for flags in ([], [], ["--full-refresh"])] == [1, 0, 3]


def test_short_files_keep_their_order_notes_and_state_among_others(workspace):
    incremental(workspace)
    texts = {"a": "n;m\n1;x\n", "b": "Title\n\nn,m\n2,x\n", "c": "n;m\n3;x\n", "d": "n,_id,_reason\n9,r,why\n"}
    for name, text in (texts | {"e": texts["a"]}).items():
        workspace.write(f"data/{name}.csv", text)
    result = workspace.run().json
    assert [record["n"] for record in workspace.jsonl("output/p.jsonl")] == ["1", "2", "3", "1"]
    assert {"a.csv: delimiter ';'", "b.csv: header on line 3", "c.csv: delimiter ';'"} <= set(result["notes"])
    assert "e.csv has the very content of a.csv, and counts as a new file" in result["cautions"]
    hashes = {one["name"]: one["sha256"] for one in result["provenance"]["files"]}
    assert hashes["c.csv"] == hashlib.sha256(texts["c"].encode()).hexdigest()

    workspace.write("data/a.csv", texts["a"])
    workspace.write("data/c.csv", "n;m\n4;x\n")
    workspace.write("data/f.csv", "n;m\n5;x\n")
    assert workspace.run().json["read"] == 2
    assert [record["n"] for record in workspace.jsonl("output/p.jsonl")] == ["4", "5"]


def test_dates_make_no_difference(workspace):
    incremental(workspace)
    first = workspace.write("data/a.csv", "n\n1\n")
    stat = first.stat()
    workspace.run()
    first.touch()
    os.utime(workspace.write("data/b.csv", "n\n2\n"), (1, 1))
    assert workspace.run().json["read"] == 1
    os.utime(workspace.write("data/a.csv", "n\n7\n"), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert workspace.run().json["read"] == 1


def test_a_glob_with_no_match_warns(workspace, put):
    put("a.csv", "n\n1\n")
    workspace.pipeline(source={"connection": "files", "path": "*.cvs"})
    ran = workspace.run()
    assert (ran.code, ran.json["read"]) == (0, 0) and "matches '*.cvs'" in ran.err


def test_what_was_recognised_is_said(workspace, put):
    put("a.csv", "a;b\n1;2\n")
    workspace.pipeline()
    assert all("a.csv: delimiter ';'" in workspace.cartage(command, "p").out for command in ("plan", "run"))


def test_local_globs_recurse_with_two_stars_and_a_missing_folder_is_fatal(workspace):
    workspace.write("data/x/y/a.csv", "n\n1\n")
    incremental(workspace, "**/*.csv")
    assert sources(workspace) == ["x/y/a.csv:2"]
    workspace.connection("files", "filesystem", path="absent")
    assert workspace.run().code == 3


def test_a_file_that_changes_while_it_is_read_is_fatal(workspace):
    path = workspace.write("data/a.csv", "n\n1\n")
    workspace.write("steps.py", f"def grow(record):\n    open({str(path)!r}, 'a').write('2\\n')\n    return record\n")
    workspace.pipeline(transforms=[{"map": "steps:grow"}])
    ran = workspace.run()
    assert (
        (ran.code, ran.json["ok"]) == (3, 0)
        and "changed while" in ran.err
        and not list(workspace.root.glob("output/*"))
    )


@pytest.mark.slow
def test_more_keys_than_one_listing_holds(workspace, bucket):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bucket.put(f"day/{n // 100}/{n:04}.csv", f"n\n{n}\n"), range(1005)))
    workspace.connection("files", "s3", **bucket.settings)
    incremental(workspace, "day/*.csv")
    assert [workspace.run().json["read"] for _ in range(2)] == [1005, 0]


def test_state_on_s3_from_cartage_0_5_reloads_nothing(workspace, bucket):
    bucket.put("lake/a.csv", "n\n1\n")
    etag = bucket.client.head_object(Bucket=bucket.name, Key="lake/a.csv")["ETag"].strip('"')
    bucket.put("lake/state/p/dev/state.json", json.dumps({"files": {"a.csv": etag}}))
    workspace.connection("files", "s3", **bucket.settings, prefix="lake")
    workspace.settings(state={"dev": {"connection": "files", "prefix": "state/"}})
    incremental(workspace)
    assert workspace.cartage("connections", "test", "files").code == 0
    assert workspace.run().json["read"] == 0
    assert b"sha256:" in bucket.get("lake/state/p/dev/state.json")


def test_an_absent_bucket_is_fatal(workspace, bucket):
    workspace.connection("files", "s3", **bucket.settings | {"bucket": "absent"})
    workspace.pipeline()
    assert workspace.run().code == workspace.cartage("connections", "test", "files").code == 3


@pytest.mark.parametrize(
    ("state", "base"), [({"path": "kept"}, "kept"), ({"connection": "files", "prefix": "kept"}, "data/kept")]
)
def test_state_in_another_folder(workspace, state, base):
    workspace.settings(state={"dev": state})
    workspace.pipeline()
    workspace.run()
    assert json.loads(workspace.read(f"{base}/p/dev/state.json"))["last_run"]["read"] == 0


@given(st.lists(st.integers(0, 9), max_size=6), st.integers(1, 5))
def test_batches_are_cut_at_multiples_of_the_batch_size(lengths, size):
    starts = [sum(lengths[:at]) for at in range(len(lengths) + 1)]
    spans = [range(start, start + length) for start, length in zip(starts, lengths, strict=False)]
    batches = list(aligned((Batch.of(pl.DataFrame({"n": span}), "f", span) for span in spans), size))
    assert [(row["n"], row["_source"]) for batch in batches for row in batch] == [
        (n, f"f:{n}") for n in range(starts[-1])
    ]
    assert all(len(batch) % size == 0 for batch in batches[:-1])
