import pytest
import requests

from cartage_core.errors import FatalRunError
from cartage_core.sap.mock.server import Faults, MockServer
from tests.support.sap import Journal, destination, serve

SAVE, COMMIT, ROLLBACK = "BAPI_MATERIAL_SAVEDATA", "BAPI_TRANSACTION_COMMIT", "BAPI_TRANSACTION_ROLLBACK"
HEAD = {"MATERIAL": "1", "IND_SECTOR": "M", "MATL_TYPE": "FERT"}
GOOD = {"HEADDATA": HEAD, "CLIENTDATA": {"BASE_UOM": "EA"}}


@pytest.fixture
def mock():
    with serve() as server:
        yield server


def call(mock, function, params=None, session=None):
    body = {"function": function, "params": params or {}}
    return requests.post(f"{mock.url}/call", json=body, headers={"X-Session": session}).json()


def numbers(answer):
    return [row["TYPE"] + row["NUMBER"] for row in answer["RETURN"]]


def test_the_protocol(mock):
    assert requests.get(f"{mock.url}/ping").json() == {"ok": True, "sessions": True}
    for status, reply in [
        (404, requests.get(f"{mock.url}/nope")),
        (404, requests.post(f"{mock.url}/nope", json={})),
        *((400, requests.post(f"{mock.url}/call", data=body)) for body in ["{", "[]", "", '{"function": 1}']),
    ]:
        assert (reply.status_code, list(reply.json())) == (status, ["error"])
    [row] = call(mock, SAVE, GOOD | {"HEADDATA": HEAD | {"MATL_TYPE": "ZXX"}})["RETURN"]
    assert row.pop("MESSAGE").startswith("HEADDATA-MATL_TYPE: 'ZXX'")
    assert row == {"TYPE": "E", "ID": "M3", "NUMBER": "104", "PARAMETER": "HEADDATA", "FIELD": "MATL_TYPE", "ROW": 0}
    assert call(mock, COMMIT) == call(mock, ROLLBACK) == {"RETURN": []}
    assert numbers(call(mock, "Z_NOPE")) == ["E100"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"NOPE": {}}, ["E101"]),
        ({"HEADDATA": HEAD | {"NOPE": "1"}}, ["E102"]),
        ({"HEADDATA": HEAD | {"MATL_TYPE": "FERTIG"}}, ["E103"]),
        ({"HEADDATA": HEAD | {"MATERIAL": "", "IND_SECTOR": "Z"}}, ["E104", "E105"]),
        ({"MATERIALDESCRIPTION": {"MATL_DESC": "x"}}, ["E106"]),
        ({"MATERIALDESCRIPTION": ["x"]}, ["E106"]),
        ({"CLIENTDATA": [{"BASE_UOM": "EA"}]}, ["E106"]),
        ({"CLIENTDATA": {"BASE_UOM": "EA", "PVALIDFROM": "2026-01-02"}}, ["E103"]),
        ({"CLIENTDATA": {"BASE_UOM": "EA", "NET_WEIGHT": ""}}, ["S800"]),
        ({"CLIENTDATAX": {"ANYTHING": "goes"}}, ["S800"]),
    ],
)
def test_message_numbers(mock, change, expected):
    assert numbers(call(mock, SAVE, GOOD | change)) == expected


def test_a_key_is_known_while_pending_and_once_committed(mock):
    steps = [SAVE, SAVE, ROLLBACK, SAVE, COMMIT, SAVE, COMMIT]
    assert [n for step in steps for n in numbers(call(mock, step, GOOD))] == ["S800", "S801", "S800", "S801"]
    expected = {"function": SAVE, "params": GOOD, "times": 2, "keys": ["1", "1"]}
    assert requests.get(f"{mock.url}/committed").json() == {"documents": [expected]}


def test_each_session_has_its_own_unit_of_work(mock):
    for session in "ab":
        call(mock, SAVE, GOOD | {"HEADDATA": HEAD | {"MATERIAL": session}}, session)
    call(mock, COMMIT)
    call(mock, ROLLBACK, session="a")
    call(mock, COMMIT, session="b")
    assert [one["keys"] for one in mock.committed()] == [["b"]]


@pytest.mark.parametrize(
    ("bapi", "targets", "created"),
    [
        ("BAPI_PO_CREATE1", ["POHEADER.VENDOR", "POITEM[].MATERIAL"], ["EXPPURCHASEORDER"]),
        ("BAPI_ACC_DOCUMENT_POST", ["DOCUMENTHEADER.COMP_CODE"], ["OBJ_KEY"]),
        (
            "BAPI_GOODSMVT_CREATE",
            ["GOODSMVT_CODE.GM_CODE", "GOODSMVT_ITEM[].MOVE_TYPE"],
            ["MATERIALDOCUMENT", "MATDOCUMENTYEAR"],
        ),
    ],
)
def test_the_other_bapis_create_keys_but_not_in_a_test_run(mock, bapi, targets, created):
    constants = {"CURRENCYAMOUNT[].AMT_DOCCUR": "0", "ACCOUNTGL[].GL_ACCOUNT": "8"} if "ACC" in bapi else {}
    sink = destination({"bapi": bapi, "mapping": {"a": targets}, "constants": constants}, mock.url)
    assert Journal([{"a": "01"}]).post(sink, "simulate").statuses == ["rehearsed"]
    journal = Journal([{"a": "01"}, {"a": "02"}]).post(sink)
    assert list(journal[0].created) == created
    assert [int(journal[n].created[created[0]]) % 1000 for n in (0, 1)] == [1, 2]
    assert len(mock.committed()) == 2


def test_a_function_that_commits_itself_is_not_rolled_back(workspace):
    workspace.write("sap/Z_A.yaml", "{function: Z_A, commits_itself: true, parameters: {}}")
    with serve(workspace.root) as mock:
        call(mock, "Z_A")
        call(mock, ROLLBACK)
    assert len(mock.committed()) == 1


def test_a_seed_makes_faults_repeatable():
    def drawn(seed):
        faults = Faults(drop_before=0.2, lose_commit_reply=0.2, lock=0.2, seed=seed)
        return [faults.draw(function) for function in [SAVE, COMMIT] * 50]

    assert drawn(1) == drawn(1) != drawn(2)
    assert set(drawn(1)[1::2]) == {None, "drop_before", "lose_commit_reply"}


def test_it_listens_on_loopback_only_and_says_when_its_port_is_taken(mock):
    host, port = mock.server_address
    assert host == "127.0.0.1"
    with pytest.raises(FatalRunError, match=f"cannot listen on port {port}"):
        MockServer(port, [], Faults())
