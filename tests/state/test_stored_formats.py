"""State as each format version wrote it. These folders are never made again: a new version gets a new one."""

import io
import shutil
import tarfile
from pathlib import Path

import openpyxl
import pytest

from tests.support.documents import TO_SAP, tables, three_tables
from tests.support.posting import BAD, Orders, account, csv, exported, once, report, retry
from tests.support.sap import MATERIALS, serve

VERSION_1 = Path(__file__).with_name("version_1")
VERSION_2 = Path(__file__).with_name("version_2")


def restore(workspace, sample):
    shutil.copytree(sample, workspace.root / ".cartage/state/p/dev")


@pytest.mark.parametrize(("folder", "options"), [("by_row", {}), ("by_key", {"key": "order"})])
def test_version_1_opens_whole(workspace, folder, options):
    """Order 1 is in doubt, 2 is loaded, 3 was fixed by a retry, and 4 is an open reject."""
    restore(workspace, VERSION_1 / folder)
    with serve() as mock:
        orders = Orders(workspace, mock)
        orders.pipeline(**options)
        orders.file(1, 2, (3, BAD), (4, BAD))
        assert [entry["status"] for entry in orders.entries()] == ["in_doubt", "loaded", "loaded"]
        assert [row["order"] for row in exported(workspace)] == ["4"]
        assert len(orders.cartage("report", "p", "--json").json["destinations"][0]["runs"]) == 3
        assert account(orders) == {"rows": 4, "loaded": 2, "open": 1, "in_doubt": 1}
        assert "format version 1" in report(orders)["not_recorded"][0]
        assert orders.run().json["read"] == 0
        orders.file(1, 2, (3, BAD), 4)
        assert (orders.run().counts("in_doubt", "skipped", "ok"), orders.committed) == ((1, 2, 1), once(4))
        assert account(orders) == {"rows": 4, "loaded": 3, "in_doubt": 1}
        assert report(orders)["not_recorded"] == []


def test_version_1_documents_get_their_rows_back_and_its_sheet_is_retried(workspace, orders):
    """Order 1 has two rows and is loaded. Order 2 has two rows, one of them bad."""
    restore(workspace, VERSION_1 / "by_document")
    orders.pipeline(group_by="order")
    orders.file(1, (1, "SEAL"), 2, (2, BAD))
    assert "counts as one" in report(orders)["not_recorded"][1]
    fixed = (VERSION_1 / "by_document.sheet.csv").read_bytes().replace(f"7,{BAD},".encode(), b"7,SEAL,")
    assert retry(orders, "--from", workspace.write("fixed.csv", fixed)).json["ok"] == 2
    assert (orders.run().json["sent"], orders.committed) == (0, once(2))
    assert (account(orders), report(orders)["complete"]) == ({"rows": 4, "loaded": 4}, True)


def test_version_1_updates_are_not_sent_again_until_they_go_back(workspace, orders):
    restore(workspace, VERSION_1 / "by_update")
    constants = {"HEADDATA.IND_SECTOR": "M", "CLIENTDATA.BASE_UOM": "EA"}
    workspace.pipeline(destination={"connection": "sap", **MATERIALS, "key": "material", "constants": constants})
    workspace.write("data/m.csv", "material,type\n1,FERT\n1,ROH\n2,FERT\n")
    assert (orders.run().json["sent"], account(orders)) == (0, {"rows": 3, "loaded": 3})
    workspace.write("data/m.csv", "material,type\n1,FERT\n2,FERT\n")
    assert orders.run().json["ok"] == 1


def test_version_1_rows_of_an_append_table_are_not_added_again(workspace, orders):
    restore(workspace, VERSION_1 / "appended")
    workspace.connection("duck", "dlt", destination="duckdb", credentials="w.duckdb")
    known = {"lookup": {"field": "material", "values": {"PUMP": "PUMP"}}}
    workspace.pipeline(engine="dlt", transforms=[known], destination={"connection": "duck", "dataset_name": "raw"})
    workspace.write("data/orders.csv", csv(1, 2, 3))
    assert (orders.run().counts("skipped", "ok"), account(orders)) == ((2, 1), {"rows": 3, "loaded": 3})


@pytest.mark.parametrize(("folder", "options"), [("by_row", {}), ("by_key", {"key": "order"})])
def test_version_2_opens_whole(workspace, orders, folder, options):
    """Order 1 is in doubt, 2 is loaded, 3 was fixed by a retry, 4 is open, 5 is dismissed and 6 is released."""
    restore(workspace, VERSION_2 / folder)
    orders.pipeline(**options)
    orders.file(1, 2, (3, BAD), (4, BAD), (5, BAD), 6)
    assert account(orders) == {"rows": 6, "loaded": 2, "open": 1, "in_doubt": 1, "dismissed": 1, "not_sent": 1}
    assert [run["reason"] for run in report(orders)["runs"] if run.get("reason")] == ["cancelled", "reversed"]
    orders.file(1, 2, (3, BAD), 4, (5, BAD), 6)
    assert (orders.run().counts("in_doubt", "skipped", "ok"), orders.committed) == ((1, 3, 2), once(4, 6))


def test_version_2_has_its_amounts_and_its_reconciliation_and_its_workbook_is_retried(workspace, orders):
    """Order 1 is loaded, and the item of order 2 is rejected."""
    restore(workspace, VERSION_2 / "by_tables")
    three_tables(workspace, TO_SAP, controls=[{"sum": "schedules.quantity"}])
    tables(workspace, items="1,10,PUMP 2,10,? 1,20,SEAL")
    assert report(orders)["reconciliation"]["documents"]["not_loaded"] == 1
    book = openpyxl.load_workbook(VERSION_2 / "by_tables.sheet.xlsx")
    book["items"]["C2"] = "SEAL"
    book.save(path := workspace.root / "fixed.xlsx")
    assert (retry(orders, "--from", path).json["ok"], orders.committed) == (2, once(2))
    line = orders.cartage("reconcile", "p", "--json").json
    assert (line["agrees"], line["controls"][0]["loaded"]) == (True, "6")


def test_an_archive_cannot_write_outside_its_folder(workspace):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../escaped"))
    workspace.write(".cartage/state/p/dev/dlt.tar.gz", packed.getvalue())
    workspace.pipeline()
    assert "dlt.tar.gz is damaged" in workspace.run().err and not list(workspace.root.rglob("escaped"))


def test_a_cursor_moves_with_a_renamed_pipeline(workspace):
    workspace.write("feed.py", "import dlt\n\ndef rows():\n    return dlt.resource([{'n': 1}], name='rows')\n")
    keys = {"engine": "dlt", "source": {"type": "dlt", "ref": "feed:rows", "incremental": {"cursor": "n"}}}
    workspace.pipeline("old", **keys)
    assert workspace.run(pipeline="old").json["read"] == 1
    (workspace.root / "pipelines/old.yaml").unlink()
    workspace.pipeline(**keys)
    assert workspace.cartage("ledger", "move", "p", "--from", "old").code == 0
    assert workspace.run().json["read"] == 0
