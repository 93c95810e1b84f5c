"""The file in which a large ledger is kept indexed. It may never say anything that the log does not."""

import sqlite3
from contextlib import closing

import pytest

from cartage_core.ledger import index
from tests.support.posting import BAD, account, once

FOLDER = ".cartage/state/p/dev"


@pytest.fixture(autouse=True, params=[{}, {"key": "order"}], ids=str)
def loaded(request, monkeypatch, orders):
    monkeypatch.setattr(index, "KEPT_FROM", 2)
    orders.pipeline(**request.param)
    orders.file(*range(1, 11))
    orders.run()


def files(orders):
    return list((orders.workspace.root / FOLDER).glob("ledger-index-*"))


def sends_only(orders, *numbers):
    orders.file(*range(1, 11), *numbers)
    return orders.run().counts("ok", "rejected") == (len(numbers), 0) and orders.committed == once(
        *range(1, 11), *numbers
    )


def test_a_small_run_appends_to_the_log_until_that_has_doubled(orders):
    before, (first,) = orders.stored("ledger.jsonl"), files(orders)
    orders.file(11, name="z.csv")
    orders.run()
    assert orders.stored("ledger.jsonl").startswith(before) and files(orders) == [first]
    orders.file(*range(12, 17), name="zz.csv")
    orders.run()
    (second,) = files(orders)
    assert second != first and len(orders.stored("ledger.jsonl").splitlines()) == 2
    assert account(orders) == {"rows": 16, "loaded": 16}


def test_the_log_is_not_read_again(orders, monkeypatch):
    puts = []
    monkeypatch.setattr(index.Index, "put", lambda self, entries: puts.extend(entries))
    assert (account(orders), puts) == ({"rows": 10, "loaded": 10}, [])


def test_a_rehearsal_leaves_nothing_in_it(orders):
    assert orders.run("--dry-run", "--full-refresh").json["not_sent"] == 10
    assert sends_only(orders, 11)


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 1000])
def test_it_may_be_lost_or_damaged(orders, content):
    (path,) = files(orders)
    path.unlink() if content is None else path.write_bytes(content)
    assert sends_only(orders, 11)


def test_while_another_process_has_it_the_log_is_read(orders):
    with closing(sqlite3.connect(files(orders)[0])) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert sends_only(orders, 11)
    assert account(orders) == {"rows": 11, "loaded": 11}


def test_a_log_that_is_put_back_from_a_backup_overrules_it(orders):
    backup = orders.stored("ledger.jsonl")
    orders.file(11, name="z.csv")
    orders.run()
    orders.store("ledger.jsonl", backup)
    assert len(orders.entries()) == 10


def test_a_log_that_is_cut_short_is_still_refused(orders):
    orders.store("ledger.jsonl", orders.stored("ledger.jsonl").splitlines()[0] + "\n")
    ran = orders.run()
    assert ran.code == 3 and "holds 0 of its 10 entries" in ran.text


def test_a_doubt_from_long_ago_still_closes_its_rows(orders):
    orders.file(11, (12, BAD), name="z.csv")
    orders.lose_a_reply()
    orders.file(13, name="zz.csv")
    orders.run()
    orders.cartage("ledger", "resolve", "p", "--all", "--loaded")
    assert account(orders) == {"rows": 13, "loaded": 12, "open": 1}


def test_it_goes_with_the_ledger(orders):
    orders.cartage("ledger", "forget", "p", "--yes")
    assert files(orders) == []
