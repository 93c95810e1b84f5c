"""Orders with amounts and currencies, for control totals and reconciliation."""

from tests.support.sap import ORDERS

BY_CURRENCY = {"sum": "amount", "by": "currency"}
EXPECT = BY_CURRENCY | {"expect": "controls/totals.csv"}
KNOWN = {"lookup": {"field": "material", "values": {"PUMP": "PUMP", "SEAL": "SEAL"}}}
TO_SAP = {"connection": "sap", **ORDERS, "key": "order"}


class Books:
    """A workspace whose pipeline `p` posts data/*.csv to the SAP mock."""

    def __init__(self, workspace, mock):
        self.workspace, self.mock, self.run, self.cartage = workspace, mock, workspace.run, workspace.cartage
        workspace.connection("sap", "sap", transport="mock", client="100", url=mock.url)

    def pipeline(self, *controls, destination=TO_SAP, transforms=(KNOWN,), incremental=False, **keys):
        source = {"connection": "files", "path": "*.csv", "incremental": incremental}
        self.workspace.pipeline(
            source=source, transforms=list(transforms), controls=list(controls), destination=destination, **keys
        )

    def rows(self, *rows, file="a.csv"):
        """Each is `order;amount;currency`, and perhaps a material."""
        lines = [f"7;{row}" if row.count(";") == 3 else f"7;{row};PUMP" for row in rows]
        self.workspace.write(f"data/{file}", "\n".join(["customer;order;amount;currency;material", *lines, ""]))

    def expect(self, *lines):
        self.workspace.write("controls/totals.csv", "\n".join(["currency,total", *lines, ""]))


def reconcile(project, *flags):
    return project.cartage("reconcile", "p", "--json", *flags)


def documents(ran):
    """Less what is zero."""
    return {name: count for name, count in ran.json["documents"].items() if count}


def totals(facts, *columns):
    return {" ".join(one["by"].values()): tuple(one.get(name) for name in columns) for one in facts["controls"]}
