"""Seeded sequences of what people do during a load, held against a model of it (tests/support/model).

After every action nothing is doubled, every row that was read is in exactly one state, and the load is complete only
if the target agrees. SEQUENCES sets how many are played, and FIRST_SEED the first.
"""

import os
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

import pytest

from cartage_core.ledger import index
from tests.support.model.killing import ForkServer, caches
from tests.support.model.sequence import Sequence
from tests.support.model.setups import SETUPS
from tests.support.model.targets import SharedMock, target_for
from tests.support.projects import Workspace

FIRST = int(os.environ.get("FIRST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SEQUENCES", "12")))
MEMORY = Path("/dev/shm")  # where writing durably costs nothing


def setup_of(seed):
    return SETUPS[seed % len(SETUPS)]


@pytest.fixture(scope="module", autouse=True)
def cached():
    with pytest.MonkeyPatch.context() as patch:
        for cache in caches():
            patch.setattr(*cache)
        yield


@pytest.fixture(scope="module")
def shared_mock():
    with closing(SharedMock()) as mock:
        yield mock


@pytest.fixture(scope="module")
def forks():
    with closing(ForkServer()) as server:
        yield server


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir=MEMORY if MEMORY.is_dir() else None) as name:
        yield Path(name)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: f"{seed}-{setup_of(seed)}")
def test_every_row_is_accounted_for_whatever_people_do(seed, folder, shared_mock, forks, monkeypatch):
    if seed % 3 == 1:  # as if the ledger were large
        monkeypatch.setattr(index, "KEPT_FROM", 2)
    setup, keys = setup_of(seed), range(100 * seed + 100, 100 * seed + 200)
    with target_for(setup, folder, shared_mock, keys) as target:
        sequence = Sequence(seed, setup, Workspace(folder / "project"), target, forks, keys)
        try:
            sequence.play()
            return
        except AssertionError as broken:
            fault = str(broken)
        except Exception:
            fault = traceback.format_exc()
    heading = f"{fault.splitlines()[-1]}\nFIRST_SEED={seed} SEQUENCES=1 plays it again; the set-up is {setup}"
    pytest.fail("\n".join([heading, *sequence.commands.diary, fault]), pytrace=False)
