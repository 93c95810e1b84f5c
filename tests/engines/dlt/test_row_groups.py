"""Joining and cutting tables changes no row, and no order."""

import random

import pyarrow as pa
import pytest

from cartage_core.engines.dlt import row_groups
from cartage_core.engines.dlt.row_groups import in_row_groups


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr(row_groups, "ROW_GROUP", 10)


def table(rows, name="a"):
    return pa.table({name: list(range(rows))})


def rows_of(items):
    return [row for item in items for row in (item.to_pylist() if isinstance(item, pa.Table) else item or [None])]


def test_all_but_the_first_and_the_last_are_whole_groups():
    assert list(map(len, in_row_groups(map(table, [4, 7, 7, 27, 2])))) == [4, 10, 10, 10, 10, 3]


def test_wide_rows_are_not_held_until_a_group_is_full(monkeypatch):
    monkeypatch.setattr(row_groups, "_MOST_BYTES_HELD", 20)
    assert list(map(len, in_row_groups(map(table, [1, 2, 2, 2])))) == [1, 4, 2]


@pytest.mark.parametrize("seed", range(20))
def test_the_rows_stay_in_order_among_other_items(seed):
    chance = random.Random(seed)
    items = [chance.choice([table(chance.randint(1, 25))] * 5 + [table(3, "b"), [{"a": n}], None]) for n in range(30)]
    assert rows_of(in_row_groups(items)) == rows_of(items)
