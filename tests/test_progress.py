"""What is shown of long work, and when. The clock is the test's own."""

import threading

import pytest

from cartage_core.progress import Phase, Watcher
from cartage_core.records import Batch
from cartage_core.results import RunResult
from cartage_core.tables.share import ReadShare
from tests.support.posting import BAD, exported, retry, sheet


class Watched:
    def __init__(self, every=10):
        self.now, self.done, self.shown = 0, 0, []
        self.watcher = Watcher(lambda status: self.shown.append(status.text), every, lambda: self.now)

    def begin(self, name, **phase):
        self.done = 0
        self.watcher.begin(Phase(name, **{"done": lambda: self.done} | phase))

    def at(self, now, done=0):
        self.now, self.done, self.shown = now, done, []
        self.watcher.look()
        return self.shown[0] if self.shown else None


@pytest.fixture
def watched(monkeypatch):
    monkeypatch.delenv("CARTAGE_PROGRESS_DELAY")
    return Watched()


def test_nothing_is_shown_for_two_seconds_and_then_a_line_now_and_then(watched):
    watched.begin("posting", total=12_000, result=RunResult(rejected=3))
    assert watched.at(1.9, 190) is None
    assert watched.at(2, 200) == "posting 200 of 12,000 rows (1%), 100/s, 0:02 so far, 1:58 left, 3 rejected"
    assert watched.at(11, 1100) is None
    assert watched.at(12, 1200).startswith("posting 1,200 of 12,000 rows (10%), 100/s, 0:12 so far, 1:48 left")


def test_a_new_phase_is_shown_once_it_has_lasted_and_a_silent_one_keeps_moving(watched):
    watched.begin("reading")
    assert watched.at(2, 5) == "reading 5 rows, 2.5/s, 0:02 so far"
    watched.begin("loading", done=None, total=5)
    assert watched.at(3) is None
    assert [watched.at(4), watched.at(3667)] == ["loading 5 rows, 0:02 so far", "loading 5 rows, 1:01:05 so far"]


def test_the_time_left_follows_the_last_minute_and_is_not_given_at_a_standstill(watched):
    watched.begin("posting", total=7000)
    watched.at(60, 6000)
    assert watched.at(120, 6060) == "posting 6,060 of 7,000 rows (86%), 1.0/s, 2:00 so far, 15:40 left"
    assert watched.at(180, 6060) == "posting 6,060 of 7,000 rows (86%), 0.0/s, 3:00 so far"


def test_a_share_of_the_files_gives_the_time_left_and_a_download_counts_bytes(watched):
    watched.begin("reading", share=lambda: 0.25)
    assert watched.at(10, 1000) == "reading 1,000 rows (25%), 100/s, 0:10 so far, 0:30 left"
    watched.begin("downloading a.csv", total=10**7, unit="bytes")
    assert watched.at(20, 5 * 10**6) == "downloading a.csv 5.0 of 10.0 MB (50%), 0.5 MB/s, 0:10 so far, 0:10 left"


@pytest.mark.parametrize(
    ("name", "format", "share"), [("b.csv", "csv", 0.625), ("b.csv.gz", "csv", None), ("b.xlsx", "xlsx", None)]
)
def test_the_share_of_a_file_is_known_only_from_its_lines(tmp_path, name, format, share):
    files = {"a.csv": tmp_path / "a.csv", name: tmp_path / name}
    files["a.csv"].write_text("x\n" * 2)
    files[name].write_text("x\n" * 6)
    read = ReadShare(files)
    read.see(Batch.of([{}, {}], name, [2, 3], format=format))
    assert (read.rows, read.share()) == (2, share)


@pytest.fixture
def phases(monkeypatch):
    """Each phase that a command goes through, as it stood when the next began."""
    ended, begin = [], Watcher.begin

    def note(watcher, phase):
        if last := watcher.phase:
            ended.append((last.name, last.done and last.done(), last.total or last.share()))
        begin(watcher, phase)

    monkeypatch.setattr(Watcher, "begin", note)
    return ended


def test_the_phases_of_a_posting_and_of_its_retry(orders, phases):
    orders.pipeline(key="order")
    orders.file(1, 2)
    orders.run()
    orders.file(1, 2, 3, 4, (5, BAD))
    phases.clear()
    orders.run()
    assert [one for one in phases if one[1]] == [("staging", 5, 1), ("checking", 5, 5), ("posting", 3, 3)]
    fixes = sheet(orders.workspace, exported(orders.workspace), material="PUMP")
    phases.clear()
    retry(orders, *fixes)
    assert [one for one in phases if one[1]] == [("staging", 1, 1), ("checking", 1, 1), ("retrying", 1, 1)]


@pytest.mark.parametrize(("flag", "name"), [("--dry-run", "rehearsing"), ("--simulate", "simulating")])
def test_a_rehearsal_counts_the_rows_that_pass(orders, phases, flag, name):
    orders.pipeline(key="order")
    orders.file(1, 2, (3, BAD))
    orders.run(flag)
    assert (name, 3, 3) in phases


def test_a_pipe_gets_lines_on_stderr_while_the_work_is_silent(orders, monkeypatch):
    shown, answer, look = threading.Event(), orders.mock.answer, Watcher.look

    def noted(watcher):
        phase = watcher.phase
        look(watcher)
        if phase and phase.name == "posting":
            shown.set()

    monkeypatch.setenv("CARTAGE_PROGRESS_DELAY", "0")
    monkeypatch.setattr(Watcher, "look", noted)
    monkeypatch.setattr(orders.mock, "answer", lambda *call: shown.wait(60) and answer(*call))
    orders.file(1, 2)
    ran = orders.run()
    assert ran.json["ok"] == 2 and "p: posting 0 of 2 rows (0%)" in ran.err and "\x1b" not in ran.err


def test_a_delay_that_is_no_number_is_named(orders, monkeypatch):
    monkeypatch.setenv("CARTAGE_PROGRESS_DELAY", "soon")
    ran = orders.run()
    assert ran.code == 2 and "CARTAGE_PROGRESS_DELAY is 'soon'" in ran.err


def test_reconciling_knows_how_many_rows_it_has_to_compare(orders, monkeypatch):
    orders.pipeline(key="order")
    orders.file(1, 2, 3)
    orders.run()
    seen, begin = [], Watcher.begin
    monkeypatch.setattr(Watcher, "begin", lambda watcher, phase: seen.append(phase) or begin(watcher, phase))
    assert orders.cartage("reconcile", "p", "--offline").code == 0
    assert (seen[-1].name, seen[-1].done(), seen[-1].total) == ("comparing", 3, 3)
