"""A whole cut-over in YAML: the project in `cutover/`, by the command and by Dagster.

SCREENSHOTS=<folder> saves the page that gets signed.
"""

import os
import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from pathlib import Path

import dagster as dg
import openpyxl
import pytest
import requests

from tests.support.assets import materialize, rows, values
from tests.support.browser import open_page
from tests.support.needs import BIN
from tests.support.odata import PASSWORD, V2, Gateway, mock_sap
from tests.support.projects import Workspace

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).with_name("cutover")
FIXES = {"materials": ("BOX", "PCS"), "orders": ("2027-02-30", "2027-02-28"), "balances": ("1410", "1400")}
KINDS = ("equal", "different", "missing", "doubled", "unchecked", "changed", "not_loaded", "gone")
PLANTS = {"1000": "A01", "2000": "B02"}
MATERIALS = {
    4711: ("ST", PLANTS, {"EN": "Pump", "DE": "Pumpe"}),
    4712: ("ST", PLANTS, {"EN": "Valve", "DE": "Ventil"}),
    4713: ("KG", PLANTS, {"EN": "Sealing compound", "DE": "Dichtmasse"}),
    4714: ("ST", PLANTS, {"EN": "Hose", "DE": "Schlauch für Öl"}),
}
# Each order's customer and currency, and its items: material, amount, and the quantities of its schedule lines.
ORDERS = {
    "A-100": (17, "EUR", [(4711, 1200, [1, 1]), (4713, 34.5, [2.5])]),
    "A-101": (18, "EUR", [(4712, 80.1, [3]), (4711, 600, [1])]),
    "A-102": (17, "USD", [(4714, 99.99, [9])]),
    "A-103": (19, "USD", [(4711, 640, [1])]),
}
ORDERED = {"EUR": Decimal("1914.60"), "USD": Decimal("739.99")}
DEBITS = {"EUR": Decimal("133400.30"), "USD": Decimal("20000.00")}


class Project(Workspace):
    def __init__(self, root):
        self.root = shutil.copytree(PROJECT, root)

    def fix(self, pipeline):
        """A person corrects one cell of the rejects workbook, and keeps it with the project."""
        path, (wrong, right) = self.root / f"fixes/{pipeline}.xlsx", FIXES[pipeline]
        assert self.cartage("rejects", "export", pipeline, "-o", path).code == 0
        book = openpyxl.load_workbook(path)
        [cell] = [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.value == wrong]
        cell.value = right
        book.save(path)
        return path


class ByCommand:
    """`run` gives the counts of each pipeline, and `reconcile` its documents and the differences."""

    def __init__(self, project):
        self.project = project

    def run(self, env, dry_run=False):
        ran = self.project.cartage("run", "--all", "--json", "-e", env, *["--dry-run"] * dry_run)
        assert ran.code == any(line["rejected"] for line in ran.lines), ran.text
        return {line["pipeline"]: line for line in ran.lines}

    def reconcile(self, env):
        ran = self.project.cartage("reconcile", "--all", "--json", "-e", env)
        differences = [one for line in ran.lines for one in line["differences"]]
        assert ran.code == bool(differences), ran.text
        return {line["pipeline"]: _some(line["documents"]) for line in ran.lines}, differences


class ByDagster(ByCommand):
    def run(self, env, dry_run=False):
        run = materialize(self.project, cartage={"dry_run": dry_run}, env=env)
        assert run.success and not (dry_run and run.made), run.failures
        return run.observed if dry_run else run.made

    def reconcile(self, env):
        names = [path.stem for path in self.project.root.glob("pipelines/*.yaml")]
        checks = dg.AssetSelection.checks(*(dg.AssetCheckKey(dg.AssetKey(name), "reconciled") for name in names))
        documents, differences = {}, []
        for check in materialize(self.project, checks, env=env).checks.values():
            metadata = values(check.metadata)
            found = rows(metadata["differences"]) if "differences" in metadata else []
            assert check.passed == (not found)
            documents[check.asset_key.to_user_string()] = _some({kind: metadata[kind] for kind in KINDS})
            differences += found
        return documents, differences


class Erp:
    """What a `cartage sap mock` process holds."""

    def __init__(self, url):
        self.url = url

    def calls(self, function):
        documents = requests.get(f"{self.url}/committed").json()["documents"]
        return [one["params"] for one in documents for _ in range(one["times"]) if function in one["function"]]

    @property
    def materials(self):
        return _each_once(
            (
                int(call["HEADDATA"][0]["MATERIAL"]),
                (
                    call["CLIENTDATA"][0]["BASE_UOM"],
                    {row["PLANT"]: row["PUR_GROUP"] for row in call["PLANTDATA"]},
                    {row["LANGU_ISO"]: row["MATL_DESC"] for row in call["MATERIALDESCRIPTION"]},
                ),
            )
            for call in self.calls("MATERIAL")
        )

    @property
    def orders(self):
        def item(call, row):
            def own(table, field):
                return [float(one[field]) for one in call[table] if one["ITM_NUMBER"] == row["ITM_NUMBER"]]

            return int(row["MATERIAL"]), *own("ORDER_CONDITIONS_IN", "COND_VALUE"), own("ORDER_SCHEDULES_IN", "REQ_QTY")

        def order(call):
            header, [partner] = call["ORDER_HEADER_IN"], call["ORDER_PARTNERS"]
            items = [item(call, row) for row in call["ORDER_ITEMS_IN"]]
            return header["PURCH_NO_C"], (int(partner["PARTN_NUMB"]), header["CURRENCY"], items)

        return _each_once(map(order, self.calls("SALESORDER")))

    @property
    def debits(self):
        totals = Counter()
        for row in (row for call in self.calls("ACC_DOCUMENT") for row in call["CURRENCYAMOUNT"]):
            totals[row["CURRENCY"]] += max(Decimal(row["AMT_DOCCUR"]), 0)
        return totals

    @property
    def posting_dates(self):
        return {call["DOCUMENTHEADER"]["PSTNG_DATE"] for call in self.calls("ACC_DOCUMENT")}


@contextmanager
def erp_process():
    command = [BIN / "cartage", "sap", "mock", "--port", "0", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Erp(process.stdout.readline().split()[-1])
        finally:
            process.terminate()


@pytest.fixture
def new_erp(monkeypatch):
    """Gives an environment an empty system."""
    with ExitStack() as running:

        def start(env):
            erp = running.enter_context(erp_process())
            monkeypatch.setenv(f"ERP_{env.upper()}_URL", erp.url)
            return erp

        yield start


@pytest.fixture(params=[ByCommand, ByDagster], ids=["command", "dagster"])
def lead(request, tmp_path):
    return request.param(Project(tmp_path / "cutover"))


def test_a_cutover_from_the_rehearsal_to_the_signed_page(lead, new_erp):
    project, qa = lead.project, new_erp("qa")
    assert project.cartage("validate").code == 0

    rehearsed = lead.run("qa", dry_run=True)
    assert _of(rehearsed, "rejected", "waiting") == {"balances": (2, 0), "materials": (5, 0), "orders": (8, 5)}
    assert qa.calls("BAPI") == []

    loaded = lead.run("qa")
    assert _of(loaded, "ok", "waiting") == {"balances": (7, 0), "materials": (15, 0), "orders": (9, 5)}
    assert (qa.materials, qa.orders) == (_without(MATERIALS, 4712), _without(ORDERS, "A-101", "A-102"))

    # Nobody retries A-101: it goes by itself once its material is there.
    assert project.cartage("retry", "materials", "--from", project.fix("materials")).code == 0
    assert _of(lead.run("qa"), "ok", "waiting") == {"balances": (0, 0), "materials": (0, 0), "orders": (5, 0)}
    assert (qa.materials, qa.orders) == (MATERIALS, _without(ORDERS, "A-102"))
    for pipeline in ("orders", "balances"):
        assert project.cartage("retry", pipeline, "--from", project.fix(pipeline)).code == 0
    assert (qa.orders, qa.debits) == (ORDERS, DEBITS)

    assert project.cartage("ledger", "forget", "--all", "--yes").code == 0
    for env, date in {"qa": "20261130", "prd": "20261231"}.items():
        erp = new_erp(env)
        assert _of(lead.run(env), "ok", "rejected") == {"balances": (9, 0), "materials": (20, 0), "orders": (17, 0)}
        assert (erp.materials, erp.orders, erp.debits, erp.posting_dates) == (MATERIALS, ORDERS, DEBITS, {date})
    assert project.cartage("ledger", "forget", "--all", "--yes", "-e", "prd").code == 2

    unchecked = {"unchecked": 4}
    assert lead.reconcile("prd") == ({"balances": unchecked, "materials": {"equal": 4}, "orders": unchecked}, [])
    report = project.cartage("report", "--all", "--json", "-e", "prd").json
    assert report["complete"]
    for amount in ("expected", "source", "loaded"):
        assert _money(report, amount) == {"balances": DEBITS, "orders": ORDERED}
    text = _page_to_sign(project, "prd", type(lead).__name__)
    assert all(f"{total}" in text.replace(",", "") for total in [*DEBITS.values(), *ORDERED.values()])
    assert all(f"fixes/{pipeline}.xlsx" in text for pipeline in FIXES)


def test_partners_and_their_orders_over_odata_are_proved_against_the_system(lead, new_erp, monkeypatch):
    project = lead.project
    shutil.copytree(project.root / "odata", project.root, dirs_exist_ok=True)
    (project.root / "pipelines/balances.yaml").unlink()
    new_erp("qa")
    with mock_sap() as port:
        s4 = Gateway(port)
        monkeypatch.setenv("S4_QA_URL", f"http://127.0.0.1:{port}{V2}")
        monkeypatch.setenv("CARTAGE_SECRET__S4", PASSWORD)
        assert _of(lead.run("qa", dry_run=True), "not_sent")["orders"] == (7,) and s4.orders() == []
        assert _of(lead.run("qa"), "ok", "waiting") == {"materials": (15, 0), "partners": (6, 0), "orders": (7, 3)}
        project.fix("materials")
        assert _of(lead.run("qa"), "ok", "rejected") == {"materials": (5, 0), "partners": (0, 0), "orders": (3, 0)}

        partners = s4.entities(f"{V2}/API_BUSINESS_PARTNER_SRV/A_BusinessPartner?$expand=to_BusinessPartnerAddress")
        ours = {one["BusinessPartner"]: one for one in partners if one["SearchTerm1"] in ("0017", "0018", "0019")}
        first, *_ = ours.values()
        [address] = first["to_BusinessPartnerAddress"]["results"]
        assert (len(ours), first["OrganizationBPName1"], address["PostalCode"]) == (3, "O'Neil & Söhne #2", "01067")
        assert _each_once(_as_legacy(one, ours) for one in s4.orders()) == {
            order: (customer, currency, [item[:2] for item in items])
            for order, (customer, currency, items) in ORDERS.items()
        }

        equal = {"materials": {"equal": 4}, "partners": {"equal": 3}, "orders": {"equal": 4}}
        assert lead.reconcile("qa") == (equal, [])
        report = project.cartage("report", "--all", "--json").json
        assert (report["complete"], _money(report, "found")) == (True, {"orders": ORDERED})

        changed = s4.order("A-102")
        s4.change(changed, TransactionCurrency="CHF")
        documents, [difference] = lead.reconcile("qa")
    assert documents == equal | {"orders": {"equal": 3, "different": 1}}
    told = [difference[name] for name in ("key", "new_key", "field", "sent", "found")]
    assert told == ["A-102", changed["SalesOrder"], "TransactionCurrency", "USD", "CHF"]
    assert not project.cartage("report", "--all", "--json").json["complete"]


def _as_legacy(order, partners):
    """With the old number of the partner whose new number it has."""
    items = [(int(item["Material"]), float(item["NetAmount"])) for item in order["to_Item"]["results"]]
    customer = int(partners[order["SoldToParty"]]["SearchTerm1"])
    return order["PurchaseOrderByCustomer"], (customer, order["TransactionCurrency"], items)


def _page_to_sign(project, env, name):
    path = project.root / "report.html"
    assert project.cartage("report", "--all", "-e", env, "-o", path).code == 0
    with open_page(1000, 800) as page:
        page.goto(path.as_uri())
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"cutover-{name}.png"), full_page=True)
        return page.inner_text("body")


def _money(report, amount):
    """Of each pipeline's control by currency."""
    money = {}
    for pipeline in report["pipelines"]:
        for total in pipeline["destinations"][0]["controls"]:
            if currency := total["by"].get("currency"):
                money.setdefault(pipeline["pipeline"], {})[currency] = Decimal(total[amount])
    return money


def _each_once(documents):
    documents = list(documents)
    assert len(dict(documents)) == len(documents)
    return dict(documents)


def _of(results, *counts):
    return {pipeline: tuple(result[count] for count in counts) for pipeline, result in results.items()}


def _some(counts):
    return {name: count for name, count in counts.items() if count}


def _without(documents, *keys):
    return {key: document for key, document in documents.items() if key not in keys}
