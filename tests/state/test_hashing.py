import datetime as dt
from decimal import Decimal
from hashlib import sha256

from hypothesis import given
from hypothesis import strategies as st

from cartage_core.ledger.cells import from_cells, to_cells
from cartage_core.state.hashing import digest, key_text, row_digest


def hashed(text):
    return sha256(text.encode()).hexdigest()[:32]


def test_the_hashes_are_those_of_the_stored_format():
    assert row_digest({"b": "ü", " A": "10", "empty": "", "_source": "f:2"}) == hashed("1:a2:101:b1:ü")
    berlin = dt.timezone(dt.timedelta(hours=1))
    values = [1e21, Decimal("1.50"), True, None, dt.datetime(2026, 1, 2, 3, tzinfo=berlin), b"\x01", {"k": [7]}]
    expected = "[22:10000000000000000000003:1.54:true0:25:2026-01-02T02:00:00+00:002:0114:{[1:k5:[1:7]]}]"
    assert digest(values) == hashed(expected)


def test_a_key_is_the_same_however_it_is_typed():
    assert {key_text(value) for value in (700, 700.0, Decimal("700.00"), " 700")} == {"700"}


rows = st.dictionaries(st.text("ab1:", max_size=3), st.text("ab1:", min_size=1, max_size=3), max_size=3)


@given(rows, rows)
def test_different_rows_differ(one, other):
    assert (row_digest(one) == row_digest(other)) == (one == other)


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.decimals(allow_nan=False),
    st.text(),
    st.dates(),
    st.datetimes(),
    st.times(),
    st.binary(min_size=1),
    st.uuids(),
    st.lists(st.integers(), max_size=2),
)


@given(st.dictionaries(st.text(max_size=3), scalars, max_size=4))
def test_cells_give_back_the_row(row):
    back = from_cells(*to_cells(row))
    assert back == row and list(map(type, back.values())) == list(map(type, row.values()))
