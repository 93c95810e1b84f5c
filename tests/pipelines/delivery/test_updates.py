"""Where posting updates, the system ends with the last row of each key."""

import pytest

from tests.support.posting import Orders, account, exported, retry, sheet
from tests.support.sap import MATERIALS, scripted

LONG = "TOO LONG"


@pytest.fixture
def materials(workspace):
    """`sent` has the type of each call, in their order."""

    def answer(function, params):
        if "HEADDATA" in params:
            materials.sent.append(params["HEADDATA"]["MATL_TYPE"])

    with scripted(answer) as server:
        materials = Orders(workspace, server)
        materials.sent = []
        materials.pipeline(**MATERIALS, key="material")
        yield materials


def load(materials, *kinds, name="m.csv", flags=()):
    materials.workspace.write(f"data/{name}", "material,type\n" + "".join(f"4711,{kind}\n" for kind in kinds))
    materials.sent.clear()
    materials.run(*flags)
    return materials.sent


def fix(materials, line, kind):
    rows = [row for row in exported(materials.workspace) if row["_source"] == f"m.csv:{line}"]
    materials.sent.clear()
    return retry(materials, *sheet(materials.workspace, rows, type=kind))


def test_an_update_back_to_an_earlier_value_is_sent(materials):
    assert load(materials, "A", "B") == ["A", "B"]
    assert load(materials, "A", "B", "A") == ["A"]
    assert load(materials, "A", "B", "A", "A") == []
    assert load(materials, "B", name="n.csv") == ["B"]
    assert account(materials) == {"rows": 5, "loaded": 5}


def test_rows_that_are_reordered_or_removed_are_sent_again_and_counted_once(materials):
    load(materials, "A", "B", "C")
    assert load(materials, "A", "C", "B") == ["A", "C", "B"]
    assert load(materials, "A", "B") == ["A", "B"]
    assert account(materials) == {"rows": 3, "loaded": 3}


def test_an_old_file_that_is_read_again_does_not_undo_a_newer_one(materials):
    load(materials, "A")
    load(materials, "B", name="n.csv")
    materials.workspace.write("data/m.csv", "material,type\n4711,A\n4712,X\n")
    materials.sent.clear()
    assert (materials.run().code, materials.sent) == (0, ["X"])


def test_a_fix_of_an_earlier_row_is_followed_by_the_later_ones(materials):
    load(materials, LONG, "B", "C")
    assert (fix(materials, 2, "A").counts("read", "ok"), materials.sent) == ((1, 1), ["A", "B", "C"])
    assert load(materials, LONG, "B", "C") == [] and account(materials) == {"rows": 3, "loaded": 3}


@pytest.mark.parametrize(("lines", "last"), [((2, 3), ["B"]), ((3, 2), ["A", "B"])])
def test_two_rejects_of_one_key_close_one_by_one(materials, lines, last):
    load(materials, LONG, LONG + "ER")
    for line, left in zip(lines, ({"open": 1, "loaded": 1}, {"loaded": 2}), strict=True):
        fix(materials, line, "AB"[line - 2])
        assert account(materials) == {"rows": 2, **left}
    assert materials.sent == last


def test_a_fix_in_one_file_is_followed_by_the_rows_of_a_later_file(materials):
    materials.workspace.write("data/n.csv", "material,type\n4711,B\n")
    load(materials, LONG, flags=["--advance-state"])
    assert load(materials, "A") == ["A", "B"] and account(materials) == {"rows": 2, "loaded": 2}


def test_the_ledger_grows_with_the_rows_of_a_key_and_not_with_their_square(orders, workspace, monkeypatch):
    monkeypatch.setattr(
        "cartage_core.ledger.log.FileLog.close", lambda log: sizes.append(path.exists() and path.stat().st_size)
    )
    path, sizes, largest = workspace.root / ".cartage/state/p/dev/ledger.jsonl", [], []
    workspace.connection("sap", "sap", transport="mock")
    mapping = MATERIALS["mapping"] | {"text": "CLIENTDATA.OLD_MAT_NO"}
    orders.pipeline(**MATERIALS | {"mapping": mapping}, key="material")
    for rows in (20, 200):
        workspace.write("data/m.csv", "material,type,text\n" + "".join(f"4711,ROH,{n}\n" for n in range(rows)))
        assert orders.run("--full-refresh").json["ok"] == rows
        largest.append(max(sizes))
    assert largest[1] < 12 * largest[0]


def test_a_row_that_a_retry_has_fixed_follows_an_earlier_row_again(materials):
    load(materials, "A", LONG)
    fix(materials, 3, "B")
    assert load(materials, "A", LONG) == []
    assert load(materials, "C", LONG) == ["C", "B"]


def test_a_later_row_follows_each_of_two_fixes(materials):
    load(materials, LONG, LONG + "ER", "C")
    materials.sent.clear()
    retry(materials, *sheet(materials.workspace, exported(materials.workspace), type="A"))
    assert (materials.sent[-1], account(materials)) == ("C", {"rows": 3, "loaded": 3})
