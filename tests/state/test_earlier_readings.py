"""The first release loaded a workbook without its zeros and prefixes. Reading it better posts nothing again."""

import datetime as dt
import os
import re
from pathlib import Path

import pytest

from tests.support.posting import BAD
from tests.support.sap import ORDERS
from tests.support.tables import workbook

EARLIER = Path(__file__).with_name("version_1") / "workbook"
PREFIXED = '"M-"0000'
ROWS = [
    ["order", "customer", "material"],
    [(1, "0000;@"), 7, "PUMP"],
    [(2, PREFIXED), 7, (20, PREFIXED)],
    [3, 7, (30, PREFIXED)],
    [4, 7, "PUMP"],
    [5, 7, BAD],
]
MATERIALS = {
    "bapi": "BAPI_MATERIAL_SAVEDATA",
    "mapping": {"order": "HEADDATA.MATERIAL", "material": "MATERIALDESCRIPTION[].MATL_DESC"},
    "constants": {
        "HEADDATA.IND_SECTOR": "M",
        "HEADDATA.MATL_TYPE": "ROH",
        "CLIENTDATA.BASE_UOM": "PC",
        "MATERIALDESCRIPTION[].LANGU_ISO": "EN",
    },
}
DESTINATIONS = {"by_row": ORDERS, "creates": ORDERS | {"key": "order"}, "updates": MATERIALS | {"key": "order"}}


def project(workspace, name):
    workspace.write("data/orders.xlsx", workbook(S=ROWS))
    source = {"connection": "files", "path": "*.xlsx"}
    workspace.pipeline(source=source, destination={"connection": "sap", **DESTINATIONS[name]})


@pytest.fixture
def loaded(workspace):
    """Four rows are loaded, and the last is a reject."""

    def loaded(name):
        project(workspace, name)
        after_the_file = dt.datetime.now(dt.UTC).strftime("%Y%m%dT%H%M%S%fZ")
        for path in (EARLIER / name).iterdir():
            stored = re.sub(r"\d{8}T\d{12}Z", after_the_file, path.read_text())
            workspace.write(f".cartage/state/p/dev/{path.name}", stored)
        return workspace

    return loaded


def fates(workspace, *flags):
    return workspace.run(*flags).counts("ok", "skipped", "rejected")


def test_rows_keep_their_entries(loaded):
    workspace = loaded("by_row")
    assert [fates(workspace), fates(workspace)] == [(0, 4, 1)] * 2


def test_a_created_key_is_rejected_only_if_more_than_the_key_differs(loaded):
    workspace = loaded("creates")
    assert [fates(workspace), fates(workspace)] == [(0, 2, 3)] * 2
    assert "The whole load has 5 rows" in workspace.cartage("run", "p").text


@pytest.mark.parametrize(("answer", "wanted"), [("--same-load", (0, 4, 1)), ("--new-load", (3, 1, 1))])
def test_an_update_waits_for_an_answer_once(loaded, answer, wanted):
    workspace = loaded("updates")
    asked = workspace.run()
    assert (asked.code, asked.json["sent"]) == (3, 0) and "now gives other values" in asked.text
    assert [fates(workspace, answer), fates(workspace)] == [wanted, (0, 4, 1)]


@pytest.mark.parametrize("name", ["by_row", "creates"])
def test_a_file_that_may_have_changed_raises_a_question(loaded, name):
    workspace = loaded(name)
    os.utime(workspace.root / "data/orders.xlsx", (2**32, 2**32))
    assert (workspace.run().code, workspace.run().json["sent"]) == (3, 0)
