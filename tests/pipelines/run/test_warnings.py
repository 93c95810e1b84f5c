from tests.support.assets import materialize, rows
from tests.support.posting import csv
from tests.support.sap import ORDERS, scripted

PRICE = "V1 311 Price of order ... changed"


def answer(function, params):
    if function != ORDERS["bapi"]:
        return None
    order = params["ORDER_HEADER_IN"]["PURCH_NO_C"]
    price = {
        "TYPE": "W",
        "ID": "V1",
        "NUMBER": "311",
        "MESSAGE": f"Price of order {order} changed",
        "MESSAGE_V1": order,
    }
    date = {"TYPE": "W", "ID": "V4", "NUMBER": "1", "MESSAGE": "<b>Date</b> moved by hunter22"}
    return {"SALESDOCUMENT": f"9{order}", "RETURN": {"1": [date], "2": []}.get(order, [price, price])}


def test_warnings_are_kept_by_cause_in_the_summary_the_history_the_report_and_dagster(workspace, monkeypatch):
    monkeypatch.setenv("CARTAGE_SECRET__PW", "hunter22")
    with scripted(answer) as server:
        workspace.connection("sap", "sap", transport="mock", url=server.url, passwd="${secret:pw}")
        workspace.pipeline(destination={"connection": "sap", "key": "order", **ORDERS})
        workspace.write("data/a.csv", csv(1, 2, 3, 4))
        ran = workspace.cartage("run", "p")
        assert ran.code == 0 and "with warnings 3" in ran.out and "hunter22" not in ran.text
        assert f"2  {PRICE}\n           a.csv:4: Price of order 3 changed\n        1  V4 001" in ran.out
        workspace.write("data/b.csv", csv(5))
        assert [row["cause"] for row in rows(materialize(workspace).made["p"]["warnings_by_cause"])] == [PRICE]

    def reported():
        return workspace.cartage("report", "p", "--json").json["destinations"][0]["warnings"]

    assert reported()[0] == {"documents": 3, "cause": PRICE, "example": "a.csv:4: Price of order 3 changed"}
    workspace.cartage("report", "p", "-o", workspace.root / "r.html")
    assert "&lt;b&gt;Date&lt;/b&gt; moved by ****" in workspace.read("r.html")
    assert workspace.cartage("ledger", "forget", "p", "--yes").code == 0
    assert reported() == []
