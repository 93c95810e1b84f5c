"""What holds for every source."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from cartage_core.records import Batch
from tests.support.adapters import NUMBERS, case_of, types


@pytest.fixture(params=types("source"))
def case(request):
    case = case_of("source", request.param, request)
    case.fill()
    return case


def numbers(batches):
    return [int(record.get("n") or record["N"]) for batch in batches for record in batch]


def test_it_yields_batches_and_a_state_that_can_be_stored(case, importable):
    state = {}
    batches = list(case.build().read(state))
    assert (numbers(batches), {type(batch) for batch in batches}) == (NUMBERS, {Batch})
    assert json.loads(json.dumps(state)) == state


def test_every_record_arrives_and_each_run_reads_all_of_them(case):
    case.pipeline()
    for _ in range(2):
        assert case.workspace.run().counts("read", "ok", "rejected") == (3, 3, 0)
        assert numbers([case.workspace.jsonl("output/p.jsonl")]) == NUMBERS


def test_incremental_moves_on_with_a_run_and_not_with_a_rehearsal(case):
    case.pipeline(incremental=case.incremental or True)
    if case.incremental is None:  # it must not seem to be
        assert case.workspace.cartage("validate").code == 2
        return
    assert case.workspace.cartage("plan", "p").code == 0
    assert [case.workspace.run(*flags).json["read"] for flags in (["--dry-run"], [], [])] == [3, 3, 0]


def test_it_does_what_it_declares(case, importable):
    source, declared = case.build(), case.capabilities
    batches = list(source.read({}))
    files = sorted({batch.origin.file for batch in batches}) if declared.lists_files else []
    assert source.plan_files({}) == [(name, True) for name in files]
    assert [name for name, _ in source.pending({})] == files
    if declared.lists_files:
        source, state = case.build(incremental=True), {}
        assert numbers(source.read(state)) == NUMBERS
        assert (source.plan_files(state), source.pending(state)) == ([(name, False) for name in files], [])
    if declared.rereads:
        with ThreadPoolExecutor(1) as other_thread:
            again = other_thread.submit(list, source.read({})).result()
        assert [batch.rows for batch in again] == [batch.rows for batch in batches]
    if declared.dlt_resources:
        [resource] = source.dlt_resources()
        assert numbers(map(Batch.of, resource) if declared.arrow_resources else [resource]) == NUMBERS
