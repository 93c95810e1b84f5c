"""No stored hash or id lets anyone test a guess at an anonymized value."""

import pytest

from cartage_core.state.hashing import digest, row_digest
from cartage_core.state.spelling import loose_key, loose_row
from tests.support.posting import BAD, account, exported, once, retry, sheet

ROWS = [{"order": "1", "customer": "7", "material": "PUMP"}, {"order": "2", "customer": "7", "material": BAD}]


def anonymizing(orders, method, **options):
    steps = [
        {"lookup": {"field": "material", "values": {"PUMP": "PUMP", "SEAL": "SEAL"}}},
        {"anonymize": {"order": {"method": method}}},
    ]
    orders.pipeline(transforms=steps, **options)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("ANONYMIZE_SECRET_KEY", "ab" * 32)


@pytest.mark.parametrize("options", [{}, {"key": "order"}, {"group_by": "material"}], ids=str)
@pytest.mark.parametrize("method", ["aes_siv", "sha256"])
def test_no_hash_of_a_clear_row_or_key_is_stored(orders, workspace, method, options):
    anonymizing(orders, method, **options)
    orders.file(1, (2, BAD))
    orders.run()
    ids = [row["_id"] for row in exported(workspace)]
    stored = "".join(path.read_text() for path in (workspace.root / ".cartage").rglob("*.json*")) + str(ids)
    guesses = [hashed(row) for row in ROWS for hashed in (row_digest, loose_row)]
    guesses += [hashed([row["order"]]) for row in ROWS for hashed in (digest, loose_key)]
    guesses += [digest([digest(["orders.csv", row_digest(row), 0]), 1])[:15] for row in ROWS]
    assert [guess for guess in guesses if guess in stored] == []
    assert (workspace.root / ".cartage/state/p/dev/secret").exists() == (method == "sha256")
    orders.run()
    assert [row["_id"] for row in exported(workspace)] == ids
    assert retry(orders, *sheet(workspace, exported(workspace), material="SEAL")).code == 0
    assert (orders.run().json["sent"], account(orders)) == (0, {"rows": 2, "loaded": 2})


def test_hashes_from_before_the_pipeline_anonymized_are_still_known(orders, workspace):
    orders.file(1, (2, BAD))
    orders.run()
    before = exported(workspace)[0]["_id"]
    anonymizing(orders, "aes_siv")
    assert (orders.run().counts("skipped", "rejected"), orders.committed) == ((1, 1), once(1))
    assert exported(workspace)[0]["_id"] == before and row_digest(ROWS[0]) not in orders.stored("ledger.jsonl")


def test_a_lost_secret_stops_the_run(orders, workspace):
    anonymizing(orders, "sha256")
    orders.file(1, (2, BAD))
    orders.run()
    (workspace.root / ".cartage/state/p/dev/secret").unlink()
    ran = orders.run()
    assert (ran.code, len(orders.mock.committed())) == (3, 1) and "secret is damaged" in ran.err
