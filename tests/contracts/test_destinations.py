"""What holds for every destination, and for those that post documents."""

import pytest

from cartage_core.errors import FatalRunError
from cartage_core.plugins import WritesAsPosts
from cartage_core.records import Batch
from tests.support.adapters import NUMBERS, case_of, types
from tests.support.sap import Journal


@pytest.fixture(params=types("destination"))
def case(request):
    return case_of("destination", request.param, request)


def records(*numbers):
    return [{"n": str(n)} for n in numbers]


def test_every_record_is_accounted_for(case):
    refused = [case.refused] if case.refused else []
    case.pipeline([1, *refused, 2, 3])
    ran = case.workspace.run()
    assert ran.counts("read", "ok", "rejected", "in_doubt", "not_sent") == (3 + len(refused), 3, len(refused), 0, 0)
    assert [(error["source"], error["original"]["n"]) for error in ran.json["errors"]] == [
        ("a.jsonl:2", n) for n in refused
    ]
    assert case.held() == NUMBERS


def test_a_rehearsal_changes_nothing(case):
    case.pipeline()
    assert [case.workspace.cartage(*command).code for command in (["validate"], ["plan", "p"])] == [0, 0]
    assert case.workspace.run("--dry-run").counts("read", "ok") == (3, 0)
    assert case.held() == []
    assert case.workspace.run().counts("skipped", "ok") == (0, 3)


def test_only_a_destination_that_dlt_loads_needs_the_dlt_engine(case):
    case.pipeline(engine="python")
    ran = case.workspace.cartage("validate")
    assert ("needs the dlt engine" in ran.text) == (case.capabilities.delivery == "dlt_load")


def test_it_does_what_it_declares(case):
    declared = case.capabilities
    if declared.delivery == "dlt_load":
        assert case.build().dlt_destination().capabilities().supported_loader_file_formats
    if declared.delivery == "direct":
        answers_for_each_record(case)
    if declared.replaces_file:
        publishes_all_or_nothing(case)
    if declared.delivery == "posting":
        keeps_the_journal_true(case, case.build)


def test_a_second_run_posts_nothing_wherever_there_is_a_ledger(case):
    declared = case.capabilities
    case.pipeline(ledger=True, key="n")
    if declared.delivery == "posting" or declared.optional_ledger:
        assert [case.workspace.run().counts("ok", "skipped") for _ in range(2)] == [(3, 0), (0, 3)]
        assert case.held() == NUMBERS
    else:  # it must not seem to have one
        assert case.workspace.cartage("validate").code == 2


def test_a_plugin_under_the_ledger_keeps_the_journal_true(request):
    case = case_of("destination", "notebook", request)
    keeps_the_journal_true(case, lambda: WritesAsPosts(case.build(), {}))


def answers_for_each_record(case):
    destination, batch = case.build(), Batch.of(records(1, case.refused, 2))
    destination.rehearse(batch)
    assert case.held() == []
    answer = destination.write_batch(batch)
    destination.finish(True)
    assert (answer.ok, [reject.position for reject in answer.errors], case.held()) == (2, [1], [1, 2])


def publishes_all_or_nothing(case):
    for ok in (False, True):
        destination, before = case.build(), case.held()
        destination.write_batch(Batch.of(records(7)))
        assert case.held() == before
        destination.finish(ok)
        assert case.held() == ([7] if ok else before)
    assert list(destination.output_path().parent.iterdir()) == [destination.output_path()]


def keeps_the_journal_true(case, build):
    """`Journal` itself fails on a second outcome for a document."""

    class Full(Journal):
        def intend(self, documents, created=()):
            raise FatalRunError("the disk is full")

    class Watching(Journal):
        def intend(self, documents, created=()):
            for document in documents:
                assert document.records[0]["n"] not in map(str, case.held())
            super().intend(documents, created)

        def check_brake(self):
            pass

        def settle(self, outcomes):
            for document in [outcome.document for outcome in outcomes if outcome.status == "loaded"]:
                assert document in self.intents and int(document.records[0]["n"]) in case.held()
            super().settle(outcomes)

    with pytest.raises(FatalRunError, match="the disk is full"):
        Full(records(*NUMBERS)).post(build())
    rehearsed = Journal(records(*NUMBERS)).post(build(), "dry_run")
    assert (rehearsed.statuses, rehearsed.intents, case.held()) == (["rehearsed"] * 3, {}, [])
    posted = Watching(records(1, case.refused, 2, 3)).post(build())
    assert (posted.statuses, case.held()) == (["loaded", "rejected", "loaded", "loaded"], NUMBERS)
    assert build().content(records(1)) == build().content(records(1)) != build().content(records(2))
