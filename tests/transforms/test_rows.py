"""`map`, `filter` and `batch`, on both engines."""

import os
import sys

import pytest

from tests.support.sap import MATERIALS

STEPS = """
    def add(record, amount):
        return {"n": int(record["n"]) + amount, "none": None}

    def where(record):
        return {"source": record.get("_source")}

    def nothing(record):
        return None

    def even(record):
        return int(record["n"]) % 2 == 0

    def sizes(records):
        yield {"size": len(records)}

    def total(records):
        return [{"total": sum(int(record["n"]) for record in records)}]
"""


@pytest.fixture(params=["python", "dlt"])
def run(request, workspace):
    workspace.write("steps.py", STEPS)

    def run_steps(*steps, rows="123", **source):
        workspace.write("data/a.csv", "n\n" + "".join(f"{row}\n" for row in rows))
        workspace.pipeline(
            engine=request.param, source={"connection": "files", "path": "*.csv", **source}, transforms=list(steps)
        )
        ran = workspace.run()
        ran.records = workspace.jsonl("output/p.jsonl") if (workspace.root / "output/p.jsonl").exists() else None
        return ran

    return run_steps


def test_steps_run_in_order_with_their_arguments(run):
    ran = run({"map": "steps:add", "with": {"amount": 1}}, {"filter": "steps:even"})
    assert ran.records == [{"n": 2, "none": None}, {"n": 4, "none": None}] and ran.json["filtered"] == 1


def test_source_is_restored_after_a_map_but_not_after_a_batch(run):
    assert run({"map": "steps:where"}, {"map": "steps:where"}, rows="1").records == [{"source": "a.csv:2"}]
    assert run({"batch": "steps:sizes"}, {"map": "steps:where"}, rows="1").records == [{"source": None}]


def test_an_exception_rejects_the_record_and_the_file_holds_the_rest(run):
    ran = run({"filter": "steps:even"}, rows="2x4")
    assert (ran.code, ran.records) == (1, [{"n": "2"}, {"n": "4"}])
    assert ran.json["errors"][0]["message"].startswith("steps:even: ValueError: invalid literal")


def test_on_error_fail_stops_the_run_and_keeps_the_earlier_file(run):
    run(rows="8")
    ran = run({"filter": "steps:even", "on_error": "fail"}, rows="2x4")
    assert (ran.code, ran.records, *ran.counts("ok", "rejected", "not_sent")) == (3, [{"n": "8"}], 0, 1, 2)
    assert "a.csv:3" in ran.json["fatal"]


def test_a_map_that_returns_no_dict_rejects_even_under_fail(run):
    ran = run({"map": "steps:nothing", "on_error": "fail"})
    assert (ran.code, ran.json["rejected"]) == (1, 3) and "NoneType" in ran.json["errors"][0]["message"]


def test_a_batch_is_what_is_left_of_batch_size_rows_of_one_file(run, workspace):
    workspace.write("data/b.csv", "n\n2\n")
    ran = run({"filter": "steps:even"}, {"batch": "steps:sizes"}, rows="2241212", batch_size=3)
    assert [record["size"] for record in ran.records] == [3, 1, 1, 1] and ran.json["filtered"] == 4
    assert [record["size"] for record in run({"batch": "steps:sizes"}, rows="1" * 250).records] == [100, 100, 50, 1]


def test_an_exception_rejects_the_whole_batch(run):
    ran = run({"batch": "steps:total"}, rows="12x4", batch_size=2)
    assert (ran.records, ran.json["rejected"]) == ([{"total": 3}], 2)


def test_when_all_rows_are_filtered_the_output_is_empty(run):
    run()
    assert run({"filter": "steps:even"}, rows="13").records == []


def test_installed_modules_work_and_the_process_is_left_as_it_was(run):
    before = list(sys.path), dict(os.environ)
    assert len(run({"map": "copy:copy"}, {"filter": "steps:even"}).records) == 1
    assert (list(sys.path), dict(os.environ)) == before and "steps" not in sys.modules


@pytest.mark.parametrize("engine", ["python", "dlt"])
def test_per_batch_commits_batch_size_rows(workspace, engine):
    workspace.write(
        "data/m.csv", "material,type\n" + "".join(f"M{n},{'WHAT' if n == 12 else 'FERT'}\n" for n in range(25))
    )
    source = {"connection": "files", "path": "*.csv", "batch_size": 10}
    workspace.pipeline(
        engine=engine, source=source, destination={"connection": "sap", **MATERIALS, "commit": "per_batch"}
    )
    assert workspace.run().counts("ok", "rejected") == (15, 10)
