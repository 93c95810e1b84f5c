import datetime as dt
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cartage_core.contracts.values import Misfit
from cartage_core.sap.values import EXITS, FieldType, formatter


def formatted(kind, value):
    return formatter(FieldType.parse(kind), EXITS)(value)


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("CHAR 4", "0010", "0010"),
        ("CHAR 4", "ab", "ab"),
        ("CHAR 4", "äöüß", "äöüß"),
        ("CHAR 4", "ABCD    ", "ABCD"),
        ("CHAR 1", True, "X"),
        ("CHAR 1", False, ""),
        ("CHAR 10", 100001.0, "100001"),
        ("CHAR 10", Decimal("1E+3"), "1000"),
        ("CHAR 10", dt.date(2026, 1, 2), "20260102"),
        ("CHAR 10", dt.datetime(2026, 1, 2, 3, 4), "20260102"),
        ("STRG", "x" * 5000, "x" * 5000),
        ("CHAR 10 ALPHA", "4711", "0000004711"),
        ("CHAR 10 ALPHA", " 4711 ", "0000004711"),
        ("CHAR 10 ALPHA", 4711, "0000004711"),
        ("CHAR 10 ALPHA", "K4711", "K4711"),
        ("CHAR 10 ALPHA", "٤٧", "٤٧"),
        ("CHAR 18 MATN1", "1", "0" * 17 + "1"),
        ("CHAR 40 MATN1", "1", "0" * 17 + "1"),
        ("NUMC 6", "10", "000010"),
        ("NUMC 2", "0010", "10"),
        ("NUMC 3", 0, "000"),
        ("DATS", "2026-12-31", "20261231"),
        ("DATS", "20240229", "20240229"),
        ("DATS", "2026-12-31T23:30:00-05:00", "20261231"),
        ("DATS", dt.date(999, 1, 2), "09990102"),
        ("DATS", "00000000", "00000000"),
        ("TIMS", "08:05", "080500"),
        ("TIMS", "2026-01-02 03:04:05", "030405"),
        ("TIMS", "2026-01-02T03:04:05+02:00", "030405"),
        ("TIMS", "235959", "235959"),
        ("TIMS", dt.time(8, 5, 1), "080501"),
        ("TIMS", dt.datetime(2026, 1, 2, 3, 4), "030400"),
        ("QUAN 13,3", "12.50", "12.5"),
        ("QUAN 13,3", "120.000000", "120"),
        ("QUAN 13,3", "12.5-", "-12.5"),
        ("QUAN 13,3", "+.5", "0.5"),
        ("QUAN 13,3", 0.1, "0.1"),
        ("DEC 3", "007.0", "7"),
        ("DEC 31,9", "1234567890123456789012.123456789", "1234567890123456789012.123456789"),
        ("INT1", "255", "255"),
        ("INT4", "-5.0", "-5"),
        ("FLTP", "1e-3", "1e-3"),
        ("RAW 2", b"\x0a\xff", "0AFF"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values_take_saps_format(kind, value, expected):
    assert formatted(kind, value) == expected


@pytest.mark.parametrize(
    ("kind", "value", "limit"),
    [
        ("CHAR 4", "ABCDE", "longer than 4"),
        ("CHAR 4", "abc😀", "longer than 4"),
        ("CHAR 4", "a\0", "cannot carry"),
        ("CHAR 4", "a\ud800", "cannot carry"),
        ("CHAR 40", ["a"], "not a single"),
        ("CHAR 40", float("nan"), "not a number"),
        ("CHAR 4 ALPHA", "12345", "longer than 4"),
        ("NUMC 6", "AB", "digits only"),
        ("NUMC 6", "-1", "digits only"),
        ("NUMC 6", "1234567", "more than 6 digits"),
        ("DATS", "31.12.2026", "not a date"),
        ("DATS", "2026-02-30", "not a date"),
        ("DATS", "46022", "not a date"),
        ("TIMS", "25:00", "not a time"),
        ("TIMS", "2026-01-02", "not a time"),
        ("TIMS", "2026-01-02 03:04:05.6", "not a time"),
        ("TIMS", "1230", "not a time"),
        ("TIMS", dt.time(1, 2, 3, 4), "not a time"),
        ("QUAN 13,3", "1.2345", "more than 3 decimals"),
        ("QUAN 13,3", 0.1 + 0.2, "more than 3 decimals"),
        ("QUAN 13,3", "12345678901", "more than 10 digits"),
        ("QUAN 13,3", "1,5", "not a number"),
        ("QUAN 13,3", "1.2E+05", "not a number"),
        ("QUAN 13,3", "-1-", "not a number"),
        ("QUAN 13,3", ".", "not a number"),
        ("QUAN 13,3", True, "not a number"),
        ("QUAN 13,3", Decimal("1E+999999"), "not a number"),
        ("INT1", "256", "from 0 to 255"),
        ("INT4", "1.5", "whole number"),
        ("INT8", "9" * 5000, "whole number"),
        ("FLTP", "inf", "not a number"),
        ("FLTP", "1_0", "not a number"),
        ("RAW 1", "0AFF", "1 bytes"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_value_is_never_cut_or_rounded(kind, value, limit):
    with pytest.raises(Misfit, match=limit):
        formatted(kind, value)


@given(st.decimals(allow_nan=False, allow_infinity=False) | st.decimals(-(10**20), 10**20, places=4))
def test_a_decimal_arrives_exactly_or_not_at_all(number):
    try:
        assert Decimal(formatted("DEC 23,4", number)) == number
    except Misfit:
        numerator, denominator = number.as_integer_ratio()
        assert 10**4 % denominator or abs(numerator) >= 10**19 * denominator or abs(number.adjusted()) > 400
