"""A project of four pipelines: partners <- orders <- invoices, and plants, which depends on nothing."""

from tests.support.posting import BAD, csv
from tests.support.sap import ORDERS

ORDER = ["partners", "plants", "orders", "invoices"]


class Chain:
    """The names sort the other way round than they depend on each other. `partners` and `orders` post documents."""

    def __init__(self, workspace, mock):
        self.workspace, self.mock, self.cartage = workspace, mock, workspace.cartage
        workspace.connection("sap", "sap", transport="mock", client="100", url=mock.url)
        self.partners(good=4)
        self.posting("orders", csv(101, 102), depends_on="partners")
        for name, keys in {"invoices": {"depends_on": "orders"}, "plants": {}}.items():
            workspace.write(f"data/{name}.csv", "n\n1\n")
            workspace.pipeline(name, source={"connection": "files", "path": f"{name}.csv"}, **keys)

    def partners(self, good, bad=0, **keys):
        self.posting("partners", csv(*range(1, good + 1), *((good + n + 1, BAD) for n in range(bad))), **keys)

    def posting(self, name, text, **keys):
        self.workspace.write(f"data/{name}.csv", text)
        source = {"connection": "files", "path": f"{name}.csv", "incremental": True}
        destination = {"connection": "sap", **ORDERS, "group_by": "order"}
        self.workspace.pipeline(name, source=source, destination=destination, **keys)

    def with_orders_that_wait(self):
        """Partner 4 is rejected. Of three orders, two have a row for it, and one of those has a bad row too."""
        self.partners(good=3, bad=1, on_rejects="warn")
        self.workspace.write("maps/m.csv", "old,new\nPUMP,PUMP\n")
        steps = [
            {"lookup": {"field": "material", "file": "maps/m.csv"}},
            {"lookup": {"field": "customer", "pipeline": "partners"}},
        ]
        text = "order,customer,material\n101,1,PUMP\n102,4,PUMP\n102,1,PUMP\n103,4,PUMP\n103,1,NUT\n"
        self.posting("orders", text, transforms=steps, on_rejects={"fail_above": "34%"})

    def with_one_tolerated_and_one_held_back(self, **settings):
        """`partners` and `orders` each load one document and reject one. Only `partners` tolerates that."""
        self.workspace.settings(**settings)
        self.partners(good=1, bad=1, on_rejects={"fail_above": "50%"})
        self.posting("orders", csv(101, (102, BAD)), depends_on="partners")

    @property
    def written(self):
        return sorted(path.stem for path in self.workspace.root.glob("output/*"))

    def run(self, *arguments):
        """The exit code, and the names of the pipelines that started."""
        self.ran = self.cartage("run", *arguments, "--json")
        return self.ran.code, [line["pipeline"] for line in self.ran.lines if not line["held_back"]]

    @property
    def posted(self):
        """How many documents the mock has."""
        return sum(document["times"] for document in self.mock.committed())
