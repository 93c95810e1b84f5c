"""A project that the real cartage 0.5.0 has made and run."""

import json
import shutil
import subprocess

import pytest

from tests.support.needs import environment

pytestmark = pytest.mark.slow


def test_its_demo_gives_the_same_counts_and_its_state_reloads_nothing(workspace):
    root = workspace.root / "theirs"

    def theirs(*args):
        return subprocess.run([environment("peer-cartage") / "cartage", *args], capture_output=True, text=True)

    def ours(*args):
        return workspace.cartage("-C", root, *args)

    assert theirs("init", root).returncode == 0
    assert ours("validate").code == 0
    plans = (
        ours("plan", "materials", "--json").json,
        json.loads(theirs("-C", root, "plan", "materials", "--json").stdout),
    )
    assert plans[0].keys() >= plans[1].keys()
    for key in plans[1].keys() - {"payloads"}:  # ours pads material numbers
        assert plans[0][key] == plans[1][key], key

    ran = ours("run", "materials", "--json")
    shutil.rmtree(root / ".cartage")  # so that only its state is there afterwards
    former = theirs("-C", root, "run", "materials", "--json", "--advance-state")
    counts, result = ("read", "filtered", "sent", "ok", "warnings"), json.loads(former.stdout)
    assert (
        (ran.code, *ran.counts(*counts))
        == (former.returncode, *(result[name] for name in counts))
        == (1, 20, 2, 18, 16, 0)
    )
    assert [error["source"] for error in ran.json["errors"]] == [error["source"] for error in result["errors"]]
    after = ours("run", "materials", "--json")
    assert (after.code, after.json["read"]) == (0, 0)
