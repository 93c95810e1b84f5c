"""`find_by`: nothing is created that is there, and what is in doubt settles itself."""

import shutil
import time

import pytest

from tests.support.odata import LOGON_PAGE, LOST, ORDER, ORDERS_V2, error, is_search, options_of

COUNTS = ("ok", "skipped", "rejected", "in_doubt")
FIND = {"find_by": "PurchaseOrderByCustomer"}
BY_ID = {"key": "id", "group_by": [], "mapping": {"order": "PurchaseOrderByCustomer"}, **FIND}
HARD = "O'Neil & Söhne #2"


def lose_state(project):
    shutil.rmtree(project.workspace.root / ".cartage/state")


def test_a_lost_state_store_doubles_nothing(either, gateway):
    either.pipeline(**FIND, per_request=5)
    references = [HARD, "a+b %41", "x' or 1 eq 1 or 'x", "007", "7"]
    either.rows(*references, "7,,VALVE,2.50")
    assert either.run().counts(*COUNTS) == (6, 0, 0, 0)
    numbers = either.cartage("ledger", "export", "p").out
    lose_state(either)
    either.rows("7,,VALVE,2.5", *references, "new")
    ran = either.run()
    assert (ran.code, ran.counts(*COUNTS), ran.json["sent"]) == (0, (1, 6, 0, 0), 1)
    assert (gateway.references(), ran.json["account"]["loaded"]) == ([*references, "new"], 7)
    adopted = either.cartage("ledger", "export", "p").out
    assert all(",".join(line.split(",")[:2]) in adopted for line in numbers.splitlines())


def test_it_looks_in_bulk(project, gateway):
    project.pipeline(**FIND, per_request=50)
    project.rows(*map(str, range(101)))
    assert project.run().code == 0
    assert len(list(filter(is_search, gateway.requests))) == 3 + 1


def test_a_document_that_differs_or_is_there_twice_is_a_reject(project, gateway):
    numbers = [gateway.create("A", customer="18"), gateway.create("B"), gateway.create("B")]
    gateway.create("C", items=[("PUMP", 1), ("VALVE", 1)])
    project.pipeline(**FIND)
    project.rows(*"ABC")
    ran = project.run()
    assert (project.codes(ran), gateway.writes) == (["found_different", "found_several", "found_different"], [])
    messages = [reject["message"] for reject in ran.json["errors"]]
    assert f"({numbers[0]}): SoldToParty is '18' there and '17' here" in messages[0]
    assert f"{numbers[1]} and {numbers[2]}" in messages[1]
    assert "Material=VALVE" in messages[2]
    gateway.change(gateway.order("A"), SoldToParty="17")
    assert project.cartage("retry", "p", "--json").counts("skipped", "rejected") == (1, 2)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_value_that_is_empty_or_shared_is_a_reject(project, gateway, flags):
    project.pipeline(**BY_ID)
    project.workspace.write("data/a.csv", "id,order\n1,A\n")
    project.run()
    project.workspace.write("data/a.csv", "id,order\n2,A\n3,B\n4,B \n5,\n")
    ran = project.run(*flags)
    assert (project.codes(ran), gateway.references()) == (["not_findable"] * 4, ["A"])
    assert ran.json["errors"][0]["message"] == "another document has the same PurchaseOrderByCustomer: 1"


@pytest.mark.parametrize("key", ["id", []])
def test_a_rehearsal_of_a_first_load_shows_shared_values_too(project, key):
    project.pipeline(**BY_ID | {"key": key})
    project.workspace.write("data/a.csv", "id,order\n1,A\n2,A\n3,B\n")
    assert project.codes(project.run("--dry-run")) == ["not_findable"] * 2


def test_no_key_adopts_what_another_loaded_before_there_was_a_find_by(project, gateway):
    project.pipeline(**BY_ID | {"find_by": []})
    project.workspace.write("data/a.csv", "id,order\n1,A\n")
    project.run()
    project.pipeline(**BY_ID)
    project.workspace.write("data/a.csv", "id,order\n1,A\n2,A\n")
    assert project.codes(project.run()) == ["not_findable"]


def test_without_a_key_it_still_creates_once(project, gateway):
    project.pipeline(**FIND, group_by=[])
    project.rows("A", "B")
    gateway.answer(None, LOST)
    assert [project.run().counts(*COUNTS) for _ in range(2)] == [(1, 0, 0, 1), (0, 1, 0, 1)]
    project.pipeline(**FIND, group_by=[], find_after="0s")
    assert [project.run().counts(*COUNTS) for _ in range(2)] == [(1, 1, 0, 0), (0, 2, 0, 0)]
    assert gateway.references() == ["A", "B"]


def test_several_properties_must_all_agree(project, gateway):
    gateway.create("A", customer="18")
    gateway.create("B", customer="17")
    project.pipeline(find_by=["PurchaseOrderByCustomer", "SoldToParty", "SalesOrderType"])
    project.rows("A,17,PUMP,1", "B,17,PUMP,1", "C,18,PUMP,1")
    assert project.run().counts(*COUNTS) == (2, 1, 0, 0)
    assert options_of(next(filter(is_search, gateway.requests)))["$filter"].endswith("and (SalesOrderType eq 'OR')")


def test_a_run_stops_unless_it_finds_its_first_document(project, gateway):
    def store_another_value(request):
        request.body = request.body.replace(b'"A"', b'"Z"')

    gateway.answer(store_another_value)
    project.pipeline(**FIND, per_request=10, sessions=4)
    project.rows(*"ABCD")
    ran = project.run()
    assert (ran.code, ran.counts("ok", "not_sent"), gateway.references()) == (3, (1, 3), ["Z"])
    assert "does not find it" in ran.json["fatal"]


def test_a_find_by_that_does_not_work_settles_nothing(project, gateway):
    def store_another_value(request):
        request.body = request.body.replace(b'"+', b'"Z')
        return gateway.lose_reply(request) if b"ZA" in request.body else None

    gateway.answer(*[store_another_value] * 3)
    project.pipeline(**FIND, find_after="0s")
    project.rows("+A", "+B")
    assert ([project.run().code for _ in range(2)], gateway.references()) == ([3, 1], ["ZA", "ZB"])


def test_nothing_is_created_if_the_search_fails(project, gateway):
    project.pipeline(**FIND)
    project.rows("A")
    gateway.answer(error(403), LOGON_PAGE, when=is_search)
    assert ([project.run().code for _ in range(2)], gateway.writes) == ([3, 3], [])


def test_a_lost_reply_settles_itself_within_the_run(project, gateway):
    gateway.answer(gateway.lose_reply, gateway.lose_reply)
    project.pipeline(**FIND, per_request=2)
    project.rows(*"ABCD")
    ran = project.run()
    assert (ran.code, ran.counts(*COUNTS), gateway.references()) == (0, (4, 0, 0, 0), [*"ABCD"])
    assert gateway.order("C")["SalesOrder"] in project.cartage("ledger", "export", "p").out


def test_a_request_that_arrives_late_is_waited_for(project, gateway):
    held = []
    gateway.answer(lambda request: held.append(request) or LOST)
    project.pipeline(**FIND)
    project.rows("A")
    for _ in range(2):
        ran = project.run()
        assert (ran.counts(*COUNTS), len(gateway.writes)) == ((0, 0, 0, 1), 1)
        assert "may still arrive" in ran.json["cautions"][-1]
    gateway.forward(held[0])
    ran = project.run()
    assert (ran.code, ran.counts(*COUNTS), gateway.references()) == (0, (0, 1, 0, 0), ["A"])
    assert gateway.order("A")["SalesOrder"] in project.cartage("ledger", "export", "p").out


def test_what_never_arrived_is_sent_after_find_after_also_from_a_file_that_state_has_passed(
    project, gateway, monkeypatch
):
    gateway.answer(LOST)
    project.pipeline({"incremental": True}, **FIND)
    project.rows("A", "B")
    assert project.run("--advance-state").counts(*COUNTS) == (1, 0, 0, 1)
    now = time.time
    for minutes, references in [(9, ["B"]), (11, ["B", "A"])]:
        monkeypatch.setattr(time, "time", lambda minutes=minutes: now() + 60 * minutes)
        ran = project.run()
        assert gateway.references() == references
    assert (ran.code, ran.json["account"]["loaded"], ran.json["account"]["rows"]) == (0, 2, 2)


def test_find_by_settles_what_was_in_doubt_before_it_was_set(project, gateway):
    gateway.answer(gateway.lose_reply, LOST)
    project.rows("A", "B")
    assert project.run().counts(*COUNTS) == (0, 0, 0, 2)
    project.pipeline(**FIND, find_after="0s")
    assert [project.run().counts(*COUNTS) for _ in range(2)] == [(0, 1, 0, 1), (1, 1, 0, 0)]


def test_a_document_in_doubt_that_is_there_twice_stays_in_doubt(project, gateway):
    gateway.answer(LOST)
    project.pipeline(**FIND, find_after="0s")
    project.rows("A")
    project.run()
    numbers = [gateway.create("A") for _ in range(2)]
    ran = project.run()
    assert ran.counts(*COUNTS) == (0, 0, 0, 1) and " and ".join(numbers) in ran.json["cautions"][0]


@pytest.mark.parametrize(
    ("find_by", "said"), [("PurchaseOrder", "no mapped property"), ("SalesOrderType", "only constants")]
)
def test_find_by_names_mapped_properties(project, find_by, said):
    project.pipeline(find_by=find_by)
    ran = project.cartage("validate")
    assert ran.code == 2 and said in ran.text


def test_a_released_document_is_not_found_again(project, gateway):
    project.pipeline(**FIND)
    project.rows("A")
    project.run()
    assert project.cartage("ledger", "release", "p", "A", "--reason", "reversed").code == 0
    gateway.answer(gateway.lose_reply)
    assert (project.run().counts(*COUNTS), gateway.references()) == ((1, 0, 0, 0), ["A", "A"])
    assert gateway.orders()[1]["SalesOrder"] in project.cartage("ledger", "export", "p").out


def test_the_brakes_hold(project, gateway):
    project.pipeline(**FIND, stop_after=2)
    project.rows(*"ABCDE")
    gateway.answer(*[error(400, "Period closed")] * 2)
    assert project.run().counts("rejected", "not_sent", "fatal_code") == (2, 3, "stopped")
    assert (project.run("--limit", "2").counts("ok", "not_sent"), gateway.references()) == ((2, 3), ["A", "B"])


def test_a_difference_shows_no_clear_value_of_an_anonymized_field(project, gateway):
    gateway.create("A", customer="31415926")
    project.rows("A,31415926,PUMP,1")
    hidden = {"anonymize": {"customer": {"method": "[##******]"}}}
    project.workspace.pipeline(transforms=[hidden], destination={"connection": "s4", **ORDERS_V2, **ORDER, **FIND})
    ran = project.run()
    assert project.codes(ran) == ["found_different"] and "31415926" not in ran.text
