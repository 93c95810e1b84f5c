"""What holds for the state store of every adapter that has one."""

import io

import pytest

from cartage_core import registry
from cartage_core.contracts.context import Services
from cartage_core.plugins import load_adapter
from tests.support.adapters import case_of

HOLDERS = [("source", "filesystem"), ("source", "s3"), ("destination", "notebook")]


@pytest.fixture(params=HOLDERS, ids=" ".join)
def case(request):
    return case_of(*request.param, request)


def store_of(case, prefix="state"):
    return case.adapter_class.state_store(case.settings, prefix, case.workspace.root, Services())


def test_every_adapter_that_holds_state_is_tested_here():
    adapters = [(kind, name) for kind in ("source", "destination") for name in sorted(registry.installed(kind))]
    assert [one for one in adapters if load_adapter(*one).capabilities.holds_state] == HOLDERS


def test_what_is_put_comes_back_whole_to_anyone_with_that_prefix(case):
    store = store_of(case)
    assert (store.get("p/dev/a"), store.open("p/dev/a")) == (None, None)
    for data in (b"\x00\xff\r\n", b""):
        for given in (data, io.BytesIO(data)):
            store.put("p/dev/a", b"something longer")
            store.put("p/dev/a", given)
            with store_of(case).open("p/dev/a") as file:
                assert (store_of(case).get("p/dev/a"), file.read()) == (data, data)
    assert store_of(case, "other").get("p/dev/a") is None
    assert store.url("p/dev/a").endswith("p/dev/a")


def test_deleting_takes_only_what_is_named_and_minds_nothing_missing(case):
    store = store_of(case)
    for key in ("p/a", "p/ab", "p/b"):
        store.put(key, b"1")
    store.delete("p/a")
    store.delete("p/a")
    store.delete_all(["p/b", "p/missing"])
    assert [store.get(key) for key in ("p/a", "p/ab", "p/b")] == [None, b"1", None]


def test_it_does_what_it_declares(case):
    store = store_of(case)
    for key in ("q/dev/a", "p/dev/a", "p/prd/a", "file"):
        store.put(key, b"1")
    assert store.folders() == (["p", "q"] if store.capabilities.lists_folders else [])
    assert store.capabilities.local == (case.capabilities.holds_state == "local")
    if store.capabilities.local:
        assert store.path("p/dev/a").read_bytes() == b"1"
    else:
        swaps_only_from_the_current_version(store, store_of(case))


def swaps_only_from_the_current_version(mine, theirs):
    assert mine.read("lock") is None
    first = mine.swap("lock", b"mine", None)
    assert first and theirs.swap("lock", b"theirs", None) is None
    assert (theirs.read("lock").data, theirs.read("lock").tag) == (b"mine", first)
    second = theirs.swap("lock", b"theirs", first)
    assert second not in (None, first) and mine.swap("lock", b"mine again", first) is None
    assert mine.get("lock") == b"theirs"
    mine.delete("lock")
    assert (theirs.swap("lock", b"too late", second), mine.get("lock")) == (None, None)
