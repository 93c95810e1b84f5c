"""A project that posts sales orders to a mock SAP, and what the mock has committed."""

import io
from collections import Counter
from csv import DictReader, DictWriter

from tests.support.sap import ORDERS

FATES = ("filtered", "skipped", "ok", "rejected", "in_doubt", "not_sent")
BAD = "M" * 50  # too long for a material


def csv(*orders):
    """Each order is a number, or a number and a material."""
    pairs = [order if isinstance(order, tuple) else (order, "PUMP") for order in orders]
    return "order,customer,material\n" + "".join(f"{number},7,{material}\n" for number, material in pairs)


def committed(mock):
    """How many documents the mock holds for each order number."""
    found = Counter()
    for document in mock.committed():
        found[int(document["params"]["ORDER_HEADER_IN"]["PURCH_NO_C"])] += document["times"]
    return dict(found)


def once(*numbers):
    return dict.fromkeys(numbers, 1)


class Orders:
    def __init__(self, workspace, mock, bucket=None, **state):
        self.workspace, self.mock, self.bucket = workspace, mock, bucket
        workspace.connection("sap", "sap", transport="mock", client="100", url=mock.url)
        if bucket:
            workspace.connection("lake", "s3", **bucket.settings)
            workspace.settings(state={"dev": {"connection": "lake", "prefix": "state", **state}})
        self.pipeline()

    def pipeline(self, incremental=True, transforms=(), name="p", batch_size=100, **options):
        source = {"connection": "files", "path": "*.csv", "incremental": incremental, "batch_size": batch_size}
        destination = {"connection": "sap", **ORDERS, **options}
        self.workspace.write(
            "pipelines/p.yaml",
            {"name": name, "source": source, "transforms": list(transforms), "destination": destination},
        )

    def file(self, *orders, name="orders.csv"):
        return self.workspace.write(f"data/{name}", csv(*orders))

    def run(self, *flags, command="run"):
        ran = self.workspace.cartage(command, "p", "--json", *flags)
        if ran.out:
            assert ran.json["read"] + ran.json["added"] == sum(ran.counts(*FATES))
            assert ran.json["not_sent"] == 0 or (ran.json["not_sent"] > 0 and (ran.code == 3 or flags))
        return ran

    def cartage(self, *args):
        return self.workspace.cartage(*args)

    def entries(self, *flags):
        return self.cartage("ledger", "list", "p", "--json", *flags).lines

    def stored(self, name):
        key = f"state/p/dev/{name}"
        return self.bucket.get(key).decode() if self.bucket else self.workspace.read(f".cartage/{key}")

    def store(self, name, text):
        key = f"state/p/dev/{name}"
        self.bucket.put(key, text) if self.bucket else self.workspace.write(f".cartage/{key}", text.encode())

    def lose_a_reply(self):
        """Run until the first commit, whose reply is lost."""
        self.mock.faults.lose_commit_reply = 1
        ran = self.run()
        self.mock.faults.lose_commit_reply = 0
        assert (ran.code, ran.json["in_doubt"]) == (3, 1), ran.text
        return ran

    @property
    def committed(self):
        return committed(self.mock)


def exported(workspace, *flags):
    assert workspace.cartage("rejects", "export", "p", "-o", workspace.root / "fix.csv", "--force", *flags).code == 0
    return list(DictReader(io.StringIO(workspace.read("fix.csv").removeprefix("\ufeff"))))


def sheet(workspace, rows, **changes):
    writer = DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(row | changes for row in rows)
    return "--from", workspace.write("fix.csv", text.getvalue().encode())


def retry(orders, *flags):
    return orders.run(*flags, command="retry")


def report(orders):
    return orders.cartage("report", "p", "--json").json["destinations"][0]


def account(orders):
    """Less what is zero."""
    return {name: count for name, count in report(orders)["account"].items() if count}
