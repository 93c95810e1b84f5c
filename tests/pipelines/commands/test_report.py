import getpass
import hashlib
import shutil

import lxml.html

from tests.support.chain import ORDER
from tests.support.needs import REPOSITORY
from tests.support.posting import BAD, exported, sheet


def page(orders):
    assert orders.cartage("report", "p", "-o", orders.workspace.root / "r.html").code == 0
    return lxml.html.fromstring(orders.workspace.read("r.html"))


def texts(html, name):
    return [" ".join(found.text_content().split()) for found in html.find_class(name)]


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
    assert texts(html, "equation") == [
        "3 rows = 1 loaded + 0 filtered + 0 dismissed + 1 open + 1 in doubt + 0 not sent"
    ]
    assert [part.get("class") for part in html.find_class("bar")[0]] == ["loaded", "open", "in_doubt"]
    assert [item.text for item in html.find_class("obstacles")[0]] == facts["obstacles"]
    assert "orders.csv:2" in texts(html, "doubts")[0] and "orders.csv:4" in texts(html, "rejects")[0]


def test_a_load_is_complete_only_when_nothing_is_open(orders):
    assert "Not run yet" in page(orders).text_content()
    orders.file(1, (2, BAD))
    orders.run("--advance-state")
    orders.run()
    assert "Not complete" in page(orders).text_content()
    orders.file(1, 2)
    orders.run()
    assert "Complete." in page(orders).text_content()


def test_after_a_retry_the_page_and_the_summary_give_the_load_and_not_the_run(orders):
    orders.file(*range(1, 8), (8, BAD), (9, BAD), (10, BAD))
    assert "whole load" not in orders.cartage("run", "p").text
    fix = sheet(orders.workspace, exported(orders.workspace)[:1], material="PUMP")
    assert "The whole load has 10 rows: 8 loaded, 2 open." in orders.cartage("retry", "p", *fix).out
    orders.file(11, name="<i>late.csv")
    html = page(orders)
    assert texts(html, "equation")[0].startswith("10 rows = 8 loaded + 0 filtered + 0 dismissed + 2 open")
    assert [part.get("style") for (bar,) in [html.find_class("bar")] for part in bar] == [
        "flex-grow: 8",
        "flex-grow: 2",
    ]
    assert texts(html, "unread") == ["<i>late.csv"]
    assert "1 read: 1 loaded." in texts(html, "runs")[0]


def test_all_accounts_come_before_any_run(orders):
    orders.file(1)
    routes = [{"connection": "exports", "name": name, "format": name} for name in ("csv", "jsonl")]
    orders.workspace.pipeline(destinations=routes)
    orders.cartage("run", "p", "--destination", "csv")
    html = page(orders)
    assert texts(html, "verdict") == ["Complete.", "Not run yet."]
    kinds = [one.get("class").split()[0] for one in html.xpath("//section")]
    assert kinds[:2] == ["account", "account"] and kinds[-2:] == ["details", "details"]


def test_the_page_says_what_version_1_did_not_record(workspace, orders):
    shutil.copytree(REPOSITORY / "tests/state/version_1/by_row", workspace.root / ".cartage/state/p/dev")
    orders.file(1, 2, (3, BAD), (4, BAD))
    assert "version 1" in texts(page(orders), "not-recorded")[0]
    assert "did not record who ran it" in texts(page(orders), "postings")[0]


def project_page(chain):
    assert chain.cartage("report", "--all", "-o", chain.workspace.root / "r.html").code == 0
    return lxml.html.fromstring(chain.workspace.read("r.html"))


def test_the_projects_page_has_the_accounts_in_order_the_decisions_and_the_files(chain, monkeypatch):
    monkeypatch.setenv("CARTAGE_COMMIT", "<i>abc123")
    chain.partners(good=3, bad=1)
    chain.run("--all")
    html = project_page(chain)
    assert [load.find(".//h3").text for load in html.find_class("load")] == [
        f"{n}. {name}" for n, name in enumerate(ORDER, 1)
    ]
    assert texts(html, "verdict") == ["Not complete.", "Not complete.", "Complete.", "Not run yet.", "Not run yet."]
    assert texts(html, "sum")[0] == "4 rows = 3 loaded + 1 open" and not html.find_class("decisions")

    chain.cartage("rejects", "dismiss", "partners", "--all")
    chain.run("--all")
    html, facts = project_page(chain), chain.cartage("report", "--all", "--json").json
    assert set(texts(html, "verdict")) == {"Complete."} and facts["complete"]
    assert [part["pipeline"] for part in facts["pipelines"]] == ORDER
    assert "Rejects dismissed: 1." in texts(html, "decisions")[0] and getpass.getuser() in texts(html, "decisions")[0]
    sha256 = hashlib.sha256((chain.workspace.root / "data/partners.csv").read_bytes()).hexdigest()
    assert texts(html, "postings")[0].count(f"commit <i>abc123 partners.csv {sha256}") == 1


def test_what_was_loaded_before_a_fresh_start_is_not_signed_for(chain):
    chain.run("partners")
    chain.cartage("ledger", "forget", "--all", "--yes")
    html = project_page(chain)
    assert not html.find_class("postings") and "forgotten" in texts(html, "decisions")[0]


def test_the_projects_page_replaces_no_pipelines_input(chain):
    refused = chain.cartage("report", "--all", "-o", chain.workspace.root / "data/invoices.csv")
    assert refused.code == 2 and chain.workspace.read("data/invoices.csv") == "n\n1\n"
