import datetime as dt
import gzip
import json
import signal
import subprocess
import sys
from xml.etree import ElementTree

import polars as pl
import pytest

from cartage_core.contracts.context import RunContext, Services
from cartage_core.destinations.file import FileDestination
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.records import Batch
from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.read import read_table
from tests.support.tables import Read

FORMATS = ["jsonl", "json", "xml", "csv", "xlsx", "parquet"]
RECORDS = [{"a": "0010", "b": None}, {"a": "é\u2028", "b": "x\ny"}]


@pytest.fixture
def cautions():
    return []


@pytest.fixture
def destination(tmp_path, cautions):
    def destination(run_id="R1", incremental=False, retry=False, **options):
        made = FileDestination({"path": "out"}, options, tmp_path)
        run = {"incremental": incremental, "retry": retry}
        made.bind(RunContext("p", "p__x", "dev", run_id, Services(), cautions.append, cautions.append, **run))
        return made

    return destination


def published(destination, *batches):
    results = [destination.write_batch(Batch.of(batch, "t.csv", range(2, 2 + len(batch)))) for batch in batches]
    destination.finish(True)
    return destination.output_path().read_bytes(), [error for result in results for error in result.errors]


def listing(tmp_path):
    return sorted(path.name for path in (tmp_path / "out").iterdir())


@pytest.mark.parametrize("kind", FORMATS)
def test_rows_and_frames_give_one_file_without_source(destination, tmp_path, kind):
    content, errors = published(destination(format=kind), pl.DataFrame(RECORDS))
    assert (content, errors) == published(destination(format=kind), RECORDS[:1], RECORDS[1:])
    assert (errors, b"_source" in content, listing(tmp_path)) == ([], False, [f"p.{kind}"])


@pytest.mark.parametrize("kind", FORMATS)
def test_a_failed_run_keeps_the_earlier_file_and_leaves_nothing(destination, tmp_path, kind):
    before, _ = published(destination(format=kind), RECORDS)
    failing = destination(format=kind)
    assert failing.write_batch(Batch.of([{"a": "new"}])).ok == 1
    assert failing.output_path().read_bytes() == before
    failing.finish(False)
    assert (failing.output_path().read_bytes(), listing(tmp_path)) == (before, [f"p.{kind}"])


def test_nothing_read_changes_nothing(destination, tmp_path):
    destination().finish(True)
    assert not (tmp_path / "out").exists()
    before, _ = published(destination(), RECORDS)
    assert published(destination(), [])[0] == before


@pytest.mark.parametrize("kind", FORMATS)
def test_all_rows_filtered_gives_an_empty_file(destination, kind):
    published(destination(format=kind), RECORDS)
    emptied = destination(format=kind)
    emptied.publish_empty()
    content, _ = published(emptied)
    if kind in ("json", "xml"):
        assert len(json.loads(content) if kind == "json" else ElementTree.XML(content)) == 0
    else:
        assert Read.of(read_table(emptied.output_path(), f"p.{kind}", ReadOptions())).rows == []


@pytest.mark.parametrize(
    ("options", "bad", "words"),
    [
        ({"format": "xml"}, {"a": "secret\x00"}, "'a' holds a control character"),
        ({"format": "csv"}, {"a": "secret", "c": "1"}, "lacks: 'c'"),
        ({"format": "parquet"}, {"a": "secret", "c": "1"}, "lacks: 'c'"),
        ({"format": "csv", "encoding": "latin-1"}, {"a": "secret €"}, "latin-1 cannot encode"),
        ({"format": "xlsx"}, {"a": "secret" * 6000}, "longer than 32,767"),
        *(({"format": kind}, {"a": "secret\ud800"}, "'a'" if kind in "xml csv" else "surrogate") for kind in FORMATS),
    ],
)
def test_a_record_that_the_format_cannot_hold_is_rejected_alone(destination, tmp_path, options, bad, words):
    good = [{"a": "1", "b": "2"}, {"a": "3"}]
    rehearsing = destination(**options)
    rehearsed = [rehearsing.rehearse(Batch.of(batch)) for batch in (good[:1], [bad, good[1]])]
    assert ([result.ok for result in rehearsed], (tmp_path / "out").exists()) == ([1, 1], False)
    content, (error,) = published(destination(**options), good[:1], [bad, good[1]])
    assert content == published(destination(**options), good)[0]
    assert (error.stage, error.source, error.original) == ("destination", "t.csv:2", bad)
    assert words in error.message == rehearsed[1].errors[0].message
    assert "secret" not in error.message


def test_csv_options(destination):
    options = {"format": "csv", "delimiter": ";", "encoding": "utf-8-sig", "escape_formulas": True}
    assert published(destination(**options), [{"a": "=1", "b": None}])[0].decode() == "\ufeffa;b\n'=1;\n"
    assert published(destination(format="csv"), [{"a": "=1", "b": True}])[0] == b"a,b\n=1,True\n"


def test_names(destination, tmp_path):
    today = f"{dt.datetime.now(dt.UTC):%Y%m%d}"
    dated = destination(format="csv", file="{date}/{pipeline}_{run_id}.{ext}.gz")
    assert gzip.decompress(published(dated, [{"a": 1}])[0]) == b"a\n1\n"
    assert dated.output_path() == tmp_path / "out" / today / "p_R1.csv.gz"


def test_a_retry_does_not_replace_the_output(destination):
    assert destination(retry=True, file="a.b.jsonl.gz").output_path().name == "a.b.retry-R1.jsonl.gz"
    assert destination(retry=True, file="{run_id}.{ext}").output_path().name == "R1.jsonl"


def test_cautions(destination, cautions):
    destination()
    destination(incremental=True, file="{run_id}.{ext}")
    assert cautions == []
    destination(incremental=True, file="{pipeline}_{date}.{ext}")
    destination(file="p.csv")
    assert "only the new rows" in cautions[0] and "{run_id}" in cautions[0]
    assert "set 'format: csv'" in cautions[1]


@pytest.mark.parametrize(
    ("kind", "syntax", "shown"),
    [
        ("jsonl", "json", '{"a":"1","b":"x\\n  y"}'),
        ("xlsx", "json", '{"a":"1","b":"x\\n  y"}'),
        ("json", "json", '{\n  "a": "1",\n  "b": "x\\n  y"\n}'),
        ("xml", "xml", "<record>\n  <a>1</a>\n  <b>x\n  y</b>\n</record>"),
        ("csv", "text", '1,"x\n  y"'),
    ],
)
def test_preview(destination, kind, syntax, shown):
    made = destination(format=kind)
    assert made.preview([{"a": "1", "b": "x\n  y", "_source": "t.csv:2"}]) == [shown]
    assert (made.preview_label, made.preview_syntax) == ("output", syntax)


def test_every_mistake_is_reported(tmp_path):
    options = {"formt": "csv", "file": "{pipline}.csv", "root": "a b", "sheet": "a/b", "encoding": "rot13"}
    with pytest.raises(CartageError) as raised:
        FileDestination({}, options, tmp_path)
    wanted = ["'path' is missing", "mean 'format'", "mean 'pipeline'", "XML element", "worksheet", "unknown encoding"]
    assert ([word for word in wanted if word not in str(raised.value)], len(raised.value.problems)) == ([], 6)


@pytest.mark.parametrize(
    "options",
    [{"file": "{"}, {"file": "{}"}, {"file": "{date:%Y}"}, {"file": "{ext.x}"}, {"file": "a/"}, {"delimiter": ";"}],
)
def test_options_that_cannot_work(destination, options):
    with pytest.raises(CartageError, match=r"'file'|'date'|no effect on jsonl"):
        destination(**options)


def test_a_folder_that_cannot_be_written(destination, tmp_path):
    assert FileDestination.check_connection({"path": "out/new"}, tmp_path) == f"writes to {tmp_path}/out/new"
    (tmp_path / "out").write_text("a file")
    with pytest.raises(FatalRunError, match="out is not a writable folder"):
        FileDestination.check_connection({"path": "out/new"}, tmp_path)
    with pytest.raises(FatalRunError, match=r"cannot write .*p\.jsonl"):
        destination().write_batch(Batch.of(RECORDS))


def test_two_runs_at_once_each_publish_a_whole_file(destination, tmp_path):
    slow = destination()
    slow.write_batch(Batch.of([{"run": 1}]))
    assert published(destination(), [{"run": 2}])[0] == b'{"run":2}\n'
    assert (published(slow)[0], listing(tmp_path)) == (b'{"run":1}\n', ["p.jsonl"])


KILLED = """
import os, pathlib, signal, sys
from cartage_core.destinations.file import FileDestination
sink = FileDestination({"path": "out"}, {"format": "xlsx", "file": "p_R0.xlsx"}, pathlib.Path(sys.argv[1]))
from cartage_core.records import Batch
sink.write_batch(Batch.of([{"a": "1"}]))
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_the_next_run_clears_up_after_a_killed_one(destination, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == -signal.SIGKILL
    assert len(listing(tmp_path)) == 2
    (tmp_path / "out" / "other.xlsx.0123abcd.partial").touch()
    published(destination(format="xlsx", file="{pipeline}_{run_id}.{ext}"), RECORDS)
    assert listing(tmp_path) == ["other.xlsx.0123abcd.partial", "p_R1.xlsx"]
