"""Control totals cover the whole source, and a wrong one stops a run before anything is delivered."""

import hashlib
import json
from pathlib import Path

import pytest

from tests.support.documents import TO_SAP as NESTED_TO_SAP
from tests.support.money import BY_CURRENCY, EXPECT, KNOWN, TO_SAP
from tests.support.posting import committed, exported, once, sheet

GERMAN = {"name": "amount", "type": "number", "decimalChar": ",", "groupChar": "."}


def stopped(ran):
    assert (ran.code, ran.json["fatal_code"], ran.json["sent"]) == (3, "control_failed", 0), ran.text
    return ran.json["fatal"]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_wrong_total_stops_the_run_and_still_writes_the_rejects(books, flags):
    books.pipeline(EXPECT)
    books.rows("1;0.10;EUR", "2;0.20;EUR;NUT", "3;5;USD")
    books.expect("EUR,0.31", "USD,5", "CHF,1")
    ran = books.run(*flags)
    assert stopped(ran).splitlines() == [
        "the total of amount for currency 'EUR' is 0.30, and controls/totals.csv says 0.31 (a difference of -0.01)",
        "the total of amount for currency 'CHF' is 0.00, and controls/totals.csv says 1.00 (a difference of -1)",
    ]
    assert json.loads(Path(ran.json["rejects_path"]).read_text())["source"] == "a.csv:3"
    assert committed(books.mock) == {}
    books.expect("EUR,0.3", "USD,5", "CHF,0")
    ran = books.run(*flags)
    assert (ran.code, committed(books.mock)) == (1, {} if flags else once(1, 3))
    assert (
        "control of amount by currency: EUR 0.30; USD 5.00; CHF 0.00, as controls/totals.csv says" in ran.json["notes"]
    )
    sha256 = hashlib.sha256(books.workspace.read("controls/totals.csv").encode()).hexdigest()
    assert {"role": "control", "name": "controls/totals.csv", "sha256": sha256} in ran.json["provenance"]["files"]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_group_that_is_not_expected_is_wrong(books, flags):
    books.pipeline(EXPECT, destination=TO_SAP | {"key": []})
    books.rows("1;1;EUR", "2;2;USD")
    books.expect("EUR,1")
    assert "'USD' is 2, and controls/totals.csv says 0" in stopped(books.run(*flags))


def test_equals_holds_for_each_group_and_sums_are_exact(books, monkeypatch):
    monkeypatch.setattr("cartage_core.ledger.amounts._IN_MEMORY", 1)
    large = "1" + "0" * 30
    books.pipeline(BY_CURRENCY | {"equals": 0})
    books.rows(f"1;{large};EUR", "2;0.01;EUR", "4;0.01-;USD", f"3;-{large};EUR")
    assert "'EUR' is 0.01" in stopped(books.run())
    books.pipeline({"sum": "amount", "equals": "0.00"})
    assert books.run().code == 0


def test_filtered_rows_do_not_count_and_steps_do(books):
    steps = [{"schema": {"fields": [GERMAN]}}, {"where": "order <> '2'"}, {"derive": {"gross": "amount * 2"}}]
    books.pipeline({"sum": "gross", "equals": "2001"}, transforms=steps)
    books.rows("1;1.000,50;EUR", "2;7;EUR")
    assert books.run().code == 0


def test_a_rejected_row_counts_though_it_was_not_yet_parsed_or_renamed(books):
    steps = [KNOWN, {"schema": {"fields": [GERMAN]}}, {"rename": {"amount": "net", "currency": "waers"}}]
    books.pipeline({"sum": "net", "by": "waers", "equals": "1234.5"}, transforms=steps)
    books.rows("1;1.234;EUR;NUT", "2;0,5;EUR")
    assert books.run().counts("ok", "rejected") == (1, 1)


@pytest.mark.parametrize("row", ["2;;EUR;PUMP", "2;1O;EUR;PUMP", "2;1,5;EUR;NUT", "2;0;EUR;PUMP;x"])
def test_a_row_with_no_number_stops_only_a_control_that_expects_something(books, row):
    books.pipeline({"sum": "amount", "equals": 1})
    books.workspace.write("data/a.csv", f"customer;order;amount;currency;material\n7;1;1;EUR;PUMP\n7;{row}\n")
    assert stopped(books.run()) == "control of amount: 1 row has no number, first a.csv:3"
    books.pipeline({"sum": "amount"})
    ran = books.run()
    assert (ran.json["ok"] > 0, "1 row has no number" in ran.err) == (True, True)


def test_a_correction_mends_a_row_that_stopped_the_run(books):
    steps = [{"schema": {"fields": [{"name": "amount", "type": "number"}]}}]
    books.pipeline({"sum": "amount", "equals": 11}, transforms=steps)
    books.rows("1;1;EUR", "2;1O;EUR")
    stopped(books.run())
    sheet(books.workspace, exported(books.workspace, "--run", "last"), amount="10")
    books.pipeline({"sum": "amount", "equals": 11}, transforms=steps, corrections="fix.csv")
    assert (books.run().code, committed(books.mock)) == (0, once(1, 2))


def test_it_covers_the_whole_of_an_incremental_source(books):
    books.pipeline(EXPECT, incremental=True, transforms=[KNOWN, {"unique": "order"}])
    books.rows("1;1;EUR")
    books.expect("EUR,1")
    assert books.run().code == 0
    books.rows("2;2;EUR", "3;4;EUR;NUT", file="b.csv")
    books.expect("EUR,6")
    ran = books.run()
    assert "is 7, and" in stopped(ran)
    assert (ran.json["errors"][0]["source"], committed(books.mock)) == ("b.csv:3", once(1))
    books.expect("EUR,7")
    assert books.run().counts("read", "ok", "rejected") == (2, 1, 1)


def test_a_file_that_changes_after_it_was_added_up_is_not_loaded(books):
    code = """
        from pathlib import Path

        def spoil(record):
            file = Path(__file__).parent / "data/b.csv"
            if record["order"] == "3":
                file.write_text(file.read_text().replace("2;2", "2;9"))
            return record
    """
    books.workspace.write("spoiling.py", code)
    books.pipeline(EXPECT, incremental=True, transforms=[{"map": "spoiling:spoil"}])
    books.rows("1;1;EUR")
    books.expect("EUR,1")
    books.run()
    books.rows("2;2;EUR", file="b.csv")
    books.rows("3;0;EUR", file="c.csv")
    books.expect("EUR,3")
    assert (books.run().json["fatal_code"], committed(books.mock)) == ("file_changed", once(1))


@pytest.mark.parametrize("destination", [TO_SAP, {"connection": "exports"}], ids=["sap", "file"])
def test_a_retry_cannot_spoil_a_total(books, destination):
    books.pipeline({"sum": "amount", "equals": 3}, destination=destination)
    books.rows("1;1;EUR", "2;2;EUR;NUT")
    books.run()
    rows = exported(books.workspace)
    stopped(books.cartage("retry", "p", "--json", *sheet(books.workspace, rows, material="SEAL", amount="20")))
    assert books.cartage("retry", "p", "--json", *sheet(books.workspace, rows, material="SEAL")).json["ok"] == 1


def test_a_file_is_not_replaced_after_a_wrong_total(books):
    books.pipeline({"sum": "amount", "equals": 1}, destination={"connection": "exports"})
    books.rows("1;1;EUR")
    assert books.run().code == 0
    books.rows("1;1;EUR", "2;1;EUR")
    ran = books.run()
    assert (ran.code, ran.json["ok"], len(books.workspace.jsonl("output/p.jsonl"))) == (3, 0, 1)


def test_dlt_loads_nothing_after_a_wrong_total_even_from_its_own_source(workspace):
    import duckdb

    code = """
        import dlt

        @dlt.resource
        def items(id=dlt.sources.incremental("id")):
            yield [{"id": number, "amount": 0.1} for number in range(COUNT)]
    """
    workspace.connection("dwh", "dlt", destination="duckdb", credentials="./dwh.duckdb")

    def run(module, count, total):
        workspace.write(f"{module}.py", code.replace("COUNT", str(count)))
        source, controls = {"type": "dlt", "ref": f"{module}:items"}, [{"sum": "amount", "equals": total}]
        workspace.pipeline(source=source, destination={"connection": "dwh"}, engine="dlt", controls=controls)
        return workspace.run()

    stopped(run("three", 3, "0.2"))
    assert run("three", 3, "0.3").json["ok"] == 3
    stopped(run("five", 5, "0.2"))
    assert run("five", 5, "0.5").json["ok"] == 2
    with duckdb.connect(workspace.root / "dwh.duckdb") as database:
        assert database.execute("select count(*) from p.items").fetchone() == (5,)


@pytest.mark.parametrize("to_sap", [True, False])
def test_items_are_grouped_by_a_field_of_their_order(books, to_sap):
    books.workspace.write("data/orders.csv", "order,customer,currency\n1,7,EUR\n2,8,USD\n3,9,EUR\n")
    books.workspace.write("data/items.csv", "order,material,amount\n2,PUMP,5\n1,NUT,1.5\n1,SEAL,2\n3,PUMP,100\n")
    mapping = {name: to for name, to in NESTED_TO_SAP["mapping"].items() if "schedules" not in name}
    items = {"path": "items.csv", "on": "order", "transforms": [KNOWN]}
    books.workspace.pipeline(
        source={"connection": "files", "path": "orders.csv", "children": {"items": items}},
        transforms=[{"where": "customer <> '9'"}],
        controls=[EXPECT | {"sum": "items.amount"}],
        destination=NESTED_TO_SAP | {"mapping": mapping} if to_sap else {"connection": "exports"},
    )
    books.expect("EUR,3.5", "USD,6")
    ran = books.run()
    assert (stopped(ran).count("the total"), ran.json["errors"][0]["source"]) == (1, "items.csv:3")
    books.expect("EUR,3.5", "USD,5")
    assert books.run().counts("ok", "rejected") == (2, 3)


@pytest.mark.parametrize(
    ("control", "message"),
    [
        ({"sum": "amount", "equals": "1,5"}, "'equals' is not a number"),
        ({"sum": "amount", "equals": None}, "'equals' is empty"),
        ({"sum": "amount", "equals": 1, "expect": "x.csv"}, "either 'equals' or 'expect'"),
        ({"sum": "amount", "expect": "x.csv"}, "there is no file 'x.csv'"),
        ({"sum": "amount", "equal": 1}, "Did you mean 'equals'?"),
        ({"sum": "customer"}, "'customer' is anonymized"),
        ({"sum": "amount", "by": "customer", "equals": 0}, "'customer' is anonymized"),
    ],
)
def test_validate_finds_mistakes(books, control, message):
    books.pipeline(control, transforms=[{"anonymize": {"customer": {"method": "[#]"}}}])
    ran = books.cartage("validate")
    assert (ran.code, message in ran.text, "pipelines/p.yaml:" in ran.text) == (2, True, True), ran.text


@pytest.mark.parametrize("control", [{"sum": "amuont"}, {"sum": "amount", "by": "curency"}])
def test_a_misspelt_field_sends_nothing(books, control):
    books.pipeline(control)
    books.rows("1;1;EUR")
    ran = books.run()
    assert (ran.code, "Did you mean" in ran.err, committed(books.mock)) == (2, True, {})


def test_no_output_replaces_the_expected_totals(books):
    books.workspace.connection("here", "file", path="./controls")
    books.pipeline(EXPECT, destination={"connection": "here", "file": "totals.csv"})
    books.rows("1;1;EUR")
    books.expect("EUR,1")
    for command in (["run", "p"], ["report", "p", "-o", books.workspace.root / "controls/totals.csv"]):
        assert "holds the control totals" in books.cartage(*command).err
