import threading

import pytest

from cartage_core.tables.ahead import ahead


def test_the_next_item_is_worked_on_while_the_caller_has_this_one():
    second_done = threading.Event()

    def double(number):
        if number == 1:
            second_done.set()
        return 2 * number

    results = ahead((number for number in range(3)), double)
    assert next(results) == 0 and second_done.wait(10)
    assert list(results) == [2, 4]


def test_a_failure_is_never_taken_for_the_end_and_closes_the_input():
    items = (number for number in range(3))
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(ahead(items, lambda _: next(iter(()))))
    assert list(items) == []
