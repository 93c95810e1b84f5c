import random

import polars as pl
import pytest

from cartage_core.config.package.table_schema import Field
from cartage_core.validation.keys import KeySet, fingerprints

TEXTS = ["7", "07", "+7", "7 ", "7.0", "-7", "0", "-0", "", "x", str(2**64 - 1), str(2**64), None]


def keys(kind, cells):
    return fingerprints([Field.model_validate({"name": "a", "type": kind})], [pl.Series(cells, dtype=pl.String)])


def test_texts_that_mean_one_number_are_different_keys():
    found = keys("string", TEXTS).to_list()
    assert (len(set(found)), found[-1]) == (len(TEXTS), None)


def test_a_key_is_the_same_whatever_else_is_in_its_batch():
    assert [keys("string", [cell]).item() for cell in TEXTS] == keys("string", TEXTS).to_list()


@pytest.mark.parametrize("cell", ["7", "-7", "0", str(2**64)])
def test_a_foreign_key_finds_its_value_in_a_field_of_another_type(cell):
    assert keys("integer", [cell]).item() == keys("string", [cell]).item() == keys("number", [f"{cell}.0"]).item()


@pytest.mark.parametrize("kind", ["integer", "string"])
def test_a_key_set_agrees_with_a_plain_set(kind):
    rng, held, model = random.Random(1), KeySet(), set()
    for _ in range(80):
        start = rng.randrange(-20, 400)
        cells = [rng.choice([None, *[str(start + rng.randrange(6))] * 9]) for _ in range(rng.randrange(8))]
        lacking = [at for at, cell in enumerate(cells) if cell is not None and cell not in model]
        assert held.lacks(keys(kind, cells)).to_list() == lacking
        repeated = [at for at, cell in enumerate(cells) if cell is not None and cell in {*model, *cells[:at]}]
        assert held.add(keys(kind, cells)).to_list() == repeated
        model.update(cells)
