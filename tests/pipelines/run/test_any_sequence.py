"""Seeded sequences of what people do during a load. Every order is a different one, so none may be posted twice.

SEQUENCES sets how many.
"""

import os
import random

import pytest

from tests.support.posting import BAD, exported, once, retry, sheet


class Migration:
    def __init__(self, orders, rng):
        self.orders, self.rng = orders, rng
        self.files, self.numbers, self.names = {}, 0, 0
        self.new_file()

    def _rows(self):
        self.numbers += 3
        return {self.numbers - back: self.rng.choice(["PUMP", "PUMP", BAD]) for back in range(3)}

    def _name(self):
        self.names += 1
        return f"{self.rng.choice('az')}{self.names}.csv"

    def _save(self, name):
        self.orders.file(*self.files[name].items(), name=name)

    def _some_file(self):
        return self.rng.choice(sorted(self.files))

    def new_file(self):
        self.files[name := self._name()] = self._rows()
        self._save(name)

    def extend(self):
        self.files[name := self._some_file()] |= self._rows()
        self._save(name)

    def reorder(self):
        rows = list(self.files[name := self._some_file()].items())
        self.files[name] = dict(self.rng.sample(rows, len(rows)))
        self._save(name)

    def fix(self, name=None):
        name = name or self._some_file()
        self.files[name] = dict.fromkeys(self.files[name], "PUMP")
        self._save(name)

    def rename(self):
        """Between two runs, since a file that is both renamed and changed is a new one."""
        self.run()
        self.files[new := self._name()] = self.files.pop(old := self._some_file())
        (self.orders.workspace.root / "data" / old).unlink()
        self._save(new)
        self.run()

    def run(self, *flags):
        ran = self.orders.run(*flags)
        return self.orders.run("--same-load", *flags) if "--same-load" in ran.err else ran

    def advance(self):
        self.run("--advance-state")

    def lose_replies(self):
        self.orders.mock.faults.lose_commit_reply = 0.5
        self.rng.choice([self.run, self.retry])()
        self.orders.mock.faults.lose_commit_reply = 0

    def retry(self):
        if rows := exported(self.orders.workspace):
            retry(self.orders, *sheet(self.orders.workspace, self.rng.sample(rows, 1), material="PUMP"))

    def resolve(self):
        self.orders.cartage("ledger", "resolve", "p", "--all", "--loaded")


ACTIONS = [
    "new_file",
    "extend",
    "reorder",
    "fix",
    "rename",
    "run",
    "run",
    "advance",
    "lose_replies",
    "retry",
    "resolve",
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", "10"))))
def test_every_order_is_posted_exactly_once(orders, seed):
    rng = random.Random(seed)
    orders.pipeline(**rng.choice([{}, {}, {"key": "order"}, {"group_by": "order"}]))
    orders.mock.faults._random.seed(seed)
    migration = Migration(orders, rng)
    for action in rng.choices(ACTIONS, k=14):
        print(action)
        getattr(migration, action)()
        assert set(orders.committed.values()) <= {1}
    for name in migration.files:
        migration.fix(name)
    migration.resolve()
    assert migration.run().code == 0
    assert orders.committed == once(*range(1, migration.numbers + 1))
