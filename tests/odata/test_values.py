"""Values: what fits, how each version writes it, and what counts as equal."""

import datetime as dt
import json
from decimal import Decimal
from urllib.parse import unquote

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cartage_core.contracts.values import Misfit
from cartage_core.odata.metadata import Property, StructuredType
from cartage_core.odata.queries import key_predicate, literal
from cartage_core.odata.values import are_equal, as_text, checked, from_json, to_json

TEXT, CODE = Property("P", "String", 10), Property("P", "String", 10, format="UpperCase")
DIGITS = Property("P", "String", 6, format="NonNegative")
AMOUNT, DAY = Property("P", "Decimal", None, 23, 2), Property("P", "DateTime", None, 0, format="Date")
MOMENT, TIME = Property("P", "DateTimeOffset", None, 7), Property("P", "Time", None, 0)
GUID = "0050568d-393c-1ee4-9882-cec33e1530cd"


def of(kind):
    return Property("P", kind)


@pytest.mark.parametrize(
    ("prop", "value", "v2", "v4", "literals"),
    [
        (TEXT, "O'Neil  ", '"O\'Neil"', '"O\'Neil"', "'O''Neil' 'O''Neil'"),
        (TEXT, 4711.0, '"4711"', '"4711"', "'4711' '4711'"),
        (AMOUNT, "123456789012345678901.10-", '"-123456789012345678901.1"', "-123456789012345678901.1", None),
        (AMOUNT, 2.5, '"2.5"', "2.5", "2.5M 2.5"),
        (of("Int16"), "007", "7", "7", "7 7"),
        (of("Int64"), 2**63 - 1, f'"{2**63 - 1}"', f"{2**63 - 1}", f"{2**63 - 1}L {2**63 - 1}"),
        (of("Double"), "1e-3", '"0.001"', "0.001", "0.001d 0.001"),
        (of("Boolean"), "X", "true", "true", "true true"),
        (DAY, "19691231", '"/Date(-86400000)/"', '"1969-12-31"', "datetime'1969-12-31T00:00:00' 1969-12-31"),
        (DAY, dt.datetime(9999, 12, 31), '"/Date(253402214400000)/"', '"9999-12-31"', None),
        (MOMENT, "1970-01-02", '"/Date(86400000+0000)/"', '"1970-01-02T00:00:00Z"', None),
        (MOMENT, "1970-01-01 02:00+01:00", '"/Date(3600000+0000)/"', '"1970-01-01T01:00:00Z"', None),
        (TIME, "130500", '"PT13H05M00S"', '"13:05:00"', "time'PT13H05M00S' 13:05:00"),
        (of("Guid"), GUID.upper().replace("-", ""), f'"{GUID}"', f'"{GUID}"', f"guid'{GUID}' {GUID}"),
        (of("Binary"), "fbff", '"+/8="', '"-_8="', "binary'fbff' binary'-_8='"),
    ],
)
def test_each_type_in_each_version(prop, value, v2, v4, literals):
    typed = checked(prop, value, 2)
    for version, written in [(2, v2), (4, v4)]:
        assert orjson.dumps(to_json(prop, typed, version)).decode() == written
        assert from_json(prop, json.loads(written, parse_float=Decimal)) == typed
    assert checked(prop, as_text(typed), 2) == typed
    assert literals in (None, f"{literal(prop, typed, 2)} {literal(prop, typed, 4)}")


@pytest.mark.parametrize(
    ("prop", "value", "said"),
    [
        (TEXT, "x" * 9 + "😀", "longer than 10"),
        (TEXT, "a\0", "cannot be sent"),
        (TEXT, ["a"], "not a single"),
        (DIGITS, "1O", "digits only"),
        (AMOUNT, "1.005", "more than 2 decimals"),
        (AMOUNT, "1" * 22, "more than 21 digits before"),
        (AMOUNT, "1,5", "not a number"),
        (AMOUNT, "4.7E+12", "not a number"),
        (AMOUNT, float("nan"), "not a number"),
        (Property("P", "Decimal", None, 3), "12.34", "more than 3 digits"),
        (of("Int16"), "32768", "whole number"),
        (of("Int16"), "1.5", "whole number"),
        (of("Boolean"), "maybe", "is not true"),
        (DAY, "31.12.2026", "not a date like"),
        (DAY, "2026-02-30", "that exists"),
        (DAY, "2026-12-31 12:00", "time of day"),
        (MOMENT, "2026-12-31T12:00:00.0001", "decimals of a second"),
        (TIME, "1305", "not a time"),
    ],
)
def test_nothing_is_cut_or_rounded(prop, value, said):
    with pytest.raises(Misfit, match=said):
        checked(prop, value, 2)


@pytest.mark.parametrize("value", [None, "", "  ", "00000000"])
def test_an_empty_date(value):
    assert checked(DAY, value, 2) is None


@pytest.mark.parametrize(
    ("prop", "sent", "found", "equal"),
    [
        (AMOUNT, "2.5", "2.500", True),
        (AMOUNT, "2.5", "2.51", False),
        (AMOUNT, "0", None, False),
        (TEXT, "4711", "0000004711", True),
        (CODE, "0000004711", "4711", True),
        (CODE, "01067", "1067", False),
        (DIGITS, "010", "10", True),
        (CODE, "de", "DE", True),
        (TEXT, "de", "DE", False),
        (TEXT, "a", None, False),
        (MOMENT, "2026-01-01T01:00:00+01:00", "2026-01-01T00:00:00.0000000Z", True),
    ],
)
def test_values_compare_by_their_type(prop, sent, found, equal):
    assert are_equal(prop, checked(prop, sent, 2), from_json(prop, found)) == equal


@given(st.text())
def test_any_text_in_a_key_stays_within_its_quotes_and_its_segment(text):
    predicate = key_predicate(StructuredType("T", ("P",), {"P": TEXT}), {"P": text}, 2)
    assert set(predicate[2:-2]).isdisjoint("/?#&() \r\n") and "'" not in predicate[2:-2].replace("''", "")
    assert unquote(predicate[2:-2]).replace("''", "'") == text
