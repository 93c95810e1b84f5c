import itertools
import traceback

import pytest

from cartage_core.errors import CartageError
from cartage_core.transforms.conditions import Condition

ROW = {"doc": "111.222.333-44", "dept": "Finance", "age": "12", "len": "x"}


@pytest.mark.parametrize(
    ("expression", "columns", "holds"),
    [
        ("len([c for c in doc if c.isdigit()]) == 11", ["doc"], True),
        ('any(x in dept for x in ["Fin"])', ["dept"], True),
        ("all(c.isdigit() for c in doc)", ["doc"], False),
        ("int(age) < 18 and float(age) / 2 == 6", ["age"], True),
        ('dept.lower().startswith(("fin", "hea")) and doc[-2:] == "44"', ["dept", "doc"], True),
        ('dept not in {"Finance", "Health"}', ["dept"], False),
        ("[age for age in age] == ['1', '2']", ["age"], True),
        ("len(set(doc)) > 1 and sorted(age)[0] == list(age)[0]", ["doc", "age"], True),
        ("round(float(age) / 5) == 2 and dept.startswith(tuple('FH'))", ["age", "dept"], True),
        ("len(len) == 1", ["len"], True),
    ],
)
def test_the_subset(expression, columns, holds):
    condition = Condition(expression)
    assert (condition.columns, condition.holds(ROW)) == (columns, holds)


@pytest.mark.parametrize(
    "expression",
    [
        "",
        "dept ==",
        "dept = 'x'",
        "open('marker', 'w')",
        "__import__('os')",
        "dept.__class__",
        "'{0.__class__}'.format(dept)",
        "(lambda: 1)()",
        "9 ** 9 ** 9",
        "(x := 1)",
        "not dept.isdigit",
        "dept is 'Finance'",
        "dept is not age",
        "None is dept is age",
        "(" * 300 + ")" * 300,
    ],
)
def test_anything_else_is_refused_before_any_row(expression):
    with pytest.raises(CartageError, match="filter"):
        Condition(expression)


@pytest.mark.parametrize("expression", ["age < 18", "age == 12", "12 != age", "age in (12, 13)", "age == True"])
def test_text_is_not_compared_with_a_number(expression):
    with pytest.raises(CartageError, match=r"(?s)compares text with.*int\(…\)"):
        Condition(expression).holds(ROW)


def test_a_filter_that_raises_does_not_quote_the_value():
    with pytest.raises(CartageError, match="raised ValueError") as raised:
        Condition("int(dept) > 1").holds(ROW)
    assert raised.value.__context__ is None
    assert ROW["dept"] not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "expression",
    [
        "a is None",
        "a is not None",
        "not (a is None or b == None)",
        "a not in (None, '')",
        "a is None and b is not None",
        "a is None and b != ''",
        "a is None or int(a) < 18",
        "a is not None and int(a) < 18",
        "a is not None and b.startswith('1')",
        "any(cell is None for cell in (a, b))",
    ],
)
def test_with_none_it_holds_exactly_if_python_says_so_for_a_text_file_or_a_workbook(expression):
    def in_python(a, b):
        try:
            return bool(eval(expression, {"a": a, "b": b}))
        except (AttributeError, TypeError, ValueError):
            return False

    readings = {"": ["", None], "12": ["12"], "40": ["40"]}
    for a, b in itertools.product(readings, repeat=2):
        expected = any(itertools.starmap(in_python, itertools.product(readings[a], readings[b])))
        assert Condition(expression).holds({"a": a, "b": b}) == expected, (a, b)


@pytest.mark.parametrize(
    "expression", ["a is None and int(b) < 18", "a is not None and b != 12", "a is not None and b * 200000 != ''"]
)
def test_a_test_for_none_hides_no_error(expression):
    with pytest.raises(CartageError, match="the filter"):
        Condition(expression).holds({"a": "", "b": "twelve"})


def test_a_row_with_too_many_readings_is_hidden():
    row = {f"c{number}": "" for number in range(40)}
    assert Condition(" and ".join(f"{name} not in (None, '')" for name in row)).holds(row)
