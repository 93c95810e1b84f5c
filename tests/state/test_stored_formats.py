"""State as each format version wrote it. These folders are never made again: a new version gets a new one."""

import io
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.support.posting import BAD, Orders, exported, once
from tests.support.sap import serve


@pytest.mark.parametrize(("folder", "options"), [("by_row", {}), ("by_key", {"key": "order"})])
def test_version_1_opens_whole(workspace, folder, options):
    """Order 1 is in doubt, 2 is loaded, 3 was fixed by a retry, and 4 is an open reject."""
    shutil.copytree(Path(__file__).with_name("version_1") / folder, workspace.root / ".cartage/state/p/dev")
    with serve() as mock:
        orders = Orders(workspace, mock)
        orders.pipeline(**options)
        orders.file(1, 2, (3, BAD), (4, BAD))
        assert [entry["status"] for entry in orders.entries()] == ["in_doubt", "loaded", "loaded"]
        assert [row["order"] for row in exported(workspace)] == ["4"]
        assert len(orders.cartage("report", "p", "--json").json["destinations"][0]["runs"]) == 3
        assert orders.run().json["read"] == 0
        orders.file(1, 2, (3, BAD), 4)
        assert (orders.run().counts("in_doubt", "skipped", "ok"), orders.committed) == ((1, 2, 1), once(4))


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
