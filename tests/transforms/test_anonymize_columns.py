import hashlib
import random
import re

import polars as pl
import pytest

from cartage_core.config.package.anonymize import Anonymize
from cartage_core.transforms.anonymize import distinct
from cartage_core.transforms.anonymize.columns import ColumnAnonymizer
from cartage_core.transforms.anonymize.distinct import OncePerDistinct


def anonymizer(**rule):
    return ColumnAnonymizer("a", Anonymize(**rule), {"a": "a", "b": "b"}, {"ANONYMIZE_SECRET_KEY": "k"})


def test_only_chosen_rows_change_and_the_input_frame_does_not():
    frame = pl.DataFrame({"a": ["x", "y", "", None], "b": ["1", "2", "not a number", None]})
    result = anonymizer(method="sha256", filter="int(b) == 2").apply(frame)
    assert result["a"].to_list() == ["x", hashlib.sha256(b"y").hexdigest()[:16], "", None]
    assert frame["a"].to_list() == ["x", "y", "", None]


@pytest.mark.parametrize(("condition", "expected"), [("True", ["X", "X"]), ("1 > 2", ["a", "b"])])
def test_a_filter_without_columns(condition, expected):
    assert anonymizer(method="[X]", filter=condition).apply(pl.DataFrame({"a": ["a", "b"]}))["a"].to_list() == expected


def test_values_that_no_mask_fits_are_fully_masked_and_counted_by_cell():
    masks = anonymizer(method="[#-*|##-*]")
    outputs = [masks.apply(pl.DataFrame({"a": ["12", "1234", "1234"]}))["a"].to_list() for _ in range(2)]
    assert (outputs, masks.fully_masked) == ([["1-*", "****", "****"]] * 2, 4)


def test_the_patterns_admit_every_output():
    rng = random.Random(5)
    for _ in range(150):
        variants = ["".join(rng.choices("##**-.(x {}\\", k=rng.randrange(1, 6))) for _ in range(rng.randrange(1, 3))]
        masks = anonymizer(method=f"[{'|'.join(variants)}]")
        cells = ["".join(rng.choices("0123²٣a*\n -", k=rng.randrange(1, 7))) for _ in range(40)]
        for output in masks.apply(pl.DataFrame({"a": cells}))["a"]:
            assert re.fullmatch("|".join(masks.patterns), output), (variants, output)


@pytest.mark.parametrize(("limit", "calls"), [(distinct.REMEMBERED_BYTES, "abc"), (0, "abbc")])
def test_each_distinct_value_is_worked_out_once_while_memory_allows(monkeypatch, limit, calls):
    monkeypatch.setattr(distinct, "REMEMBERED_BYTES", limit)
    seen = []
    upper = OncePerDistinct(lambda cell: seen.append(cell) or [cell.upper()], {"upper": pl.String})
    results = ["".join(upper.apply([pl.Series(list(batch))])["upper"]) for batch in ("abab", "bcb")]
    assert (results, "".join(seen)) == (["ABAB", "BCB"], calls)


@pytest.mark.parametrize("limit", [distinct.REMEMBERED_BYTES, 3000])
@pytest.mark.parametrize("colliding", [False, True])
def test_every_row_gets_its_own_result_whatever_the_hashes(monkeypatch, limit, colliding):
    monkeypatch.setattr(distinct, "REMEMBERED_BYTES", limit)
    if colliding:
        monkeypatch.setattr(distinct, "_hashes", lambda columns: columns[0].hash() % 20)
    rng, seen = random.Random(1), []
    joined = OncePerDistinct(lambda *cells: seen.append(cells) or ["|".join(cells)], {"joined": pl.String})
    for _ in range(25):
        rows = [(str(rng.randrange(60)), rng.choice(["", "7"])) for _ in range(rng.randrange(1, 40))]
        results = joined.apply([pl.Series(cells) for cells in zip(*rows, strict=True)])
        assert results["joined"].to_list() == ["|".join(row) for row in rows]
    assert (len(seen) == len(set(seen))) == (limit > 3000 and not colliding)
