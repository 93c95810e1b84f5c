"""A sheet of rejects among a source's files is not new business."""

import pytest

from tests.support.assets import materialize
from tests.support.posting import BAD, once, retry


@pytest.mark.parametrize("name", ["fixes.csv", "z.xlsx"])
def test_exported_beside_the_source_and_retried(orders, name):
    workspace = orders.workspace
    workspace.write("pipelines/p.yaml", workspace.read("pipelines/p.yaml").replace("*.csv", "*"))
    orders.file(1, (2, BAD))
    orders.run()
    path = workspace.root / "data" / name
    for flags in ([], ["--force"]):
        assert orders.cartage("rejects", "export", "p", "-o", path, *flags).code == 0
    assert orders.run().json["read"] == 2
    if name.endswith(".csv"):
        path.write_bytes(path.read_bytes().replace(BAD.encode(), b"PUMP"))
        assert retry(orders, "--from", path).code == 0
    else:
        orders.file(1, 2)
    ran = orders.run()
    assert ran.code == 0 and any(f"{name} is a sheet of rejects" in text for text in ran.json["cautions"])
    assert materialize(workspace).success and orders.committed == once(1, 2)
    assert orders.cartage("report", "p", "--json").json["destinations"][0]["account"]["unread_files"] == 0
    assert not any(one["process"] for one in orders.cartage("plan", "p", "--json").json["files"] or ())


@pytest.mark.parametrize("options", [{}, {"delimiter": "|"}, {"header_row": 2}, {"encoding": "utf-16"}])
@pytest.mark.parametrize(
    "saved", ["\ufeffn,_id,_reason\r\nü,r1,x\r\n".encode(), "n;_ID;_reason\r\nü;r1;x\r\n".encode("cp1252")]
)
def test_however_it_was_saved_and_the_source_is_read(workspace, options, saved):
    workspace.write(
        "data/a.csv",
        (("title\n" if "header_row" in options else "") + "_id\n1\n").encode(options.get("encoding", "utf-8")),
    )
    workspace.write("data/b.csv", saved)
    workspace.pipeline(source={"connection": "files", "path": "*.csv", **options})
    assert workspace.run().code == 0
    assert workspace.jsonl("output/p.jsonl") == [{"_id": "1"}]
