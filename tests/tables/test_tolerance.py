import polars as pl
import pytest

from cartage_core.tables.tolerance import ignoring


@pytest.mark.parametrize(
    ("differences", "one", "other", "alike"),
    [
        ([], "010", "10", False),
        (["leading_zeros"], "0010", "10", True),
        (["leading_zeros"], "100", "10", False),
        (["leading_zeros"], "000", "0", True),
        (["leading_zeros"], "000", "", False),
        (["leading_zeros"], "0a", "A", False),
        (["case"], "Straße", "STRASSE", True),
        (["case"], "a ", "A", False),
        (["spaces"], " DE\u00a0123\t", "DE123", True),
        (["leading_zeros", "case", "spaces"], " 00 7a", "7A", True),
    ],
)
def test_what_is_alike(differences, one, other, alike):
    forms = pl.DataFrame({"key": [one, other]}).select(ignoring(pl.col("key"), differences))
    assert (forms.n_unique() == 1) is alike
