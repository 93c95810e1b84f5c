"""Another anonymization key gives other tokens, by which a ledger would not know what it has loaded."""

import shutil
from pathlib import Path

import pytest

from tests.support.assets import materialize

STEPS = [{"anonymize": {"order": {"method": "aes_siv"}}}]


@pytest.fixture(autouse=True)
def key_is_a_reference(workspace, monkeypatch):
    monkeypatch.setenv("ANONYMIZE_SECRET_KEY", "${secret:anon}")
    workspace.write(".cartage/secrets.yaml", {"anon": "ab" * 32})


def test_a_ledger_from_when_the_reference_itself_was_the_key_stops_the_run(workspace, orders, mock):
    """The stored ledger has orders 1 and 2."""
    shutil.copytree(Path(__file__).parents[2] / "state/version_1/by_token", workspace.root / ".cartage/state/p/dev")
    orders.pipeline(transforms=STEPS, key="order")
    orders.file(1, 2, 3)
    ran = orders.run()
    assert ran.code == 3 and "another ANONYMIZE_SECRET_KEY" in ran.text and "the text of that reference" in ran.text
    assert "another ANONYMIZE_SECRET_KEY" in materialize(workspace).failures["p"]
    assert orders.cartage("ledger", "move", "p").code == 0
    assert (orders.run().code, mock.committed()) == (3, [])
    workspace.write(".cartage/secrets.yaml", {"anon": "${secret:anon}"})
    assert orders.run().counts("skipped", "ok") == (2, 1)


@pytest.mark.parametrize("ledger_key", ["order", "material"])
def test_a_changed_secret_stops_a_run_with_a_key(workspace, orders, mock, ledger_key):
    orders.pipeline(transforms=STEPS, key=ledger_key)
    orders.file((1, "A"))
    assert orders.run().json["ok"] == 1
    orders.file((1, "A"), (2, "B"))
    assert orders.run().counts("skipped", "ok") == (1, 1)
    workspace.write(".cartage/secrets.yaml", {"anon": "cd" * 32})
    orders.file((1, "A"), (2, "B"), (3, "C"))
    assert (orders.run().code, len(mock.committed())) == (3, 2)
    assert "ab" * 32 not in orders.stored("ledger.jsonl")
    assert orders.cartage("ledger", "forget", "p", "--yes").code == 0
    assert orders.run().json["ok"] == 3
    assert orders.run("--full-refresh", "--resend").json["ok"] == 3
    assert orders.run().code == 0


def test_a_changed_secret_stops_a_run_without_a_key_too(workspace, orders, mock):
    orders.pipeline(transforms=STEPS)
    orders.file(1)
    orders.run()
    workspace.write(".cartage/secrets.yaml", {"anon": "cd" * 32})
    orders.file(1, 2)
    assert (orders.run().code, len(mock.committed())) == (3, 1)
    workspace.write(".cartage/secrets.yaml", {"anon": "ab" * 32})
    assert (orders.run().counts("skipped", "ok"), len(mock.committed())) == ((1, 1), 2)
