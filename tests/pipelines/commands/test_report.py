import lxml.html

from tests.support.posting import BAD


def page(orders):
    assert orders.cartage("report", "p", "-o", orders.workspace.root / "r.html").code == 0
    return lxml.html.fromstring(orders.workspace.read("r.html"))


def test_the_report_shows_what_is_open_and_keeps_data_as_text(stored_orders):
    orders = stored_orders
    orders.file(1, 2, (3, f"<script>{BAD}"))
    orders.lose_a_reply()
    orders.run()
    (facts,) = orders.cartage("report", "p", "--json").json["destinations"]
    assert [(run["status"], run["ok"], run["in_doubt"]) for run in facts["runs"]] == [
        ("failed", 0, 1),
        ("rejects", 1, 1),
    ]
    assert (facts["complete"], facts["open_reject_count"], len(facts["in_doubt"]), facts["ledger_loaded"]) == (
        False,
        1,
        1,
        1,
    )
    html = page(orders)
    assert not html.xpath("//script | //link | //*[@src]") and "<script>" in html.text_content()
    equation = " ".join(html.find_class("equation")[0].text_content().split())
    assert equation.startswith("3 read + 0 added by steps = 1 loaded + ") and "1 rejected + 1 in doubt" in equation
    assert [part.get("class") for part in html.find_class("bar")[0]] == ["ok", "rejected", "in_doubt"]


def test_a_load_is_complete_only_when_nothing_is_open(orders):
    assert "Not run yet" in page(orders).text_content()
    orders.file(1, (2, BAD))
    orders.run("--advance-state")
    orders.run()
    assert "Not complete" in page(orders).text_content()
    orders.file(1, 2)
    orders.run()
    assert "Complete." in page(orders).text_content()
