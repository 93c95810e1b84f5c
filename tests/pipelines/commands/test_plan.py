def test_a_document_is_shown_with_all_its_rows(orders):
    orders.pipeline(group_by="order", batch_size=2)
    orders.file((1, "A"), (2, "B"), (3, "C"), (4, "D"), (1, "E"))
    orders.file((1, "F"), name="z.csv")
    [shown] = orders.cartage("plan", "p", "--json", "-n", "1").json["payloads"]
    assert [item["MATERIAL"] for item in shown["ORDER_ITEMS_IN"]] == ["A", "E", "F"]
    assert orders.run().code == 0 and orders.mock.committed()[0]["params"] == shown


def test_a_document_with_a_bad_row_is_shown_as_held_back(orders):
    known = {"lookup": {"field": "material", "values": {"A": "A", "B": "B"}}}
    orders.pipeline(group_by="order", batch_size=2, transforms=[known])
    orders.file((1, "A"), (2, "B"), (2, "B"), (1, "X"))
    first, second = orders.cartage("plan", "p", "--json", "-n", "2").json["payloads"]
    assert "orders.csv:5" in first["rejected"] and len(second["ORDER_ITEMS_IN"]) == 2


def test_a_document_is_not_printed_under_another_ones_record(orders):
    orders.pipeline(group_by="order")
    orders.file((1, "A"), (1, "B"), (2, "C"))
    records, _, documents = orders.cartage("plan", "p").out.partition("Document 1")
    assert "bapi" not in records and '"C"' in documents.partition("Document 2")[2]


def test_the_other_records_of_a_rejected_row_are_held_back_as_in_a_run(orders, workspace):
    workspace.write(
        "steps.py",
        """
        def split(records):
            return [row | {"material": one} for row in records for one in row["material"].split()]
        """,
    )
    orders.pipeline(transforms=[{"batch": "steps:split"}, {"lookup": {"field": "material", "values": {"A": "A"}}}])
    orders.file((1, "A X"), (2, "A"))
    shown = orders.cartage("plan", "p", "--json").json["payloads"]
    orders.run()
    assert shown == [one["params"] for one in orders.mock.committed()]
